//! RC links around one registered region, which is all that the one-sided apps need.

use std::rc::Rc;
use std::sync::Arc;

use super::rdma::{Endpoint, FarEnd, Peer};
use super::role::Role;
use crate::base::Result;
use crate::engine::{Build, WorkerPlace};
use crate::host::memory::Memory;
use crate::verbs::{Access, CompletionQueue, QueuePair, Queues, Region, Remote};
use crate::worker::{Granted, Offer};
use crate::workload::queue::{QpCapacity, QpType};

pub struct RcConnections {
    pub qps: Vec<QueuePair>,
    pub completions: Rc<CompletionQueue>,
    pub region: Rc<Region>,
    pub endpoint: Endpoint,
    peers: Vec<Peer<Remote>>,
    ends: Vec<FarEnd>,
}

impl RcConnections {
    /// The server exposes `bytes` of its `memory`.
    pub fn new(build: &Build, place: WorkerPlace, memory: Arc<Memory>, bytes: usize, send_depth: u32) -> Result<Self> {
        let mut endpoint = Endpoint::open(build, place)?;
        let access = Access {
            remote: Role::of(endpoint.id.rank) == Role::Server,
            atomics: endpoint.limits.atomics,
            ..Access::default()
        };
        let region = Region::register(&endpoint.device, memory, 1, bytes, access)?;
        endpoint.note_memory(&region);
        let completions = CompletionQueue::new(&endpoint.device, send_depth)?;
        let queues = Queues::new(QpType::Reliable, &completions, &completions, None);
        let capacity = QpCapacity { send_depth, ..QpCapacity::default() };
        let qps = endpoint.make_qps(&queues, endpoint.links.len(), access, |_| capacity)?;
        Ok(Self { qps, completions, region, endpoint, peers: Vec::new(), ends: Vec::new() })
    }

    pub fn offers(&self) -> Vec<Offer> {
        self.endpoint.offers(|_| self.region.remote(), |link| self.qps[link].number())
    }

    pub fn connect(&mut self, offers: &[Offer]) -> Result<Granted> {
        (self.peers, self.ends) = self.endpoint.accept(offers)?;
        self.endpoint.connect(&mut self.qps, &self.peers, &self.ends)?;
        Ok(self.endpoint.granted())
    }

    #[inline(always)]
    pub fn far_memory(&self, link: usize) -> Remote {
        self.peers[self.ends[link].peer as usize].details
    }

    pub fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        self.endpoint.explain(outcome, &self.peers)
    }
}
