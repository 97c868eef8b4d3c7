//! A client's requests in flight, and the matching of replies to them.

use std::collections::VecDeque;

use super::retries::Retries;
use super::ring::RequestTag;
use super::{Caller, Message};
use crate::base::Result;
use crate::worker::{Pace, Window};

/// One place in the window.
pub struct Call {
    pub request: Message,
    /// Tags run on from sample to sample, so that a late reply matches no later request.
    pub tag: RequestTag,
    pub link: usize,
    /// The server worker that it is for, if the service is partitioned.
    pub lane: usize,
    sampled_at: Option<u64>,
}

pub struct Calls<C> {
    pub caller: C,
    calls: Vec<Call>,
    free: Vec<usize>,
    /// The open calls, oldest first, if replies name none. Each loss then leaves the window one short, since the
    /// next reply closes the lost call, until all its requests are lost and sent again.
    bare_order: Option<VecDeque<usize>>,
    pub retries: Retries,
    /// Holds a reply while it is checked.
    pub reply: Message,
    /// For each active link.
    pub answered: Vec<u64>,
    /// All replies, with second answers.
    pub arrived: u64,
}

impl<C: Caller> Calls<C> {
    /// For up to `most` calls at once, with messages of up to `words`.
    pub fn new(caller: C, most: usize, words: usize, is_bare: bool) -> Self {
        let call = |position| Call {
            request: Message::with_room(words),
            tag: RequestTag::first(position),
            link: 0,
            lane: 0,
            sampled_at: None,
        };
        Self {
            caller,
            calls: (0..most).map(call).collect(),
            free: Vec::new(),
            bare_order: is_bare.then(|| VecDeque::with_capacity(most)),
            retries: Retries::new(0, is_bare, 0),
            reply: Message::with_room(words),
            answered: Vec::new(),
            arrived: 0,
        }
    }

    /// Makes the first `window` places free.
    pub fn begin(&mut self, window: usize, now_ns: u64) {
        self.free = (0..window).collect();
        self.retries = Retries::new(window, self.is_bare(), now_ns);
    }

    pub fn is_bare(&self) -> bool {
        self.bare_order.is_some()
    }

    pub fn get(&self, position: usize) -> &Call {
        &self.calls[position]
    }

    /// Composes a request for a link, and returns its place in the window.
    #[inline(always)]
    pub fn open(&mut self, link: usize, window: &mut Window, pace: &Pace) -> usize {
        let position = self.free.pop().expect("there is a call for each place in the window");
        let call = &mut self.calls[position];
        call.lane = self.caller.compose(&mut call.request);
        call.tag = call.tag.next();
        call.link = link;
        call.sampled_at = window.issue_one(pace);
        self.retries.sent(position);
        if let Some(order) = &mut self.bare_order {
            order.push_back(position);
        }
        position
    }

    /// The call that a reply with this tag answers, if one is open. A bare reply takes the oldest.
    #[inline(always)]
    pub fn answered_by(&mut self, tag: RequestTag) -> Option<usize> {
        match &mut self.bare_order {
            Some(order) => order.pop_front(),
            None => Some(tag.position())
                .filter(|&position| self.retries.is_open(position) && self.calls[position].tag == tag.with_flag(false)),
        }
    }

    /// Checks `self.reply`, and ends the call that it answers, if any.
    #[inline(always)]
    pub fn close(&mut self, position: Option<usize>, window: &mut Window, pace: &Pace) -> Result<()> {
        self.arrived += 1;
        self.retries.replied(position);
        self.caller.check(position.map(|position| &self.calls[position].request), &self.reply)?;
        if let Some(position) = position {
            self.answered[self.calls[position].link] += 1;
            self.free.push(position);
            window.retired(1);
            window.finish_sample(self.calls[position].sampled_at, pace);
        }
        Ok(())
    }
}
