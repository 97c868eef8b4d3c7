//! Sending with few completions, and never past a send queue's room.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use super::LINK_DEPTH;
use crate::apps::rdma::all_succeeded;
use crate::base::Result;
use crate::verbs::{
    Access, CompletionQueue, Completions, Destination, Device, Operation, QueuePair, Region, Remote, Requests,
};
use crate::worker::Pace;
use crate::workload::Pages;

/// An inline message needs a completion only to free its QP's slots.
const SIGNAL_EVERY: u32 = LINK_DEPTH / 2;
/// Completions that may be left unpolled.
const MOST_PENDING: usize = 64;

#[derive(Clone, Copy)]
pub enum Target {
    Memory(Remote),
    /// A port, its QP, and immediate data.
    Datagram(Destination, u32, u32),
}

/// A QP, and the state of its send queue.
pub struct Sender {
    pub qp: QueuePair,
    room: u32,
    unsignalled: u32,
}

pub struct Outbox {
    pub senders: Vec<Sender>,
    pub completions: Rc<CompletionQueue>,
    /// Otherwise the NIC reads a buffer later, so each message is signalled and keeps its buffer until then.
    pub inline: bool,
    polled: Box<Completions>,
    requests: Requests,
    buffers: Rc<Region>,
    buffer_words: usize,
    free: Vec<u16>,
    staged: Vec<u16>,
    pending: usize,
}

impl Outbox {
    /// For up to `chain` messages a doorbell, of up to `words` each.
    pub fn new(device: &Rc<Device>, chain: usize, words: usize, pages: Pages) -> Result<Self> {
        let (count, buffer_words) = (chain + MOST_PENDING, words.next_multiple_of(8));
        let buffers = Region::new(device, 8 * count * buffer_words, pages, Access::default())?;
        Ok(Self {
            senders: Vec::new(),
            completions: CompletionQueue::new(device, count as u32)?,
            inline: false,
            polled: Completions::new(),
            requests: Requests::new(&buffers, chain),
            buffers,
            buffer_words,
            free: (0..count as u16).collect(),
            staged: Vec::with_capacity(chain),
            pending: 0,
        })
    }

    pub fn adopt(&mut self, qps: Vec<QueuePair>, depth: u32) {
        self.senders.extend(qps.into_iter().map(|qp| Sender { qp, room: depth, unsignalled: 0 }));
    }

    /// Adds a message to the next doorbell.
    #[inline(always)]
    pub fn stage(&mut self, payload: &[u64], trailer: Option<u64>, target: Target) {
        let (index, buffer) = (self.staged.len(), self.free.pop().expect("each doorbell leaves room for the next"));
        let (start, len) = (usize::from(buffer) * self.buffer_words, payload.len() + usize::from(trailer.is_some()));
        let words = &self.buffers.words()[start..][..len];
        words
            .iter()
            .zip(payload.iter().chain(&trailer))
            .for_each(|(word, value)| word.store(*value, Ordering::Relaxed));
        let mut set = |operation| self.requests.set(index, operation, 8 * start, 8 * len as u32, self.inline);
        match target {
            Target::Memory(remote) => {
                set(Operation::Write);
                self.requests.aim::<false>(index..index + 1, || remote);
            }
            Target::Datagram(destination, qp, immediate) => {
                set(Operation::SendImmediate(immediate));
                self.requests.address(index..index + 1, destination, qp);
            }
        }
        self.staged.push(buffer);
    }

    /// Posts what was staged on one QP, with one doorbell.
    #[inline(always)]
    pub fn ring(&mut self, sender: usize, pace: &mut Pace) -> Result<()> {
        let count = self.staged.len();
        if count == 0 {
            return Ok(());
        }
        while (self.senders[sender].room as usize) < count {
            self.reap(pace)?;
        }
        let own = &mut self.senders[sender];
        for (index, buffer) in self.staged.drain(..).enumerate() {
            own.unsignalled += 1;
            if own.unsignalled >= SIGNAL_EVERY || !self.inline {
                let retires = std::mem::take(&mut own.unsignalled);
                self.requests.signal(index, (sender as u64) << 32 | u64::from(retires) << 16 | u64::from(buffer));
                self.pending += 1;
            } else {
                self.free.push(buffer);
            }
        }
        own.room -= count as u32;
        self.requests.link(0..count);
        own.qp.post(&self.requests, 0)?;
        while self.pending >= MOST_PENDING {
            self.reap(pace)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn reap(&mut self, pace: &mut Pace) -> Result<()> {
        let completions = self.completions.poll(&mut self.polled)?;
        all_succeeded(completions)?;
        for id in completions.iter().map(|completion| completion.id()) {
            self.senders[(id >> 32) as usize].room += u32::from((id >> 16) as u16);
            self.free.push(id as u16);
        }
        self.pending -= completions.len();
        if completions.is_empty() { pace.waiting_for("send completion") } else { Ok(()) }
    }
}
