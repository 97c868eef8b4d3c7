//! The sizes of the raw app's buffers.

use crate::workload::Point;

/// Each connection is verified with a message of at most this size, in a slot of its own.
pub const CHECK_BYTES: usize = 64;
/// Verification messages in flight.
pub const CHECK_WINDOW: usize = 64;

/// The distance between buffers: whole cache lines, except that atomics work on words.
pub fn stride(point: &Point) -> u64 {
    let header = point.transport.abilities().receive_header_bytes as u64;
    if point.verb.is_atomic() { 8 } else { (u64::from(point.size) + header).max(1).next_multiple_of(64) }
}

/// The bytes of each of the responder's regions.
pub fn piece_bytes(point: &Point) -> u64 {
    let share = point.memory / u64::from(point.regions);
    (if point.regions == 1 { share.next_multiple_of(8) } else { share / 64 * 64 }).max(stride(point))
}

/// The requester's payload buffers: one for each request in flight, as far as 2 MiB go.
pub fn local_bytes(point: &Point) -> u64 {
    let line = stride(point).max(64);
    (line * u64::from(point.window).max(64)).min(2 << 20).max(line)
}
