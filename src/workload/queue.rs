//! The kinds and sizes of QPs, which are planned before any device is opened.

use serde::{Deserialize, Serialize};

/// A tuned send ring has at least four blocks, as the smallest that mlx5 makes by itself does.
pub const LEAST_TUNED_DEPTH: u32 = 4;

words! {
    enum Service { Reliable = "RC", Unreliable = "UC", Datagram = "UD" }
}

/// The room in a QP's queues. Each request has at most one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub send_depth: u32,
    pub receive_depth: u32,
    pub inline_bytes: u32,
}
