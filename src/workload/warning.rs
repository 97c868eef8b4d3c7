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
        AssumedCache = "assumed-cache",
        Unsteady = "unsteady",
        LinkBound = "link-bound",
        ReducedLoad = "reduced-load",
        Unsaturated = "unsaturated",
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
            Self::Lossy => "packets were lost, which lowers throughput by itself; check the fabric's flow control",
            Self::CpuBound => {
                "the host's CPU limits the rate, so the figure is not the NIC's; add `workers` or raise `batch`"
            }
            Self::Oversubscribed => "workers had to share a core; lower `workers` or give the hosts more cores",
            Self::NotReady => "messages found no receive posted; add `workers` or lower `window`",
            Self::Congested => "pause frames or congestion notices slowed the senders; try fewer `peers`",
            Self::Unsteady => {
                "throughput moved while it was measured; raise `warmup` and `duration`, or idle the hosts"
            }
            Self::LoadVaries => {
                "requests in flight grow with connections, so a fall mixes causes; do not rank its knee"
            }
            Self::AssumedCache => {
                "the size of this model's QP cache is assumed, so its knee is no finding; measure and fit yours"
            }
            Self::BothDirections => {
                "this is the sum of both directions, as the tool printed it; qpcliff's own runs count one"
            }
            Self::HalfRoundTrip => {
                "this is half a round trip, as the tool printed it; double it to compare with qpcliff's own runs"
            }
            Self::LinkBound => "the link was full, which hides the NIC's own limit; try a smaller `size`",
            Self::ReducedLoad => "too few connections to keep every worker's window in flight",
            Self::Unsaturated => "doubling the window raised throughput, so a cliff may be hidden; raise `window`",
            Self::SendCompletions => "a plain UC WRITE leaves no trace at the receiver, so sends were counted",
            Self::SmallPages => "2M pages were asked for and not granted; reserve some in vm.nr_hugepages",
        }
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
