//! The transports, and the one table of what each can do.

use super::Verb;
use super::queue::QpType;

words! {
    enum Transport { Rc = "rc", Uc = "uc", Ud = "ud", Xrc = "xrc", Dc = "dc", Tcp = "tcp" }
}

words! {
    /// The QPs at which datagrams arrive. `Each` is what runs had before they could choose.
    enum Receivers { Each = "each", Shared = "shared" }
}

/// A UD receive buffer starts with room for a global routing header.
pub const GRH_BYTES: usize = 40;

pub struct Abilities {
    /// `None` where it uses no verbs.
    pub qp_type: Option<QpType>,
    /// The type of the QPs that send, where those are not the ones that respond.
    pub initiator_type: Option<QpType>,
    pub verbs: &'static [Verb],
    /// Whether a completion means that the message arrived.
    pub is_reliable: bool,
    pub can_share_receives: bool,
    /// Whether one QP sends to every destination, in messages of one packet.
    pub sends_datagrams: bool,
    /// The bytes before the payload in a receive buffer.
    pub receive_header_bytes: usize,
    /// The bytes that it adds to each packet, beyond the base transport header.
    pub packet_header_bytes: u32,
    /// The bytes of a work request before its payload, after Kalia et al. (ATC 2016).
    pub work_request_header_bytes: u64,
}

impl Transport {
    pub fn abilities(self) -> &'static Abilities {
        match self {
            Self::Rc => &Abilities {
                qp_type: Some(QpType::Reliable),
                initiator_type: None,
                verbs: Verb::ALL,
                is_reliable: true,
                can_share_receives: true,
                sends_datagrams: false,
                receive_header_bytes: 0,
                packet_header_bytes: 0,
                work_request_header_bytes: 36,
            },
            Self::Uc => &Abilities {
                qp_type: Some(QpType::Unreliable),
                initiator_type: None,
                verbs: &[Verb::Send, Verb::Write, Verb::WriteImm],
                is_reliable: false,
                can_share_receives: false,
                sends_datagrams: false,
                receive_header_bytes: 0,
                packet_header_bytes: 0,
                work_request_header_bytes: 36,
            },
            Self::Ud => &Abilities {
                qp_type: Some(QpType::Datagram),
                initiator_type: Some(QpType::Datagram),
                verbs: &[Verb::Send],
                is_reliable: false,
                can_share_receives: true,
                sends_datagrams: true,
                receive_header_bytes: GRH_BYTES,
                packet_header_bytes: 8,
                work_request_header_bytes: 68,
            },
            Self::Xrc => &Abilities {
                qp_type: Some(QpType::XrcTarget),
                initiator_type: Some(QpType::XrcInitiator),
                verbs: Verb::ALL,
                is_reliable: true,
                can_share_receives: true,
                sends_datagrams: false,
                receive_header_bytes: 0,
                packet_header_bytes: 4,
                work_request_header_bytes: 52,
            },
            // Its headers on the wire are not published.
            Self::Dc => &Abilities {
                qp_type: Some(QpType::DcTarget),
                initiator_type: Some(QpType::DcInitiator),
                verbs: Verb::ALL,
                is_reliable: true,
                can_share_receives: true,
                sends_datagrams: false,
                receive_header_bytes: 0,
                packet_header_bytes: 0,
                work_request_header_bytes: 84,
            },
            Self::Tcp => &Abilities {
                qp_type: None,
                initiator_type: None,
                verbs: &[Verb::Read, Verb::Write, Verb::Send],
                is_reliable: true,
                can_share_receives: false,
                sends_datagrams: false,
                receive_header_bytes: 0,
                packet_header_bytes: 0,
                work_request_header_bytes: 0,
            },
        }
    }
}
