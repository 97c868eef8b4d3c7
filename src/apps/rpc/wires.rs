//! The QPs and memory that a client and a server have alike.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::inbox::Inbox;
use super::outbox::Outbox;
use super::{LINK_DEPTH, carriers, chain_and_depth, has_links, receive_depth};
use crate::apps::rdma::{Endpoint, FarEnd, Peer};
use crate::apps::{Build, Seat};
use crate::base::Result;
use crate::host::memory::Memory;
use crate::verbs::{Access, Queues, Region, Remote, Service, Shape};
use crate::worker::Offer;
use crate::workload::Carrier;

/// What a worker's peers need to reach it.
#[derive(Serialize, Deserialize)]
pub struct Doors {
    /// The server's rings, or a client's reply slots.
    pub memory: Remote,
    /// The QPs that take datagrams. A server has one for each client host, since QP numbers repeat between hosts.
    pub inbox: Vec<u32>,
    /// The first QP that sends them.
    pub sender: u32,
}

pub struct Wires {
    /// Its senders are `datagram_qps` datagram QPs, and then a QP for each link.
    pub outbox: Outbox,
    pub datagram_qps: usize,
    pub inbox: Inbox,
    pub exposed: Rc<Region>,
    pub endpoint: Endpoint,
    pub peers: Vec<Peer<Doors>>,
    pub ends: Vec<FarEnd>,
}

impl Wires {
    /// Peers may write to `bytes` of `memory`. No message has more than `words`.
    pub fn new(build: &Build, seat: Seat, (memory, bytes): (Arc<Memory>, usize), words: usize) -> Result<Self> {
        let (point, rank, links) = (&build.envelope, seat.id.rank, seat.links.len());
        let (sends, takes) = carriers(point, rank);
        let (datagram_qps, doors) = if rank == 0 { (point.qps, build.layout.peers) } else { (1, 1) };
        let datagram_qps = if sends == Carrier::Send { datagram_qps as usize } else { 0 };
        let mut endpoint = Endpoint::open(build, seat)?;
        let writable = Access { remote: true, ..Access::default() };
        let exposed = Region::register(&endpoint.device, memory, 1, bytes, writable)?;
        endpoint.note_memory(&exposed);

        let (chain, depth) = chain_and_depth(point, rank);
        let mut outbox = Outbox::new(&endpoint.device, chain as usize, words, point.pages)?;
        let families = [
            (Service::Datagram, datagram_qps, depth),
            (Service::Unreliable, if has_links(point) { links } else { 0 }, LINK_DEPTH),
        ];
        for (service, count, send_depth) in families {
            let queues = Queues::new(service, &outbox.completions, &outbox.completions, None);
            let shape = Shape { send_depth, receive_depth: 0, inline_bytes: build.inline_bytes };
            outbox.adopt(endpoint.make_qps(&queues, count, writable, |_| shape)?, send_depth);
        }
        let (doors, depth) =
            (if takes == Carrier::Send { doors as usize } else { 0 }, receive_depth(build, rank, &endpoint.limits));
        let inbox = Inbox::new(&mut endpoint, doors, depth, words, point.pages)?;
        Ok(Self { outbox, datagram_qps, inbox, exposed, endpoint, peers: Vec::new(), ends: Vec::new() })
    }

    pub fn doors(&self) -> Doors {
        Doors {
            memory: self.exposed.remote(),
            inbox: self.inbox.qps.iter().map(|qp| qp.number()).collect(),
            sender: self.outbox.senders.first().map_or(0, |sender| sender.qp.number()),
        }
    }

    pub fn offers(&self) -> Vec<Offer> {
        let links = &self.outbox.senders[self.datagram_qps..];
        self.endpoint.offers(&self.doors(), |link| links.get(link).map_or(0, |sender| sender.qp.number()))
    }

    pub fn connect(&mut self, offers: &[Offer]) -> Result<()> {
        (self.peers, self.ends) = self.endpoint.accept(offers)?;
        let links = self.outbox.senders[self.datagram_qps..].iter_mut().map(|sender| &mut sender.qp);
        self.endpoint.connect(links, &self.peers, &self.ends)
    }
}
