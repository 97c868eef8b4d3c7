//! What a build takes from a host, worked out before anything is allocated.

use crate::host::memory::HUGE_PAGE;

#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub qps: u64,
    pub sockets: u64,
    pub regions: u64,
    /// Registered memory, which is locked.
    pub registered_bytes: u64,
    /// The rings of QPs and completion queues, which are locked too.
    pub queue_bytes: u64,
    /// Memory that is not locked: the provider's, the kernel's and ours.
    pub other_bytes: u64,
    pub queue_depth: u32,
    /// The largest send ring in 64 B blocks, which is what mlx5 holds against its queue limit.
    pub send_blocks: u64,
    pub cq_entries: u64,
    pub message_bytes: u32,
    pub datagram_bytes: u32,
    pub atomics: bool,
    pub shared_receives: bool,
}

impl Needs {
    pub fn total_bytes(&self) -> u64 {
        self.registered_bytes + self.queue_bytes + self.other_bytes
    }

    /// Adds QPs as mlx5 lays them out: a send slot has 192 B of headers and then its buffer entry or inline
    /// payload, a receive slot has 16 B, and each ring is a power of two.
    pub fn add_qps(&mut self, count: u64, send_depth: u32, receive_depth: u32, inline_bytes: u32) {
        const BOOKKEEPING: u64 = 3072;
        let slot = (192 + u64::from(inline_bytes + 4).max(16)).next_multiple_of(64);
        let sends = (u64::from(send_depth.max(1)) * slot).next_power_of_two();
        let receives = if receive_depth == 0 { 0 } else { u64::from(receive_depth).next_power_of_two() * 16 };
        self.qps += count;
        self.send_blocks = self.send_blocks.max(sends / 64);
        self.queue_bytes += count * (sends + receives).next_multiple_of(4096);
        self.other_bytes += count * (BOOKKEEPING + sends / 4 + receives / 2);
        self.queue_depth = self.queue_depth.max(send_depth).max(receive_depth);
    }

    pub fn add_completion_queues(&mut self, count: u64, entries: u64) {
        self.queue_bytes += count * (entries + 1).next_power_of_two() * 64;
        self.cq_entries = self.cq_entries.max(entries);
    }

    /// Regions that share a page are each charged for it.
    pub fn add_memory(&mut self, count: u64, bytes: u64, regions: u32) {
        self.registered_bytes +=
            count * (bytes.max(1).next_multiple_of(HUGE_PAGE as u64) + u64::from(regions - 1) * 4096);
        self.regions += count * u64::from(regions);
    }
}
