//! A worker of the raw app: its QPs and memory, and its part in a sample.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::depth::{receive_depth, send_depth, shared_depth};
use super::receiver::Receiver;
use super::requester::{Requester, Wires};
use super::targets::Targets;
use super::verify::Checklist;
use super::{CHECK_BYTES, CHECK_WINDOW, local_bytes, piece_bytes, service};
use crate::apps::rdma::{Endpoint, FarEnd, Peer};
use crate::apps::{Build, Seat};
use crate::base::{Error, Result};
use crate::host::memory::Memory;
use crate::verbs::{
    Access, CompletionQueue, QueuePair, Queues, Region, Remote, RemoteRegion, Service, Shape, SharedReceiveQueue,
};
use crate::worker::{Granted, Offer, Pace, Shares, Stage, Tally, Trial, Work, Worker};
use crate::workload::{Layout, Pages, Verb, layout};

/// Unreliable messages may still be on their way when their sender is done. A receiver waits for this much silence.
pub(super) const LINGER: Duration = Duration::from_millis(100);

/// A responder's memory, as its peers see it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Exposed {
    pub payloads: RemoteRegion,
    pub checks: Remote,
}

/// Payload buffers, and slots for verification.
pub(super) struct Buffers {
    pub payloads: Rc<Region>,
    pub checks: Rc<Region>,
}

pub struct RawWorker {
    /// One for each link; but a UD requester has none, and sends through `datagram_qp`.
    pub(super) qps: Vec<QueuePair>,
    pub(super) datagram_qp: Vec<QueuePair>,
    pub(super) completions: Rc<CompletionQueue>,
    pub(super) receiver: Option<Receiver>,
    /// The requester's memory, and the responder's.
    pub(super) local: Option<Buffers>,
    pub(super) exposed: Option<Buffers>,
    pub(super) endpoint: Endpoint,
    pub(super) peers: Vec<Peer<Exposed>>,
    pub(super) ends: Vec<FarEnd>,
    layout: Layout,
    pub(super) sample: Option<Sample>,
}

/// What `prepare` sets up.
pub(super) struct Sample {
    pub trial: Trial,
    pub active: usize,
    pub targets: Targets,
    pub checklist: Checklist,
    requester: Option<Requester>,
    /// For each active link.
    arrivals: Vec<u64>,
}

impl RawWorker {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let (point, layout, links) = (&build.envelope, build.layout, seat.links.len());
        let (requests, responds) = (layout.requests(seat.id.rank), layout.responds(seat.id.rank));
        let receives = responds && point.verb.is_two_sided() && links > 0;
        let mut endpoint = Endpoint::open(build, seat)?;
        let (device, limits) = (endpoint.device.clone(), endpoint.limits.clone());

        let private = Access { relaxed_ordering: point.relaxed_ordering, ..Access::default() };
        let public = Access { remote: responds, atomics: limits.atomics, ..private };
        let buffers = |pieces: u32, piece_bytes: u64, checks: usize, access: Access| -> Result<Buffers> {
            let memory = Arc::new(Memory::new(pieces as usize * piece_bytes as usize, point.pages)?);
            let payloads = Region::register(&device, memory, pieces as usize, piece_bytes as usize, access)?;
            Ok(Buffers { payloads, checks: Region::new(&device, checks * CHECK_BYTES, Pages::Small, access)? })
        };
        let local = requests.then(|| buffers(1, local_bytes(point), CHECK_WINDOW, private)).transpose()?;
        let exposed = responds.then(|| buffers(point.regions, piece_bytes(point), links, public)).transpose()?;
        exposed.iter().chain(&local).take(1).for_each(|buffers| endpoint.note_memory(&buffers.payloads));

        let own_depth = |link| if receives && !point.srq { receive_depth(point, links, link, &limits) } else { 0 };
        let shared_depth = if receives && point.srq { shared_depth(point, &layout, &limits) } else { 0 };
        let completions = CompletionQueue::new(&device, point.window.max(CHECK_WINDOW as u32))?;
        let arrivals = match shared_depth + (0..links).map(own_depth).sum::<u32>() {
            0 => completions.clone(),
            posted => CompletionQueue::new(&device, posted)?,
        };
        let shared = (shared_depth > 0).then(|| SharedReceiveQueue::new(&device, shared_depth)).transpose()?;
        let service = service(point);
        let sending = Shape { send_depth: point.window, receive_depth: 0, inline_bytes: build.inline_bytes };
        let sends_datagrams = requests && service == Service::Datagram;
        let shape = |link| match requests && !sends_datagrams {
            true => Shape { send_depth: send_depth(point, link), receive_depth: own_depth(link), ..sending },
            false => Shape { receive_depth: own_depth(link), ..Shape::default() },
        };
        let queues = Queues::new(service, &completions, &completions, None);
        let datagram_qp = endpoint.make_qps(&queues, sends_datagrams.into(), private, |_| sending)?;
        let queues = Queues::new(service, &completions, &arrivals, shared.as_ref());
        let qps = endpoint.make_qps(&queues, if sends_datagrams && !responds { 0 } else { links }, public, shape)?;

        let mut receiver =
            exposed.as_ref().filter(|_| receives).map(|own| Receiver::new(point, arrivals, &own.payloads, &qps));
        if let Some(receiver) = &mut receiver {
            receiver.stock(&qps[0], 0, shared_depth)?;
            qps.iter().enumerate().try_for_each(|(link, qp)| receiver.stock(qp, link, own_depth(link)))?;
        }
        let (peers, ends) = (Vec::new(), Vec::new());
        Ok(Self {
            qps,
            datagram_qp,
            completions,
            receiver,
            local,
            exposed,
            endpoint,
            peers,
            ends,
            layout,
            sample: None,
        })
    }

    fn targets(&mut self, trial: &Trial) -> Result<Targets> {
        if !self.datagram_qp.is_empty() {
            let destinations =
                self.peers.iter().map(|peer| self.endpoint.device.destination(&self.endpoint.path, peer.address));
            return destinations.collect::<Result<_>>().map(Targets::Datagrams);
        }
        if self.local.is_none() || trial.point.verb == Verb::Send {
            return Ok(Targets::Implied);
        }
        if self.peers.iter().any(|peer| peer.details.payloads.keys.is_empty()) {
            return Err(Error::failed("a peer exposes no memory"));
        }
        Ok(Targets::Memory(self.peers.iter().map(|peer| peer.details.payloads.clone()).collect()))
    }

    fn run_load(&mut self, sample: &mut Sample, pace: &mut Pace) -> Result<Tally> {
        let (point, layout, links) = (&sample.trial.point, self.layout, &self.endpoint.links);
        let by_arrivals = !point.transport.is_reliable() && point.verb.is_two_sided();
        let counted = layout.counts_requests_of(self.endpoint.id.rank);
        let arrivals = &mut sample.arrivals;
        let mut receive = |receiver: &mut Receiver| {
            let mut work = Work::default();
            let any = receiver.poll(&self.qps, |arrival| {
                work.handled += 1;
                let is_load = by_arrivals && arrival.completion.immediate().unwrap_or(0) == 0;
                if is_load && layout.counts_requests_of(links[arrival.link].peer.rank) {
                    arrivals.get_mut(arrival.link).into_iter().for_each(|arrived| *arrived += 1);
                    work.counted += 1;
                }
                Ok(())
            })?;
            Ok(any.then_some(work))
        };
        let mut receiver = self.receiver.as_mut().filter(|_| sample.active > 0);
        if let Some(requester) = &mut sample.requester {
            let (ends, targets, completions) = (&self.ends[..], &sample.targets, &*self.completions);
            let wires = &Wires { qps: &self.qps, datagram_qp: self.datagram_qp.first(), ends, targets, completions };
            match &mut receiver {
                Some(receiver) => requester.run(wires, pace, counted && !by_arrivals, || receive(receiver))?,
                None => requester.run(wires, pace, counted && !by_arrivals, || Ok(None))?,
            }
        }
        pace.quiet();
        let linger = if by_arrivals { LINGER } else { Duration::ZERO };
        while let Some(receiver) = &mut receiver {
            match receive(receiver)? {
                Some(work) => pace.worked(work.counted, work.handled),
                None if pace.idle() >= linger && pace.reached(Stage::Halt) => break,
                None => {}
            }
            if pace.reached(Stage::Abort) {
                break;
            }
        }

        let requester = sample.requester.as_ref().filter(|_| counted);
        let issued = || requester.into_iter().flat_map(Requester::issued);
        let arrived = || {
            arrivals.iter().zip(links).filter(|(_, link)| layout.counts_requests_of(link.peer.rank)).map(|(n, _)| *n)
        };
        Ok(Tally {
            sent: if by_arrivals { issued().sum() } else { 0 },
            arrived: arrived().sum(),
            shares: if by_arrivals { Shares::of(arrived()) } else { Shares::of(issued()) },
            latency: requester.map(Requester::latency).unwrap_or_default(),
            ..Tally::default()
        })
    }

    /// Runs one step of the prepared sample.
    fn step<T>(&mut self, step: impl FnOnce(&mut Self, &mut Sample) -> Result<T>) -> Result<T> {
        let mut sample = self.sample.take().ok_or_else(|| Error::failed("no sample was prepared"))?;
        let outcome = step(self, &mut sample);
        self.sample = Some(sample);
        self.endpoint.explain(outcome, &self.peers)
    }
}

impl Worker for RawWorker {
    fn offers(&self) -> Vec<Offer> {
        let exposed = self
            .exposed
            .as_ref()
            .map(|own| Exposed { payloads: own.payloads.remote_pieces(), checks: own.checks.remote() });
        self.endpoint.offers(&exposed.unwrap_or_default(), |link| self.qps.get(link).map_or(0, QueuePair::number))
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        (self.peers, self.ends) = self.endpoint.accept(&offers)?;
        self.endpoint.connect(&mut self.qps, &self.peers, &self.ends)?;
        Ok(self.endpoint.granted.clone())
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        let active = layout::active(&self.endpoint.links, trial.point.connections);
        let local = self.local.as_ref().filter(|_| active > 0);
        self.sample = Some(Sample {
            requester: local.map(|local| Requester::new(trial, self.endpoint.id, active, &local.payloads)),
            targets: self.targets(trial)?,
            checklist: self.checklist(trial, active),
            arrivals: vec![0; if self.receiver.is_some() { active } else { 0 }],
            trial: trial.clone(),
            active,
        });
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        self.step(|worker, sample| worker.exchange_checks(sample, pace))
    }

    fn audit(&mut self) -> Result<()> {
        self.step(Self::audit_checks)
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        self.step(|worker, sample| worker.run_load(sample, pace))
    }
}
