//! A raw worker's QPs and memory, and what it knows of its peers'.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::buffers::{CHECK_BYTES, CHECK_WINDOW, local_bytes, piece_bytes};
use super::depth::{qp_type, receive_depth, send_depth, shared_depth};
use super::receiver::Receiver;
use crate::apps::rdma::{Endpoint, FarEnd, Peer};
use crate::apps::{Build, WorkerPlace};
use crate::base::{Error, Result};
use crate::host::memory::Memory;
use crate::verbs::{
    Access, CompletionQueue, Destination, QueuePair, Queues, Region, Remote, RemoteRegion, SharedReceiveQueue,
};
use crate::worker::Offer;
use crate::workload::Pages;
use crate::workload::queue::QpCapacity;

/// A responder's memory, as its peers see it.
#[derive(Default, Serialize, Deserialize)]
pub struct Exposed {
    pub payloads: RemoteRegion,
    /// The same on the build's other pages, if it has any.
    pub other_payloads: Option<(Pages, RemoteRegion)>,
    pub checks: Remote,
}

impl Exposed {
    pub fn payloads_on(&self, pages: Pages) -> &RemoteRegion {
        self.other_payloads.as_ref().filter(|(other, _)| *other == pages).map_or(&self.payloads, |(_, region)| region)
    }
}

/// Payload buffers, and slots for verification.
pub struct Buffers {
    pub payloads: Rc<Region>,
    pub checks: Rc<Region>,
}

pub struct RawConnections {
    /// One for each link; but a UD requester has none, and sends through `datagram_qp`.
    pub qps: Vec<QueuePair>,
    pub datagram_qp: Option<QueuePair>,
    pub completions: Rc<CompletionQueue>,
    pub receiver: Option<Receiver>,
    /// The requester's memory, and the responder's.
    pub local: Option<Buffers>,
    pub exposed: Option<Buffers>,
    other_exposed: Option<(Pages, Rc<Region>)>,
    pub endpoint: Endpoint,
    pub peers: Vec<Peer<Exposed>>,
    pub ends: Vec<FarEnd>,
    /// For each peer, if it sends datagrams.
    pub destinations: Vec<Destination>,
}

impl RawConnections {
    pub fn new(build: &Build, place: WorkerPlace) -> Result<Self> {
        let point = &build.envelope;
        let layout = build.layout;
        let links = place.links.len();
        let requests = layout.requests(place.id.rank);
        let responds = layout.responds(place.id.rank);
        let receives = responds && point.verb.is_two_sided() && links > 0;
        let mut endpoint = Endpoint::open(build, place)?;
        let device = endpoint.device.clone();
        let limits = endpoint.limits.clone();

        let private = Access { relaxed_ordering: point.relaxed_ordering, ..Access::default() };
        let public = Access { remote: responds, atomics: limits.atomics, ..private };
        let register = |pieces: u32, piece_bytes: u64, pages: Pages, access: Access| {
            let memory = Arc::new(Memory::new(pieces as usize * piece_bytes as usize, pages)?);
            Region::register(&device, memory, pieces as usize, piece_bytes as usize, access)
        };
        let buffers = |pieces: u32, piece_bytes: u64, checks: usize, access: Access| -> Result<Buffers> {
            let payloads = register(pieces, piece_bytes, point.pages, access)?;
            Ok(Buffers { payloads, checks: Region::new(&device, checks * CHECK_BYTES, Pages::Small, access)? })
        };
        let local = requests.then(|| buffers(1, local_bytes(point), CHECK_WINDOW, private)).transpose()?;
        let exposed = responds.then(|| buffers(point.regions, piece_bytes(point), links, public)).transpose()?;
        exposed.iter().chain(&local).take(1).for_each(|buffers| endpoint.note_memory(&buffers.payloads));
        let on_pages = |pages| Ok::<_, Error>((pages, register(point.regions, piece_bytes(point), pages, public)?));
        let other_exposed = build.other_pages.filter(|_| responds).map(on_pages).transpose()?;
        endpoint.granted.other_page_bytes = other_exposed.as_ref().map(|(_, region)| region.page_bytes() as u64);

        let own_depth = |link| if receives && !point.srq { receive_depth(point, links, link, &limits) } else { 0 };
        let shared_depth = if receives && point.srq { shared_depth(point, &layout, &limits) } else { 0 };
        let completions = CompletionQueue::new(&device, point.window.max(CHECK_WINDOW as u32))?;
        let arrivals = match shared_depth + (0..links).map(own_depth).sum::<u32>() {
            0 => completions.clone(),
            posted => CompletionQueue::new(&device, posted)?,
        };
        let shared = (shared_depth > 0).then(|| SharedReceiveQueue::new(&device, shared_depth)).transpose()?;
        let qp_type = qp_type(point);
        let sending = QpCapacity { send_depth: point.window, receive_depth: 0, inline_bytes: build.inline_bytes };
        let sends_datagrams = requests && point.transport.abilities().sends_datagrams;
        let capacity = |link| match requests && !sends_datagrams {
            true => QpCapacity { send_depth: send_depth(point, link), receive_depth: own_depth(link), ..sending },
            false => QpCapacity { receive_depth: own_depth(link), ..QpCapacity::default() },
        };
        let queues = Queues::new(qp_type, &completions, &completions, None);
        let datagram_qp = endpoint.make_qps(&queues, sends_datagrams.into(), private, |_| sending)?.pop();
        let queues = Queues::new(qp_type, &completions, &arrivals, shared.as_ref());
        let qps = endpoint.make_qps(&queues, if sends_datagrams && !responds { 0 } else { links }, public, capacity)?;

        let mut receiver =
            exposed.as_ref().filter(|_| receives).map(|own| Receiver::new(point, arrivals, &own.payloads, &qps));
        if let Some(receiver) = &mut receiver {
            receiver.stock(&qps[0], 0, shared_depth)?;
            qps.iter().enumerate().try_for_each(|(link, qp)| receiver.stock(qp, link, own_depth(link)))?;
        }
        Ok(Self {
            qps,
            datagram_qp,
            completions,
            receiver,
            local,
            exposed,
            other_exposed,
            endpoint,
            peers: Vec::new(),
            ends: Vec::new(),
            destinations: Vec::new(),
        })
    }

    pub fn offers(&self) -> Vec<Offer> {
        let exposed = self.exposed.as_ref().map(|own| Exposed {
            payloads: own.payloads.remote_pieces(),
            other_payloads: self.other_exposed.as_ref().map(|(pages, region)| (*pages, region.remote_pieces())),
            checks: own.checks.remote(),
        });
        self.endpoint.offers(&exposed.unwrap_or_default(), |link| self.qps.get(link).map_or(0, QueuePair::number))
    }

    pub fn connect(&mut self, offers: &[Offer]) -> Result<()> {
        (self.peers, self.ends) = self.endpoint.accept(offers)?;
        if self.local.is_some() && self.peers.iter().any(|peer| peer.details.payloads.keys.is_empty()) {
            return Err(Error::failed("a peer exposes no memory"));
        }
        if self.datagram_qp.is_some() {
            let destinations = self.peers.iter().map(|peer| self.endpoint.destination(peer.address));
            self.destinations = destinations.collect::<Result<_>>()?;
        }
        self.endpoint.connect(&mut self.qps, &self.peers, &self.ends)
    }
}
