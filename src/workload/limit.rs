//! What keeps a point's rate from being higher.

words! {
    enum Limit {
        Nic = "nic",
        Link = "link",
        Pcie = "pcie",
        /// Too few requests are in flight to cover the round trip.
        Window = "window",
        Cpu = "cpu",
        /// An open loop completed all that it was offered.
        Rate = "rate",
    }
}
