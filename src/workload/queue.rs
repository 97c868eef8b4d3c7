//! The kinds and sizes of QPs, which are planned before any device is opened.

use serde::{Deserialize, Serialize};

words! {
    enum QpType {
        Reliable = "RC",
        Unreliable = "UC",
        Datagram = "UD",
        XrcInitiator = "XRC",
        XrcTarget = "XRC target",
        DcInitiator = "DC",
        DcTarget = "DC target",
    }
}

impl QpType {
    /// Whether it only responds, and so has no rings of its own.
    pub fn is_target(self) -> bool {
        matches!(self, Self::XrcTarget | Self::DcTarget)
    }
}

/// The room in a QP's queues. Each request has at most one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QpCapacity {
    pub send_depth: u32,
    pub receive_depth: u32,
    pub inline_bytes: u32,
}

impl QpCapacity {
    /// The send depth to ask of a tuned QP. Its ring gets at least four 64 B blocks, as the smallest that mlx5 makes
    /// by itself does. An entry takes one block, or more with an inline payload.
    pub fn tuned_send_depth(&self) -> u32 {
        const INLINE_BYTES_IN_ONE_BLOCK: u32 = 12;
        self.send_depth.max(if self.inline_bytes > INLINE_BYTES_IN_ONE_BLOCK { 2 } else { 4 })
    }
}
