//! Counts the commands that make, connect and destroy QPs. A NIC's firmware carries them out, and takes its time.

use std::sync::atomic::{AtomicU64, Ordering};

/// A connected QP is created, and then moved to INIT, RTR and RTS. One more command destroys it.
pub const COMMANDS_TO_CONNECT: u64 = 4;

static COMMANDS: AtomicU64 = AtomicU64::new(0);

#[cfg(feature = "verbs")]
pub fn count_command() {
    COMMANDS.fetch_add(1, Ordering::Relaxed);
}

/// How many this process has given.
pub fn commands() -> u64 {
    COMMANDS.load(Ordering::Relaxed)
}
