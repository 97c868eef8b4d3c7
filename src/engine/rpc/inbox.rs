//! Datagram QPs that keep their receives posted.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use crate::base::Result;
use crate::engine::common::rdma::{Endpoint, all_succeeded};
use crate::verbs::{Access, CompletionQueue, Completions, QueuePair, Queues, Receives, Region};
use crate::workload::queue::{QpCapacity, QpType};
use crate::workload::{GRH_BYTES, Pages};

pub struct Inbox {
    pub qps: Vec<QueuePair>,
    queue: Rc<CompletionQueue>,
    polled: Box<Completions>,
    receives: Receives,
    buffers: Rc<Region>,
    buffer_bytes: usize,
}

pub struct Received<'a> {
    /// Which of the inbox's QPs it came to, and the number of the QP that sent it.
    pub inbox_qp: usize,
    pub sender: u32,
    pub immediate: u32,
    pub words: &'a [AtomicU64],
}

impl Inbox {
    /// `count` QPs, each with `depth` receives of up to `words`.
    pub fn new(endpoint: &mut Endpoint, count: usize, depth: u32, words: usize, pages: Pages) -> Result<Self> {
        let buffer_bytes = (GRH_BYTES + 8 * words).next_multiple_of(64);
        let total = (count * depth as usize).max(1);
        let buffers = Region::new(&endpoint.device, total * buffer_bytes, pages, Access::default())?;
        let queue = CompletionQueue::new(&endpoint.device, total as u32)?;
        let queues = Queues::new(QpType::Datagram, &queue, &queue, None);
        let capacity = QpCapacity { receive_depth: depth, ..QpCapacity::default() };
        let mut qps = endpoint.make_qps(&queues, count, Access::default(), |_| capacity)?;
        let mut receives = Receives::new(&buffers);
        for (inbox_qp, qp) in qps.iter_mut().enumerate() {
            for buffer in inbox_qp * depth as usize..(inbox_qp + 1) * depth as usize {
                receives.push((inbox_qp << 32 | buffer) as u64, buffer * buffer_bytes, buffer_bytes as u32);
                qp.post_receives(&mut receives)?;
            }
        }
        Ok(Self { qps, queue, polled: Completions::new(), receives, buffers, buffer_bytes })
    }

    /// Shows `visit` up to `most` datagrams, and returns how many there were.
    #[inline(always)]
    pub fn poll(&mut self, most: usize, mut visit: impl FnMut(Received) -> Result<()>) -> Result<usize> {
        let completions = self.queue.poll_up_to(&mut self.polled, most)?;
        all_succeeded(completions)?;
        for run in completions.chunk_by(|a, b| a.id() >> 32 == b.id() >> 32) {
            let inbox_qp = (run[0].id() >> 32) as usize;
            for completion in run {
                let offset = completion.id() as u32 as usize * self.buffer_bytes;
                let words = self
                    .buffers
                    .span(offset + GRH_BYTES, (completion.received_bytes() as usize).saturating_sub(GRH_BYTES));
                visit(Received {
                    inbox_qp,
                    sender: completion.sender_qp(),
                    immediate: completion.immediate().unwrap_or(0),
                    words,
                })?;
                self.receives.push(completion.id(), offset, self.buffer_bytes as u32);
            }
            self.qps[inbox_qp].post_receives(&mut self.receives)?;
        }
        Ok(completions.len())
    }
}
