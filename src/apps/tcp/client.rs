//! The requesting side of TCP.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::worker::{Payload, Scratch};
use super::{END_MARK, message_bytes, moved};
use crate::base::Result;
use crate::worker::{Pace, Picker, Sampler, Trial};
use crate::workload::{Point, WorkerId};

/// One connection's progress, in bytes since the pass began.
#[derive(Clone, Default)]
struct Lane {
    queued: u64,
    written: u64,
    read: u64,
    /// Whether the socket is full, so that only an event from epoll is worth a new try.
    blocked: bool,
    ending: bool,
    /// The `read` at which a sampled request is answered, and the clock when it was queued.
    sample: Option<(u64, u64)>,
}

pub struct Client {
    lanes: Vec<Lane>,
    request_bytes: u64,
    reply_bytes: u64,
    point: Point,
    picker: Picker,
    /// The link of the current burst, and its requests that are yet to be queued.
    burst: (usize, u32),
    in_flight: u64,
    blocked: usize,
    until_sample: u64,
    pub sampler: Sampler,
}

impl Client {
    pub fn new(trial: &Trial, worker: WorkerId, links: usize) -> Self {
        let ((request_bytes, reply_bytes), sampler) = (message_bytes(&trial.point), Sampler::new(trial, worker));
        Self {
            lanes: vec![Lane::default(); links],
            request_bytes,
            reply_bytes,
            point: trial.point.clone(),
            picker: Picker::new(trial.point.order, links, trial.rng(worker)),
            burst: (0, 0),
            in_flight: 0,
            blocked: 0,
            until_sample: sampler.first_gap(),
            sampler,
        }
    }

    pub fn is_stream(&self) -> bool {
        self.reply_bytes == 0
    }

    /// Whether all is written and answered.
    pub fn is_quiet(&self) -> bool {
        self.in_flight == 0 && self.blocked == 0
    }

    /// Issues what the window allows, or for a stream a few bursts. Says whether it issued any.
    pub fn issue(&mut self, sockets: &[TcpStream], scratch: &mut Scratch, pace: &Pace) -> Result<bool> {
        /// Picks for a stream between two looks at epoll.
        const STREAM_PICKS: u32 = 16;
        let mut any = false;
        for _ in 0..if self.is_stream() { STREAM_PICKS } else { self.point.window } {
            if self.burst.1 == 0 {
                self.burst = (self.picker.pick() as usize, self.point.burst);
            }
            let (link, count) = (self.burst.0, self.point.batch.min(self.burst.1));
            if self.is_stream() && self.lanes[link].blocked {
                self.burst.1 = 0;
                continue;
            }
            if !self.is_stream() && self.in_flight + u64::from(count) > self.point.window.into() {
                break;
            }
            self.burst.1 -= count;
            self.queue(link, count.into());
            self.until_sample = self.until_sample.saturating_sub(1);
            let lane = &mut self.lanes[link];
            if self.until_sample == 0 && self.reply_bytes > 0 && lane.sample.is_none() {
                let now;
                (now, self.until_sample) = self.sampler.start(pace);
                lane.sample = Some((lane.queued / self.request_bytes * self.reply_bytes, now));
            }
            if !lane.blocked {
                self.flush(link, &sockets[link], scratch)?;
            }
            any = true;
        }
        Ok(any)
    }

    pub fn queue(&mut self, link: usize, requests: u64) {
        self.lanes[link].queued += requests * self.request_bytes;
        self.in_flight += if self.is_stream() { 0 } else { requests };
    }

    /// Ends a stream with a mark, after what is queued.
    pub fn end(&mut self, link: usize) {
        self.lanes[link].ending = true;
    }

    /// Writes what is queued, as far as the socket takes it.
    pub fn flush(&mut self, link: usize, mut socket: &TcpStream, scratch: &mut Scratch) -> Result<()> {
        let lane = &mut self.lanes[link];
        while lane.written < lane.queued {
            let Some(len) = moved(socket.write(scratch.outgoing(lane.written, lane.queued)))? else { break };
            lane.written += len as u64;
        }
        if lane.ending && lane.written == lane.queued {
            lane.ending = moved(socket.write(&[END_MARK]))?.is_none();
        }
        let blocked = lane.written < lane.queued || lane.ending;
        self.blocked = self.blocked + usize::from(blocked) - usize::from(lane.blocked);
        lane.blocked = blocked;
        Ok(())
    }

    /// Handles an event of a link's socket, and returns the requests that were answered.
    pub fn ready(
        &mut self,
        link: usize,
        socket: &TcpStream,
        readable: bool,
        scratch: &mut Scratch,
        pace: &Pace,
    ) -> Result<u64> {
        let Some(lane) = self.lanes.get_mut(link) else { return Ok(0) };
        let mut answered = 0;
        if readable && self.reply_bytes > 0 {
            let before = lane.read / self.reply_bytes;
            while let Some(len) = moved((&*socket).read(&mut scratch.incoming))? {
                if let Payload::Known(_) = scratch.payload {
                    scratch.check(lane.read, len)?;
                }
                lane.read += len as u64;
                if len < scratch.incoming.len() {
                    break;
                }
            }
            if let Some((_, queued_at)) = lane.sample.take_if(|(answered_at, _)| lane.read >= *answered_at) {
                self.sampler.record(pace, pace.ticks().saturating_sub(queued_at));
            }
            answered = lane.read / self.reply_bytes - before;
            self.in_flight = self.in_flight.saturating_sub(answered);
        }
        if lane.blocked {
            self.flush(link, socket, scratch)?;
        }
        Ok(answered)
    }

    /// The requests that each link got.
    pub fn issued(&self) -> impl Iterator<Item = u64> {
        self.lanes.iter().map(|lane| lane.queued / self.request_bytes)
    }
}
