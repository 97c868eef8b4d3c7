//! Reasons to distrust a figure.

use std::collections::BTreeSet;

pub type Warnings = BTreeSet<Warning>;

words! {
    enum Warning {
        Lossy = "lossy",
        CpuBound = "cpu-bound",
        Oversubscribed = "oversubscribed",
        NotReady = "receiver-not-ready",
        Congested = "congested",
        LoadVaries = "load-varies",
        ResidentVaries = "resident-varies",
        AssumedCache = "assumed-cache",
        Disturbed = "disturbed",
        Unsteady = "unsteady",
        Overloaded = "overloaded",
        Backpressure = "backpressure",
        LinkBound = "link-bound",
        PcieBound = "pcie-bound",
        ReducedLoad = "reduced-load",
        FixedTargets = "fixed-targets",
        Unsaturated = "unsaturated",
        WindowTooLarge = "window-too-large",
        SendCompletions = "send-completions",
        SmallPages = "small-pages",
        BothDirections = "both-directions",
        HalfRoundTrip = "half-round-trip",
    }
}

impl Warning {
    /// What happened, why it matters and what to try.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Lossy => {
                "Packets were lost, which lowers throughput by itself. Check the fabric's flow control with `qpcliff doctor`."
            }
            Self::CpuBound => {
                "The host's CPU limits the rate, so the figure is not the NIC's. Add `workers`, or raise `batch`."
            }
            Self::Oversubscribed => "Workers had to share a core. Lower `workers`, or give the run more cores.",
            Self::NotReady => "Messages arrived before a receive buffer was posted. Add `workers`, or lower `window`.",
            Self::Congested => {
                "Pause frames or congestion notices slowed the senders. Try fewer `peers`, or a smaller `window`."
            }
            Self::Unsteady => {
                "Throughput changed while it was measured. Raise `warmup` and `duration`, and stop other work on the hosts."
            }
            Self::Disturbed => {
                "Other programs took the workers' cores for a part of the sample. Stop them, or set `cores` to idle ones."
            }
            Self::Overloaded => {
                "Requests fell due faster than they completed, so the latency is that of a growing backlog. Lower `rate`."
            }
            Self::Backpressure => {
                "A NIC fell behind what it received, and paused its senders or dropped packets. `qpcliff explain` looks for the reason."
            }
            Self::PcieBound => {
                "A NIC's PCIe link was full, which hides the NIC's own limit. Try a smaller `size`, or a faster slot."
            }
            Self::LoadVaries => {
                "Requests in flight grow with connections, so a fall has two possible causes. Do not compare this knee with others."
            }
            Self::ResidentVaries => {
                "This row had another number of resident QPs than its curve's first rows. Start a new run for a curve with one number."
            }
            Self::AssumedCache => {
                "The size of this model's QP cache is a guess, and so is its knee. Measure your NIC, and run `qpcliff model fit`."
            }
            Self::BothDirections => {
                "The tool added up both directions, where qpcliff counts one. Compare it only with other bidirectional figures."
            }
            Self::HalfRoundTrip => {
                "The tool printed half of a round trip. Double the latency to compare it with qpcliff's."
            }
            Self::LinkBound => "The link was full, which hides the NIC's own limit. Try a smaller `size`.",
            Self::ReducedLoad => {
                "At the lowest counts there are too few QPs to carry the full load. That is normal, and those counts are left out of the peak and the knee."
            }
            Self::FixedTargets => {
                "With so few destinations, a DC initiator changes target less often than in a cluster. The peak and the knee come from the counts without this warning."
            }
            Self::Unsaturated => {
                "A larger window gave over 10% more, so too little load may hide a cliff. Raise `window`, or leave it out."
            }
            Self::WindowTooLarge => {
                "A smaller window gave over 10% more, so too many requests in flight slow the NIC. Lower `window`, or leave it out."
            }
            Self::SendCompletions => {
                "A UC WRITE makes no completion at the receiver, so lost messages count as throughput. Use `write-imm` to count arrivals."
            }
            Self::SmallPages => "2M pages were asked for and not granted. Reserve some with `sysctl vm.nr_hugepages`.",
        }
    }

    /// Whether it marks the counts that are too small for the load of the rest of their curve.
    pub fn is_of_too_few_connections(self) -> bool {
        matches!(self, Self::ReducedLoad | Self::FixedTargets)
    }

    /// Whether it can make a fall that is not the NIC's.
    pub fn can_cause_a_fall(self) -> bool {
        self <= Self::Unsteady
    }
}

/// The form of a `warnings` cell.
pub fn join(warnings: &Warnings) -> String {
    warnings.iter().map(|warning| warning.word()).collect::<Vec<_>>().join(";")
}

/// Reads a `warnings` cell. Words of a later release are passed over.
pub fn split(cell: &str) -> Warnings {
    let known = |word: &str| Warning::ALL.iter().copied().find(|warning| warning.word().eq_ignore_ascii_case(word));
    cell.split([';', ',', ' ']).filter_map(known).collect()
}
