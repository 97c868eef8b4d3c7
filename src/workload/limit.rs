//! What keeps a point's rate from being higher.

words! {
    enum Limit {
        Nic = "nic",
        Link = "link",
        Pcie = "pcie",
        /// Too few requests are in flight to cover the round trip.
        Window = "window",
        Cpu = "cpu",
    }
}
