//! The requesting side of TCP.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::message::{END_MARK, Scratch, message_bytes, moved};
use crate::base::Result;
use crate::worker::{Pace, Picker, Trial, Window};
use crate::workload::{Point, WorkerId};

/// One connection's progress, in bytes since the pass began.
#[derive(Clone, Default)]
struct Requested {
    queued: u64,
    written: u64,
    read: u64,
    /// Whether the socket is full, so that only an event from epoll is worth a new try.
    blocked: bool,
    ending: bool,
    /// The `read` at which a sampled request is answered, and the clock when it was queued.
    sample: Option<(u64, u64)>,
}

pub struct TcpClient {
    links: Vec<Requested>,
    request_bytes: u64,
    reply_bytes: u64,
    point: Point,
    picker: Picker,
    /// The link of the current burst, and its requests that are yet to be queued.
    burst_link: usize,
    left_in_burst: u32,
    blocked: usize,
}

impl TcpClient {
    pub fn new(trial: &Trial, worker: WorkerId, links: usize) -> Self {
        let (request_bytes, reply_bytes) = message_bytes(&trial.point);
        Self {
            links: vec![Requested::default(); links],
            request_bytes,
            reply_bytes,
            point: trial.point.clone(),
            picker: Picker::new(trial.point.order, links, trial.rng(worker)),
            burst_link: 0,
            left_in_burst: 0,
            blocked: 0,
        }
    }

    pub fn links(&self) -> usize {
        self.links.len()
    }

    pub fn is_stream(&self) -> bool {
        self.reply_bytes == 0
    }

    pub fn has_written_all(&self) -> bool {
        self.blocked == 0
    }

    /// Issues what the window allows, or for a stream a few bursts. Says whether it issued any.
    pub fn issue(
        &mut self,
        sockets: &[TcpStream],
        scratch: &mut Scratch,
        window: &mut Window,
        pace: &Pace,
    ) -> Result<bool> {
        /// Picks for a stream between two looks at epoll.
        const STREAM_PICKS: u32 = 16;
        let mut any = false;
        for _ in 0..if self.is_stream() { STREAM_PICKS } else { self.point.window } {
            if self.left_in_burst == 0 {
                self.burst_link = self.picker.pick() as usize;
                self.left_in_burst = self.point.burst;
            }
            let link = self.burst_link;
            let count = self.point.batch.min(self.left_in_burst);
            if self.is_stream() && self.links[link].blocked {
                self.left_in_burst = 0;
                continue;
            }
            if !self.is_stream() && count > window.free_slots() {
                break;
            }
            self.left_in_burst -= count;
            self.queue(link, count, window);
            let requested = &mut self.links[link];
            if window.doorbells_until_sample() == 0 && self.reply_bytes > 0 && requested.sample.is_none() {
                let answered_at = requested.queued / self.request_bytes * self.reply_bytes;
                requested.sample = Some((answered_at, window.start_sample(pace)));
            } else {
                window.pass_untimed(1);
            }
            if !requested.blocked {
                self.flush(link, &sockets[link], scratch)?;
            }
            any = true;
        }
        Ok(any)
    }

    /// A stream gets no replies, so its messages take no place in the window.
    pub fn queue(&mut self, link: usize, requests: u32, window: &mut Window) {
        self.links[link].queued += u64::from(requests) * self.request_bytes;
        window.issued(if self.is_stream() { 0 } else { requests });
    }

    /// Ends a stream with a mark, after what is queued.
    pub fn end(&mut self, link: usize) {
        self.links[link].ending = true;
    }

    /// Writes what is queued, as far as the socket takes it.
    pub fn flush(&mut self, link: usize, mut socket: &TcpStream, scratch: &mut Scratch) -> Result<()> {
        let requested = &mut self.links[link];
        while requested.written < requested.queued {
            let Some(len) = moved(socket.write(scratch.outgoing(requested.written, requested.queued)))? else { break };
            requested.written += len as u64;
        }
        if requested.ending && requested.written == requested.queued {
            requested.ending = moved(socket.write(&[END_MARK]))?.is_none();
        }
        let blocked = requested.written < requested.queued || requested.ending;
        self.blocked = self.blocked + usize::from(blocked) - usize::from(requested.blocked);
        requested.blocked = blocked;
        Ok(())
    }

    /// Handles an event of a link's socket, and returns the requests that were answered.
    pub fn ready(
        &mut self,
        link: usize,
        socket: &TcpStream,
        readable: bool,
        scratch: &mut Scratch,
        window: &mut Window,
        pace: &Pace,
    ) -> Result<u64> {
        let Some(requested) = self.links.get_mut(link) else { return Ok(0) };
        let mut answered = 0;
        if readable && self.reply_bytes > 0 {
            let before = requested.read / self.reply_bytes;
            while let Some(len) = moved((&*socket).read(&mut scratch.incoming))? {
                scratch.check(requested.read, len)?;
                requested.read += len as u64;
                if len < scratch.incoming.len() {
                    break;
                }
            }
            let sample = requested.sample.take_if(|(answered_at, _)| requested.read >= *answered_at);
            window.finish_sample(sample.map(|(_, queued_at)| queued_at), pace);
            answered = requested.read / self.reply_bytes - before;
            window.retired(window.in_flight().min(answered as u32));
        }
        if requested.blocked {
            self.flush(link, socket, scratch)?;
        }
        Ok(answered)
    }

    /// The requests that each link got.
    pub fn issued(&self) -> impl Iterator<Item = u64> {
        self.links.iter().map(|requested| requested.queued / self.request_bytes)
    }
}
