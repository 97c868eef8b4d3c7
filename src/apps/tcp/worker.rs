//! A TCP worker: one edge-triggered epoll loop over its sockets.

use std::collections::VecDeque;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use super::CHUNK_BYTES;
use super::client::Client;
use super::dial::Dialler;
use super::server::Server;
use crate::apps::pattern::{Pattern, mismatch};
use crate::apps::{Build, Seat};
use crate::base::{Context, Error, Result};
use crate::worker::{Granted, Offer, Pace, Shares, Stage, Tally, Trial, Work, Worker};
use crate::workload::{Layout, layout};

#[derive(Clone, Copy)]
pub enum Payload {
    Zeros,
    Known(Pattern),
}

/// The buffers that all of a worker's sockets share.
pub struct Scratch {
    pub payload: Payload,
    pub incoming: Vec<u8>,
    outgoing: Vec<u8>,
}

impl Scratch {
    /// The first of the stream's bytes `from..to`.
    pub fn outgoing(&mut self, from: u64, to: u64) -> &[u8] {
        let chunk = &mut self.outgoing[..(to - from).min(CHUNK_BYTES as u64) as usize];
        if let Payload::Known(pattern) = self.payload {
            chunk.iter_mut().zip(from as usize..).for_each(|(byte, at)| *byte = pattern.byte(at));
        }
        chunk
    }

    /// Checks `len` incoming bytes, which start at `from` in their stream.
    pub fn check(&self, from: u64, len: usize) -> Result<()> {
        let Payload::Known(pattern) = self.payload else { return Ok(()) };
        let wrong = self.incoming[..len].iter().zip(from as usize..).find(|&(&byte, at)| byte != pattern.byte(at));
        wrong.map_or(Ok(()), |(_, at)| Err(mismatch(format!("byte {at} of a TCP message is wrong"))))
    }
}

pub struct TcpWorker {
    seat: Seat,
    layout: Layout,
    dialler: Dialler,
    /// The sockets that carry this worker's requests, and those that carry its peers'.
    asking: Vec<TcpStream>,
    answering: Vec<TcpStream>,
    poll: Poll,
    events: Events,
    /// Answering sockets that may hold more than was read, and whether each link is among them.
    backlog: VecDeque<usize>,
    in_backlog: Vec<bool>,
    scratch: Scratch,
    trial: Option<Trial>,
}

/// One pass of traffic: verification or load.
struct Pass {
    client: Client,
    server: Server,
    asking: usize,
}

impl TcpWorker {
    pub fn new(build: &Build, seat: Seat) -> Result<Self> {
        let address = seat.address.ok_or_else(|| Error::input("the host has no IP address").help("set `address`"))?;
        Ok(Self {
            layout: build.layout,
            dialler: Dialler::listen(address, build.envelope.tclass)?,
            asking: Vec::new(),
            answering: Vec::new(),
            poll: Poll::new().cannot("create an epoll set")?,
            events: Events::with_capacity(256),
            backlog: VecDeque::with_capacity(seat.links.len()),
            in_backlog: vec![false; seat.links.len()],
            scratch: Scratch {
                payload: Payload::Zeros,
                incoming: vec![0; CHUNK_BYTES],
                outgoing: vec![0; CHUNK_BYTES],
            },
            trial: None,
            seat,
        })
    }

    fn begin(&mut self, known: bool) -> Result<Pass> {
        let trial = self.trial.as_ref().ok_or_else(|| Error::failed("no sample was prepared"))?;
        let active = layout::active(&self.seat.links, trial.point.connections);
        self.scratch.payload = if known { Payload::Known(Pattern::common(trial.number)) } else { Payload::Zeros };
        self.scratch.outgoing.fill(0);
        let asking = active.min(self.asking.len());
        // A stream gains from Nagle's coalescing; a request that waits for its reply only loses.
        let at_once = known || trial.point.has_window();
        let mut sockets = self.asking.iter().take(active).chain(self.answering.iter().take(active));
        sockets.try_for_each(|socket| socket.set_nodelay(at_once)).cannot("set TCP_NODELAY")?;
        let server = Server::new(&trial.point, active.min(self.answering.len()));
        Ok(Pass { client: Client::new(trial, self.seat.id, asking), server, asking })
    }

    /// Handles the sockets that are ready. Returns what they did, if there was any work.
    fn turn(&mut self, pass: &mut Pass, pace: &Pace, patience: Duration) -> Result<Option<Work>> {
        let patience = if self.backlog.is_empty() { patience } else { Duration::ZERO };
        match self.poll.poll(&mut self.events, Some(patience)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => return Ok(None),
            outcome => outcome.cannot("wait for sockets")?,
        }
        let (mut answered, mut served, mut arrived) = (0, 0, 0);
        for event in &self.events {
            let link = event.token().0 / 2;
            if event.token().0.is_multiple_of(2) {
                answered +=
                    pass.client.ready(link, &self.asking[link], event.is_readable(), &mut self.scratch, pace)?;
            } else if !std::mem::replace(&mut self.in_backlog[link], true) {
                self.backlog.push_back(link);
            }
        }
        let any = !self.events.is_empty() || !self.backlog.is_empty();
        for _ in 0..self.backlog.len().min(64) {
            let Some(link) = self.backlog.pop_front() else { break };
            let (requests, more) = pass.server.ready(link, &self.answering[link], &mut self.scratch)?;
            served += requests;
            arrived += if self.layout.counts_requests_of(self.seat.links[link].peer.rank) { requests } else { 0 };
            self.in_backlog[link] = more;
            self.backlog.extend(more.then_some(link));
        }
        let counted = match pass.client.is_stream() {
            true => arrived,
            false => answered * u64::from(self.layout.counts_requests_of(self.seat.id.rank)),
        };
        Ok(any.then_some(Work { counted, handled: answered + served }))
    }

    /// Lets what was issued finish, and then serves the peers until they have finished too.
    fn finish(&mut self, pass: &mut Pass, pace: &mut Pace, patience: Duration) -> Result<()> {
        pace.worked(0, 0);
        loop {
            if pass.client.is_quiet() {
                pace.quiet();
                if pace.reached(Stage::Halt) && pass.server.open == 0 || pace.reached(Stage::Abort) {
                    return Ok(());
                }
            }
            match self.turn(pass, pace, patience)? {
                Some(work) => pace.worked(work.counted, work.handled),
                None if pass.client.is_quiet() && !pace.reached(Stage::Halt) => drop(pace.idle()),
                None => pace.waiting_for("TCP data")?,
            }
        }
    }
}

impl Worker for TcpWorker {
    fn offers(&self) -> Vec<Offer> {
        let peers: std::collections::BTreeSet<_> = self.seat.links.iter().map(|link| link.peer).collect();
        peers.into_iter().map(|peer| Offer::new(self.seat.id, peer, &self.dialler.door)).collect()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        let (me, layout) = (self.seat.id, self.layout);
        (self.asking, self.answering) =
            self.dialler.connect(me, &self.seat.links, &offers, layout.requests(me.rank), layout.responds(me.rank))?;
        let asking = self.asking.iter().zip((0..).step_by(2));
        for (socket, token) in asking.chain(self.answering.iter().zip((1..).step_by(2))) {
            let interest = Interest::READABLE | Interest::WRITABLE;
            self.poll
                .registry()
                .register(&mut SourceFd(&socket.as_raw_fd()), Token(token), interest)
                .cannot("watch a socket")?;
        }
        Ok(Granted::default())
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        self.trial = Some(trial.clone());
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let mut pass = self.begin(true)?;
        for link in 0..pass.asking {
            pass.client.queue(link, 1);
            pass.client.flush(link, &self.asking[link], &mut self.scratch)?;
        }
        self.finish(&mut pass, pace, Duration::from_millis(1))
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let mut pass = self.begin(false)?;
        let crowded = self.trial.as_ref().is_some_and(|trial| trial.crowded);
        let is_idle =
            self.trial.as_ref().is_none_or(|trial| layout::active(&self.seat.links, trial.point.connections) == 0);
        if is_idle {
            return Ok(Tally::default());
        }
        // Polling without sleeping spares each message a wake-up, as it does the RDMA workers.
        let patience = Duration::from_millis(crowded.into());
        pace.running();
        while pass.asking > 0 && !pace.reached(Stage::Drain) {
            let issued = pass.client.issue(&self.asking, &mut self.scratch, pace)?;
            match self.turn(&mut pass, pace, if issued { Duration::ZERO } else { patience })? {
                None if !issued => pace.waiting_for("TCP data")?,
                work => {
                    let Work { counted, handled } = work.unwrap_or_default();
                    // A stream's sender sees no replies, so each of its turns counts instead.
                    pace.worked(counted, handled + u64::from(issued && pass.client.is_stream()));
                }
            }
        }
        for link in (0..pass.asking).filter(|_| pass.client.is_stream()).collect::<Vec<_>>() {
            pass.client.end(link);
            pass.client.flush(link, &self.asking[link], &mut self.scratch)?;
        }
        self.finish(&mut pass, pace, patience)?;
        if !self.layout.counts_requests_of(self.seat.id.rank) {
            return Ok(Tally::default());
        }
        Ok(Tally {
            shares: Shares::of(pass.client.issued()),
            latency: pass.client.sampler.distribution(),
            ..Tally::default()
        })
    }
}
