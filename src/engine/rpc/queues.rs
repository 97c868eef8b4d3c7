//! The QPs and memory that a client and a server have alike.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Service;
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::sizing::{LINK_DEPTH, Sizing, longest};
use crate::base::Result;
use crate::engine::common::rdma::{Endpoint, FarEnd, Peer};
use crate::engine::common::role::Role;
use crate::engine::{Build, WorkerPlace};
use crate::host::memory::Memory;
use crate::verbs::{Access, Queues, Region, Remote};
use crate::worker::Offer;
use crate::workload::queue::{QpCapacity, QpType};

/// What a worker's peers need to reach it.
#[derive(Serialize, Deserialize)]
pub struct RpcAddresses {
    /// The server's rings, or a client's reply slots.
    pub memory: Remote,
    /// The QPs that take datagrams. A server has one for each client host, since QP numbers repeat between hosts.
    pub inbox: Vec<u32>,
    /// The first QP that sends them.
    pub sender: u32,
}

pub struct RpcQueues {
    /// Its senders are `datagram_qps` datagram QPs, and then a QP for each link.
    pub outbox: Outbox,
    pub datagram_qps: usize,
    pub inbox: Inbox,
    pub exposed: Rc<Region>,
    pub endpoint: Endpoint,
    pub peers: Vec<Peer<RpcAddresses>>,
    pub ends: Vec<FarEnd>,
}

impl RpcQueues {
    /// Peers may write to `bytes` of `memory`.
    pub fn new<S: Service>(build: &Build, place: WorkerPlace, memory: Arc<Memory>, bytes: usize) -> Result<Self> {
        let pages = build.envelope.pages;
        let words_with_trailer = longest::<S>(&build.envelope) + 1;
        let mut endpoint = Endpoint::open(build, place)?;
        let sizing = Sizing::of::<S>(build, Role::of(endpoint.id.rank), &endpoint.limits);
        let writable = Access { remote: true, ..Access::default() };
        let exposed = Region::register(&endpoint.device, memory, 1, bytes, writable)?;
        endpoint.note_memory(&exposed);

        let mut outbox = Outbox::new(&endpoint.device, sizing.longest_chain as usize, words_with_trailer, pages)?;
        let datagram_qps = sizing.sending_qps as usize;
        let link_qps = if sizing.has_link_qps { endpoint.links.len() } else { 0 };
        for (qp_type, count, send_depth) in
            [(QpType::Datagram, datagram_qps, sizing.send_depth), (QpType::Unreliable, link_qps, LINK_DEPTH)]
        {
            let queues = Queues::new(qp_type, &outbox.completions, &outbox.completions, None);
            let capacity = QpCapacity { send_depth, receive_depth: 0, inline_bytes: build.inline_bytes };
            outbox.adopt(endpoint.make_qps(&queues, count, writable, |_| capacity)?, send_depth);
        }
        let inbox =
            Inbox::new(&mut endpoint, sizing.receiving_qps as usize, sizing.receive_depth, words_with_trailer, pages)?;
        Ok(Self { outbox, datagram_qps, inbox, exposed, endpoint, peers: Vec::new(), ends: Vec::new() })
    }

    pub fn addresses(&self) -> RpcAddresses {
        RpcAddresses {
            memory: self.exposed.remote(),
            inbox: self.inbox.qps.iter().map(|qp| qp.number()).collect(),
            sender: self.outbox.senders.first().map_or(0, |sender| sender.qp.number()),
        }
    }

    pub fn offers(&self) -> Vec<Offer> {
        let links = &self.outbox.senders[self.datagram_qps..];
        self.endpoint.offers(|_| self.addresses(), |link| links.get(link).map_or(0, |sender| sender.qp.number()))
    }

    pub fn connect(&mut self, offers: &[Offer]) -> Result<()> {
        (self.peers, self.ends) = self.endpoint.accept(offers)?;
        let links = self.outbox.senders[self.datagram_qps..].iter_mut().map(|sender| &mut sender.qp);
        self.endpoint.connect(links, &self.peers, &self.ends)
    }
}
