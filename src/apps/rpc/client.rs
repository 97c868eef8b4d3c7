//! A client worker: keeps its window of requests in flight over its clients, checks each reply, and asks again
//! for those that do not come.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::outbox::Target;
use super::ring::{Rings, Ticket, Trailer, slot_words};
use super::wires::{Doors, Wires};
use super::{Caller, Message, Service, longest, rings};
use crate::apps::pattern::mismatch;
use crate::apps::{Build, Seat};
use crate::base::{Error, Result};
use crate::host::memory::Memory;
use crate::verbs::Destination;
use crate::worker::{Granted, Offer, Pace, Picker, Rng, Sampler, Shares, Stage, Tally, Trial, Worker};
use crate::workload::{Carrier, Point, WorkerId, layout};

/// A request is repeated once it has been open for a whole period. That is eight mean round trips, within these bounds.
const PERIOD_NS: (u64, u64) = (10_000_000, 500_000_000);
/// After a repeated request, a second answer may still come.
const LINGER: Duration = Duration::from_millis(100);

/// One place in the window.
struct Call {
    request: Message,
    ticket: Ticket,
    link: u32,
    lane: u32,
    is_open: bool,
    /// Whether it was already open when this period began.
    is_old: bool,
    sampled_at: Option<u64>,
}

/// The requests of one sample.
struct Window<C> {
    caller: C,
    calls: Vec<Call>,
    free: Vec<u32>,
    /// The open calls of a bare service, oldest first.
    order: VecDeque<u32>,
    reply: Message,
    sampler: Sampler,
    /// For each active link.
    answered: Vec<u64>,
    tally: Tally,
    retries: u64,
}

impl<C: Caller> Window<C> {
    /// Takes `self.reply`, and returns 1 if it ends a call.
    #[inline(always)]
    fn close(&mut self, position: Option<usize>, pace: &Pace) -> Result<u64> {
        self.tally.arrived += 1;
        self.caller.check(position.map(|position| &self.calls[position].request), &self.reply)?;
        let Some(position) = position else { return Ok(0) };
        let call = &mut self.calls[position];
        call.is_open = false;
        self.answered[call.link as usize] += 1;
        self.free.push(position as u32);
        self.sampler.finish(call.sampled_at, pace);
        Ok(1)
    }

    #[inline(always)]
    fn awaiting(&self, ticket: Ticket) -> Option<usize> {
        let call = self.calls.get(ticket.position())?;
        (call.is_open && call.ticket == ticket.with_flag(false)).then_some(ticket.position())
    }
}

pub struct Client<S: Service> {
    wires: Wires,
    point: Point,
    server_workers: u32,
    rings: Rings,
    /// For each link and lane, the requests written so far. Like the tickets, these run on from sample to sample.
    written: Vec<u32>,
    /// For each peer, where datagrams go.
    doors: Vec<(Destination, u32)>,
    window: Window<S::Caller>,
    picker: Picker,
}

impl<S: Service> Client<S> {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let (point, rings, words) = (&build.envelope, rings::<S>(build), longest::<S>(&build.envelope));
        let bytes = 8 * point.window as usize * slot_words(S::reply_words(point));
        let call = |position| Call {
            request: Message::with_room(words),
            ticket: Ticket::first(position),
            link: 0,
            lane: 0,
            is_open: false,
            is_old: false,
            sampled_at: None,
        };
        let window = Window {
            caller: S::caller(build, Rng::new(u64::from(seat.id.rank) << 16 | u64::from(seat.id.index))),
            calls: (0..point.window as usize).map(call).collect(),
            free: Vec::new(),
            order: VecDeque::with_capacity(point.window as usize),
            reply: Message::with_room(words),
            sampler: Sampler::default(),
            answered: Vec::new(),
            tally: Tally::default(),
            retries: 0,
        };
        Ok(Self {
            written: vec![0; seat.links.len() * rings.lanes],
            wires: Wires::new(build, seat, (Arc::new(Memory::new(bytes, point.pages)?), bytes), words + 1)?,
            point: point.clone(),
            server_workers: build.layout.workers,
            rings,
            doors: Vec::new(),
            window,
            picker: Picker::new(point.order, 1, Rng::default()),
        })
    }

    /// Sends a call's request. Datagrams wait for the doorbell that ends the turn.
    #[inline(always)]
    fn send(&mut self, position: usize, pace: &mut Pace) -> Result<()> {
        let (call, outbox) = (&self.window.calls[position], &mut self.wires.outbox);
        let (link, payload, ticket) =
            (call.link as usize, call.request.payload(), call.ticket.with_flag(call.request.flag));
        let end = self.wires.ends[link];
        self.window.tally.sent += 1;
        if self.point.request == Carrier::Send {
            let trailer = (!S::is_bare(&self.point)).then(|| Trailer::new(payload, ticket, end.link).0);
            let (destination, qp) = self.doors[end.peer as usize];
            outbox.stage(payload, trailer, Target::Datagram(destination, qp, call.request.immediate));
            return Ok(());
        }
        let number = &mut self.written[link * self.rings.lanes + call.lane as usize];
        *number = number.wrapping_add(1);
        let client = self.wires.endpoint.links[link].active_from - 1;
        let start = self.rings.slot_end(call.lane as usize, client, *number) - payload.len() - 1;
        let slot = self.wires.peers[end.peer as usize].details.memory.offset(8 * start as u64);
        outbox.stage(payload, Some(Trailer::new(payload, ticket, *number).0), Target::Memory(slot));
        outbox.ring(link, pace)
    }

    /// Takes the replies that have come, and returns how many calls they end.
    #[inline(always)]
    fn collect(&mut self, pace: &Pace) -> Result<u64> {
        let (window, longest, mut closed) = (&mut self.window, S::reply_words(&self.point), 0);
        if self.point.reply == Carrier::Write {
            let slots = self.wires.exposed.words().chunks_exact(slot_words(longest)).take(self.point.window as usize);
            for (last, words) in slots.filter_map(<[_]>::split_last) {
                let trailer = Trailer(last.load(Ordering::Acquire));
                let position = window.awaiting(trailer.ticket());
                if position.is_some() && trailer.read(words, longest, &mut window.reply) {
                    closed += window.close(position, pace)?;
                }
            }
            return Ok(closed);
        }
        let is_bare = S::is_bare(&self.point);
        self.wires.inbox.poll(usize::MAX, |datagram| {
            let (reply, ticket) = (&mut window.reply, Ticket(datagram.immediate));
            if datagram.words.len() > longest {
                return Err(mismatch("a reply is too long"));
            }
            reply.words.iter_mut().zip(datagram.words).for_each(|(own, word)| *own = word.load(Ordering::Relaxed));
            (reply.len, reply.flag, reply.immediate) = (datagram.words.len(), ticket.flag(), datagram.immediate);
            let position =
                if is_bare { window.order.pop_front().map(|at| at as usize) } else { window.awaiting(ticket) };
            closed += window.close(position, pace)?;
            Ok(())
        })?;
        Ok(closed)
    }

    #[cold]
    fn repeat_old_calls(&mut self, pace: &mut Pace) -> Result<()> {
        // Bare replies close calls in order, so while replies flow none grows old, and each loss leaves the window
        // one short until all its requests are lost.
        for position in 0..self.point.window as usize {
            let call = &mut self.window.calls[position];
            if !(call.is_open && std::mem::replace(&mut call.is_old, true)) {
                continue;
            }
            self.window.retries += 1;
            self.send(position, pace)?;
        }
        self.wires.outbox.ring(0, pace)
    }

    /// Issues a request on each link that `next_link` gives, and waits for all replies.
    fn run(&mut self, pace: &mut Pace, mut next_link: impl FnMut(&mut Picker, &Pace) -> Option<u32>) -> Result<()> {
        let (size, is_bare) = (self.point.window as usize, S::is_bare(&self.point));
        let (mut until_sample, mut is_issuing, mut turns) = (self.window.sampler.first_gap(), true, 0u64);
        let (mut period_start, mut period_ns, mut in_period) = (pace.ticks(), PERIOD_NS.1 / 4, 0);
        // A second bare answer would pass for another call's and widen the window, so after a retry it is left to empty.
        let (mut is_settling, mut seen) = (false, (self.window.retries, 0));
        while is_issuing || self.window.free.len() < size {
            let kept_free = if pace.is_narrowed() { size - 1 } else { 0 };
            while is_issuing
                && !is_settling
                && self.window.free.len() > kept_free
                && let Some(&position) = self.window.free.last()
            {
                let Some(link) = next_link(&mut self.picker, pace) else {
                    is_issuing = false;
                    break;
                };
                let window = &mut self.window;
                let call = &mut window.calls[position as usize];
                call.lane = window.caller.compose(&mut call.request) as u32;
                (call.ticket, call.link, call.is_open, call.is_old) = (call.ticket.next(), link, true, false);
                call.sampled_at = window.sampler.tick(&mut until_sample, pace);
                window.order.extend(window.free.pop().filter(|_| is_bare));
                self.send(position as usize, pace)?;
            }
            self.wires.outbox.ring(0, pace)?;
            let closed = self.collect(pace)?;
            pace.turn(closed, "reply")?;
            (turns, in_period) = (turns + 1, in_period + closed);
            if closed == 0 || turns.is_multiple_of(64) {
                let elapsed_ns = pace.nanoseconds(pace.ticks().saturating_sub(period_start));
                if elapsed_ns > period_ns {
                    self.repeat_old_calls(pace)?;
                    let now = (self.window.retries, self.window.tally.arrived);
                    is_settling =
                        is_bare && (now.0 != seen.0 || is_settling && (now != seen || self.window.free.len() < size));
                    seen = now;
                    if !is_settling {
                        period_ns = (8 * size as u64 * elapsed_ns)
                            .checked_div(in_period)
                            .unwrap_or(2 * period_ns)
                            .clamp(PERIOD_NS.0, PERIOD_NS.1);
                    }
                    (period_start, in_period) = (pace.ticks(), 0);
                }
            }
        }
        pace.quiet();
        while self.window.retries > 0 && !pace.reached(Stage::Abort) {
            self.collect(pace)?;
            if pace.idle() > LINGER && pace.reached(Stage::Halt) {
                break;
            }
        }
        Ok(())
    }
}

impl<S: Service> Worker for Client<S> {
    fn offers(&self) -> Vec<Offer> {
        let (mut offers, endpoint) = (self.wires.offers(), &self.wires.endpoint);
        if S::IS_PARTITIONED && !offers.is_empty() {
            let servers = (0..self.server_workers as u16).map(|index| WorkerId { rank: 0, index });
            let unlinked: Vec<WorkerId> = servers.filter(|id| offers.iter().all(|offer| offer.to != *id)).collect();
            offers.extend(unlinked.into_iter().map(|id| endpoint.introduce(id, &self.wires.doors())));
        }
        offers
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.wires.connect(&offers)?;
        let endpoint = &self.wires.endpoint;
        for peer in self.wires.peers.iter().filter(|_| self.point.request == Carrier::Send) {
            let Doors { inbox, .. } = &peer.details;
            let qp = inbox
                .get(usize::from(endpoint.id.rank) - 1)
                .ok_or_else(|| Error::failed("the server has no QP for this host"))?;
            self.doors.push((endpoint.device.destination(&endpoint.path, peer.address)?, *qp));
        }
        Ok(endpoint.granted.clone())
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        let (endpoint, window) = (&self.wires.endpoint, &mut self.window);
        let active = layout::active(&endpoint.links, trial.point.connections);
        self.picker = Picker::new(trial.point.order, active, trial.rng(endpoint.id));
        (window.free, window.answered) = ((0..trial.point.window).collect(), vec![0; active]);
        (window.sampler, window.tally, window.retries) = (Sampler::new(trial, endpoint.id), Tally::default(), 0);
        // The bare replies of several servers overtake each other, so none can be timed.
        if S::is_bare(&trial.point) && self.wires.peers.len() > 1 {
            window.sampler = Sampler::default();
        }
        window.caller.begin(trial);
        (self.point, self.wires.outbox.inline) = (trial.point.clone(), trial.inline);
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let mut links = 0..self.window.answered.len() as u32;
        let outcome = self.run(pace, |_, _| links.next());
        self.wires.endpoint.explain(outcome, &self.wires.peers)
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        if !self.window.answered.is_empty() {
            pace.running();
            let outcome = self.run(pace, |picker, pace| (!pace.reached(Stage::Drain)).then(|| picker.pick()));
            self.wires.endpoint.explain(outcome, &self.wires.peers)?;
        }
        let window = &mut self.window;
        let mut tally = std::mem::take(&mut window.tally);
        // A second answer by WRITE leaves no trace, so it cannot be told from a lost one.
        tally.sent = if self.point.reply == Carrier::Send { tally.sent } else { 0 };
        (tally.shares, tally.latency) = (Shares::of(window.answered.iter().copied()), window.sampler.distribution());
        tally.count("retries", window.retries);
        window.caller.report(&mut tally);
        Ok(tally)
    }
}
