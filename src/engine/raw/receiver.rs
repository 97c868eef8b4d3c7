//! The responder's side of SEND and WRITE with immediate: keeping receives posted, and counting arrivals.

use std::collections::HashMap;
use std::rc::Rc;

use super::buffers::stride;
use crate::base::Result;
use crate::engine::common::rdma::all_succeeded;
use crate::verbs::{Completion, CompletionQueue, Completions, QueuePair, Receives, Region};
use crate::workload::Point;

/// A receive's id holds its link in the low bits and its buffer's offset above them.
const LINK_BITS: u32 = 21;

pub struct Receiver {
    queue: Rc<CompletionQueue>,
    polled: Box<Completions>,
    buffers: ReceiveBuffers,
    shared: bool,
    /// With a shared queue only the QP's number tells the link. It is kept only where arrivals are counted.
    links_by_qp: Option<HashMap<u32, u32>>,
    /// Bytes before the payload in each buffer.
    pub header_bytes: usize,
}

/// Receives rotate through the responder's `memory`, so the bytes touched do not grow with connections.
/// Several posted receives may therefore share a buffer.
struct ReceiveBuffers {
    receives: Receives,
    len: u32,
    stride: usize,
    piece_bytes: usize,
    total_bytes: usize,
    piece: usize,
    offset: usize,
}

impl ReceiveBuffers {
    #[inline]
    fn push(&mut self, link: usize) {
        let offset = self.piece + self.offset;
        self.receives.push((offset as u64) << LINK_BITS | link as u64, offset, self.len);
        self.offset += self.stride;
        if self.offset + self.stride > self.piece_bytes {
            let next = self.piece + self.piece_bytes;
            self.piece = if next == self.total_bytes { 0 } else { next };
            self.offset = 0;
        }
    }
}

/// A message that came in.
pub struct Arrival<'a> {
    /// Its place among the worker's QPs.
    pub qp: usize,
    /// Where its payload starts.
    pub offset: usize,
    pub completion: &'a Completion,
}

impl Receiver {
    pub fn new(point: &Point, queue: Rc<CompletionQueue>, memory: &Rc<Region>, qps: &[QueuePair]) -> Self {
        let header_bytes = point.transport.abilities().receive_header_bytes;
        let buffers = ReceiveBuffers {
            receives: Receives::new(memory),
            len: point.size + header_bytes as u32,
            stride: stride(point) as usize,
            piece_bytes: memory.piece_bytes(),
            total_bytes: memory.piece_bytes() * point.regions as usize,
            piece: 0,
            offset: 0,
        };
        let links_by_qp = (point.srq && !point.transport.abilities().is_reliable)
            .then(|| qps.iter().map(QueuePair::number).zip(0..).collect());
        Self { queue, polled: Completions::new(), buffers, shared: point.srq, links_by_qp, header_bytes }
    }

    /// Posts the first receives of a QP, or of the queue that it shares.
    pub fn stock(&mut self, qp: &QueuePair, link: usize, count: u32) -> Result<()> {
        for _ in 0..count {
            self.buffers.push(link);
            if self.buffers.receives.is_full() {
                qp.post_receives(&mut self.buffers.receives)?;
            }
        }
        qp.post_receives(&mut self.buffers.receives)
    }

    /// Polls once, shows each arrival to `visit`, and replaces its receive. Says whether there was any.
    #[inline]
    pub fn poll(&mut self, qps: &[QueuePair], mut visit: impl FnMut(Arrival) -> Result<()>) -> Result<bool> {
        let completions = self.queue.poll(&mut self.polled)?;
        all_succeeded(completions)?;
        let posted_on = |completion: &Completion| (completion.id() & ((1 << LINK_BITS) - 1)) as usize;
        for run in completions.chunk_by(|a, b| self.shared || posted_on(a) == posted_on(b)) {
            for completion in run {
                let known = self.links_by_qp.as_ref().and_then(|links| links.get(&completion.qp_number()));
                let qp = known.map_or(posted_on(completion), |&qp| qp as usize);
                visit(Arrival { qp, offset: (completion.id() >> LINK_BITS) as usize + self.header_bytes, completion })?;
                self.buffers.push(posted_on(completion));
            }
            qps[posted_on(&run[0])].post_receives(&mut self.buffers.receives)?;
        }
        Ok(!completions.is_empty())
    }
}
