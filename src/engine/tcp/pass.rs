//! One pass of TCP traffic, for verification or for load: an edge-triggered epoll loop over a worker's sockets.

use std::collections::VecDeque;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use super::client::TcpClient;
use super::message::Scratch;
use super::server::TcpServer;
use crate::base::{Context, Result};
use crate::worker::{Pace, Traffic, Window, Work, serve_until_halt};

/// A worker's sockets, by link. A socket's token is twice its link, and one more if it is a responding one.
pub struct Sockets {
    pub requesting: Vec<TcpStream>,
    pub responding: Vec<TcpStream>,
    poll: Poll,
    events: Events,
    /// Responding sockets that may hold more than was read, and whether each link is among them.
    backlog: VecDeque<usize>,
    in_backlog: Vec<bool>,
}

impl Sockets {
    pub fn watch(requesting: Vec<TcpStream>, responding: Vec<TcpStream>) -> Result<Self> {
        let poll = Poll::new().cannot("create an epoll set")?;
        for (socket, token) in requesting.iter().zip((0..).step_by(2)).chain(responding.iter().zip((1..).step_by(2))) {
            let interest = Interest::READABLE | Interest::WRITABLE;
            poll.registry()
                .register(&mut SourceFd(&socket.as_raw_fd()), Token(token), interest)
                .cannot("watch a socket")?;
        }
        Ok(Self {
            backlog: VecDeque::with_capacity(responding.len()),
            in_backlog: vec![false; responding.len()],
            requesting,
            responding,
            poll,
            events: Events::with_capacity(256),
        })
    }
}

pub struct Pass<'a> {
    pub sockets: &'a mut Sockets,
    pub scratch: Scratch,
    pub client: TcpClient,
    pub server: TcpServer,
    /// Whether the worker's own requests count towards the throughput, and for each link whether its peer's do.
    pub counts_own: bool,
    pub counts_peers: Vec<bool>,
    /// How long a poll may sleep.
    pub patience: Duration,
    /// Whether it issues load, until the drain.
    pub is_loading: bool,
    /// Whether it has issued anything since the last poll.
    pub has_issued: bool,
}

impl Pass<'_> {
    /// Serves the peers until they have finished too, and all that they wrote has been read.
    pub fn serve_to_the_end(&mut self, window: &mut Window, pace: &mut Pace) -> Result<()> {
        serve_until_halt(pace, Duration::ZERO, |pace| self.reap(window, pace))?;
        pace.stop_waiting();
        while self.server.open > 0 {
            match self.reap(window, pace)? {
                Some(work) => pace.worked(work),
                None => pace.waiting_for(Self::AWAITED)?,
            }
        }
        Ok(())
    }
}

impl Traffic for Pass<'_> {
    const AWAITED: &'static str = "TCP data";

    fn issue(&mut self, window: &mut Window, pace: &mut Pace) -> Result<()> {
        self.has_issued = self.client.issue(&self.sockets.requesting, &mut self.scratch, window, pace)?;
        Ok(())
    }

    fn reap(&mut self, window: &mut Window, pace: &mut Pace) -> Result<Option<Work>> {
        const MOST_READS: usize = 64;
        let Sockets { requesting, responding, poll, events, backlog, in_backlog } = self.sockets;
        let has_issued = std::mem::take(&mut self.has_issued);
        let patience = if backlog.is_empty() && !has_issued { self.patience } else { Duration::ZERO };
        match poll.poll(events, Some(patience)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => return Ok(None),
            outcome => outcome.cannot("wait for sockets")?,
        }
        let mut answered = 0;
        for event in events.iter() {
            let link = event.token().0 / 2;
            if event.token().0.is_multiple_of(2) {
                answered +=
                    self.client.ready(link, &requesting[link], event.is_readable(), &mut self.scratch, window, pace)?;
            } else if !std::mem::replace(&mut in_backlog[link], true) {
                backlog.push_back(link);
            }
        }
        let any = has_issued || !events.is_empty() || !backlog.is_empty();
        let mut served = 0;
        let mut arrived = 0;
        for _ in 0..backlog.len().min(MOST_READS) {
            let Some(link) = backlog.pop_front() else { break };
            let (requests, may_hold_more) = self.server.ready(link, &responding[link], &mut self.scratch)?;
            served += requests;
            arrived += if self.counts_peers[link] { requests } else { 0 };
            in_backlog[link] = may_hold_more;
            backlog.extend(may_hold_more.then_some(link));
        }
        Ok(any.then_some(match self.client.is_stream() {
            // A stream's sender sees no replies, so each of its turns stands for a request.
            true => Work { counted: arrived, handled: served + u64::from(has_issued) },
            false => Work { counted: if self.counts_own { answered } else { 0 }, handled: served + answered },
        }))
    }

    fn has_more(&self) -> bool {
        self.is_loading && self.client.links() > 0
    }

    fn wind_down(&mut self, window: &mut Window) -> Result<bool> {
        if std::mem::take(&mut self.is_loading) && self.client.is_stream() {
            for link in 0..self.client.links() {
                self.client.end(link);
                self.client.flush(link, &self.sockets.requesting[link], &mut self.scratch)?;
            }
        }
        Ok(window.in_flight() == 0 && self.client.has_written_all())
    }
}
