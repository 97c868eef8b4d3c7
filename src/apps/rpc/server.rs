//! A server worker: gathers a batch of requests, has the service answer them, and replies with one doorbell.

use std::collections::HashMap;

use super::outbox::Target;
use super::ring::{Reader, Rings, Ticket, Trailer, slot_words};
use super::wires::{Doors, Wires};
use super::{Handler, Message, Service, longest, rings};
use crate::apps::pattern::mismatch;
use crate::apps::{Build, Seat};
use crate::base::{Error, Result};
use crate::verbs::{Destination, Remote};
use crate::worker::{Granted, Offer, Pace, Stage, Tally, Trial, Worker};
use crate::workload::{Carrier, Layout, Point};

/// The rings are searched for lost requests on one sweep in this many.
const SWEEPS_PER_SEARCH: usize = 16;

/// How a client worker takes its replies.
#[derive(Clone, Copy)]
struct Return {
    destination: Destination,
    qp: u32,
    slots: Remote,
}

/// Whom a request came from.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// An index into the returns.
    worker: u32,
    /// The local link, for a reply by WRITE.
    link: u32,
    ticket: Ticket,
}

pub struct Server<S: Service> {
    wires: Wires,
    handler: S::Handler,
    point: Point,
    layout: Layout,
    rings: Rings,
    lane: usize,
    /// The rings that it polls, by client, each with that client's worker. The first `active` are in use.
    readers: Vec<(Reader, u32)>,
    active: usize,
    next_reader: usize,
    sweeps: usize,
    returns: Vec<Return>,
    /// For each client host, its workers' sending QPs, sorted, each with its index in `returns`.
    senders: Vec<Vec<(u32, u32)>>,
    requests: Vec<Message>,
    replies: Vec<Message>,
    origins: Vec<Origin>,
    next_qp: usize,
}

impl<S: Service> Server<S> {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let (point, rings, id) = (&build.envelope, rings::<S>(build), seat.id);
        let (shared, words) = (seat.shared.memory(rings.bytes(), point.pages)?, longest::<S>(point));
        let messages = vec![Message::with_room(words); point.batch as usize];
        Ok(Self {
            wires: Wires::new(build, seat, (shared.clone(), rings.bytes()), words + 1)?,
            handler: S::handler(build, id, shared)?,
            point: point.clone(),
            layout: build.layout,
            rings,
            lane: if S::IS_PARTITIONED { id.index.into() } else { 0 },
            readers: Vec::new(),
            active: 0,
            next_reader: 0,
            sweeps: 0,
            returns: Vec::new(),
            senders: vec![Vec::new(); build.layout.peers as usize],
            origins: vec![Origin::default(); messages.len()],
            requests: messages.clone(),
            replies: messages,
            next_qp: 0,
        })
    }

    /// Goes round the rings once, or until the batch is full.
    #[inline(always)]
    fn gather_written(&mut self) -> usize {
        let (region, batch, mut count) = (self.wires.exposed.words(), self.point.batch as usize, 0);
        for _ in 0..self.active {
            let (reader, worker) = &mut self.readers[self.next_reader];
            if self.sweeps.is_multiple_of(SWEEPS_PER_SEARCH) {
                reader.skip_lost(
                    &self.rings,
                    region,
                    self.lane,
                    self.sweeps / SWEEPS_PER_SEARCH,
                    &mut self.requests[count],
                );
            }
            while count < batch
                && let Some(ticket) = reader.take(&self.rings, region, self.lane, &mut self.requests[count])
            {
                self.origins[count] = Origin { worker: *worker, link: self.next_reader as u32, ticket };
                count += 1;
            }
            self.next_reader += 1;
            if self.next_reader == self.active {
                (self.next_reader, self.sweeps) = (0, self.sweeps + 1);
            }
            if count == batch {
                break;
            }
        }
        count
    }

    #[inline(always)]
    fn gather_sent(&mut self) -> Result<usize> {
        let mut slots = self.requests.iter_mut().zip(&mut self.origins);
        let (is_bare, lens, links) = (S::is_bare(&self.point), S::request_words(&self.point), self.wires.ends.len());
        self.wires.inbox.poll(self.point.batch as usize, |datagram| {
            let known = &self.senders[datagram.door];
            let found = known.binary_search_by_key(&datagram.sender, |(qp, _)| *qp).ok().zip(slots.next());
            let (at, (request, origin)) =
                found.ok_or_else(|| Error::failed("a datagram came from no client of this run"))?;
            (request.immediate, *origin) = (datagram.immediate, Origin { worker: known[at].1, ..Origin::default() });
            if !is_bare {
                let (last, words) = datagram.words.split_last().ok_or_else(|| mismatch("a request is empty"))?;
                let trailer = Trailer(last.load(std::sync::atomic::Ordering::Relaxed));
                (origin.link, origin.ticket) = (trailer.number(), trailer.ticket());
                if !trailer.read(words, lens[usize::from(origin.ticket.flag())], request)
                    || origin.link as usize >= links
                {
                    return Err(mismatch("a request is damaged"));
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn reply(&mut self, count: usize, pace: &mut Pace) -> Result<()> {
        let (outbox, is_bare) = (&mut self.wires.outbox, S::is_bare(&self.point));
        let replies = self.replies[..count].iter().zip(&self.origins);
        let mut replies = replies.map(|(reply, origin)| {
            (reply, origin, self.returns[origin.worker as usize], origin.ticket.with_flag(reply.flag))
        });
        if self.point.reply == Carrier::Write {
            let slot = slot_words(S::reply_words(&self.point));
            return replies.try_for_each(|(reply, origin, to, ticket)| {
                let start = (ticket.position() + 1) * slot - reply.len - 1;
                let trailer = Trailer::new(reply.payload(), ticket, 0);
                outbox.stage(reply.payload(), Some(trailer.0), Target::Memory(to.slots.offset(8 * start as u64)));
                outbox.ring(origin.link as usize, pace)
            });
        }
        for (reply, _, to, ticket) in replies {
            let immediate = if is_bare { reply.immediate } else { ticket.0 };
            outbox.stage(reply.payload(), None, Target::Datagram(to.destination, to.qp, immediate));
        }
        self.next_qp = if self.next_qp + 1 == self.wires.datagram_qps { 0 } else { self.next_qp + 1 };
        outbox.ring(self.next_qp, pace)
    }

    fn serve(&mut self, pace: &mut Pace) -> Result<()> {
        pace.quiet();
        while self.active > 0 && !pace.reached(Stage::Abort) {
            let halted = pace.reached(Stage::Halt);
            let count = if self.point.request == Carrier::Write { self.gather_written() } else { self.gather_sent()? };
            if count > 0 {
                pace.worked(0, count as u64);
                self.handler.serve(&self.requests[..count], &mut self.replies[..count]);
                self.reply(count, pace)?;
            } else if halted {
                break;
            } else {
                pace.idle();
            }
        }
        Ok(())
    }
}

impl<S: Service> Worker for Server<S> {
    fn offers(&self) -> Vec<Offer> {
        self.wires.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.wires.connect(&offers)?;
        let (endpoint, mut places) = (&self.wires.endpoint, HashMap::new());
        for (offer, index) in offers.iter().zip(0..) {
            let (destination, doors): (_, Doors) = endpoint.meet(offer)?;
            self.returns.push(Return {
                destination,
                qp: doors.inbox.first().copied().unwrap_or(0),
                slots: doors.memory,
            });
            let host = self.senders.get_mut(usize::from(offer.from.rank).wrapping_sub(1));
            host.ok_or_else(|| offer.invalid("no such client"))?.push((doors.sender, index));
            places.insert(offer.from, index);
        }
        self.senders.iter_mut().for_each(|host| host.sort_unstable());
        let mut links = if S::IS_PARTITIONED { self.layout.links(0).concat() } else { endpoint.links.clone() };
        links.sort_by_key(|link| link.active_from);
        for link in links {
            let worker = places
                .get(&link.peer)
                .ok_or_else(|| Error::failed(format!("host {} sent no endpoints", link.peer.rank)))?;
            self.readers.push((Reader::new(link.active_from - 1), *worker));
        }
        Ok(endpoint.granted.clone())
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        self.active = self.readers.partition_point(|(reader, _)| reader.client < trial.point.connections);
        (self.point, self.wires.outbox.inline, self.next_reader) = (trial.point.clone(), trial.inline, 0);
        self.handler.begin(trial);
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let outcome = self.serve(pace);
        self.wires.endpoint.explain(outcome, &self.wires.peers)
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        self.verify(pace)?;
        let mut tally = Tally::default();
        self.handler.report(&mut tally);
        Ok(tally)
    }
}
