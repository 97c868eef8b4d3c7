//! A shared counter behind requests and replies (Kalia et al., ATC 2016). The one-sided design is in `onesided`.
//!
//! A worker claims a whole batch of numbers with one CPU atomic. In the speculative design both messages are empty:
//! the request's immediate data guesses the upper 32 bits, and the reply's holds the lower. A wrong guess gets all 8 bytes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::base::Result;
use crate::engine::Build;
use crate::engine::common::numbers::{self, Numbers};
use crate::engine::common::pattern::mismatch;
use crate::engine::rpc::{Caller, Handler, Message, Service};
use crate::host::memory::Memory;
use crate::worker::{Rng, Tally, Trial};
use crate::workload::apps::onesided::ISSUED;
use crate::workload::apps::rpc::{Carrier, Carriers};
use crate::workload::apps::sequencer::{Design, WRONG_GUESSES, design};
use crate::workload::{Point, WorkerId};

pub struct Sequencer;

impl Service for Sequencer {
    type Caller = SequencerCaller;
    type Handler = Counter;

    fn carriers(point: &Point) -> Carriers {
        match Self::is_bare(point) {
            true => Carriers { request: Carrier::Send, reply: Carrier::Send },
            false => point.own.read(),
        }
    }

    fn request_words(_point: &Point) -> [usize; 2] {
        [0; 2]
    }

    fn reply_words(_point: &Point) -> usize {
        1
    }

    fn is_bare(point: &Point) -> bool {
        design(point) == Design::Speculative
    }

    fn caller(_build: &Build, _rng: Rng) -> SequencerCaller {
        SequencerCaller::default()
    }

    fn handler(build: &Build, worker: WorkerId, shared: Arc<Memory>) -> Result<Counter> {
        let resets = worker.index == 0;
        let speculates = Self::is_bare(&build.envelope);
        Ok(Counter { shared, resets, speculates, issued: 0, wrong_guesses: 0 })
    }

    fn judge(trial: &Trial, tally: &mut Tally) -> Result<()> {
        numbers::judge(numbers::first(trial), tally)
    }
}

#[derive(Default)]
pub struct SequencerCaller {
    numbers: Numbers,
    latest: u64,
}

impl Caller for SequencerCaller {
    fn begin(&mut self, trial: &Trial) {
        self.latest = numbers::first(trial);
        self.numbers = Numbers::new(self.latest);
    }

    #[inline(always)]
    fn compose(&mut self, request: &mut Message) -> usize {
        request.immediate = (self.latest >> 32) as u32;
        0
    }

    #[inline(always)]
    fn check(&mut self, _request: Option<&Message>, reply: &Message) -> Result<()> {
        self.latest = match reply.payload() {
            [number] => *number,
            // Requests with the old guess and the new are in flight together, so take the nearest number that fits.
            [] => self.latest.wrapping_add_signed((reply.immediate.wrapping_sub(self.latest as u32) as i32).into()),
            _ => return Err(mismatch("a reply holds more than a number")),
        };
        self.numbers.add(self.latest);
        Ok(())
    }

    fn report(&mut self, tally: &mut Tally) {
        tally.observe(&self.numbers);
    }
}

pub struct Counter {
    shared: Arc<Memory>,
    resets: bool,
    speculates: bool,
    issued: u64,
    wrong_guesses: u64,
}

impl Handler for Counter {
    fn begin(&mut self, trial: &Trial) {
        self.issued = 0;
        self.wrong_guesses = 0;
        if self.resets {
            self.shared.words()[0].store(numbers::first(trial), Ordering::Relaxed);
        }
    }

    #[inline(always)]
    fn serve(&mut self, requests: &[Message], replies: &mut [Message]) {
        let first = self.shared.words()[0].fetch_add(requests.len() as u64, Ordering::Relaxed);
        self.issued += requests.len() as u64;
        for ((request, reply), number) in requests.iter().zip(replies).zip(first..) {
            let guessed = self.speculates && u64::from(request.immediate) == number >> 32;
            reply.words[0] = number;
            reply.immediate = number as u32;
            reply.len = usize::from(!guessed);
            self.wrong_guesses += u64::from(self.speculates && !guessed);
        }
    }

    fn report(&mut self, tally: &mut Tally) {
        tally.count(&ISSUED, self.issued);
        if self.speculates {
            tally.count(&WRONG_GUESSES, self.wrong_guesses);
        }
    }
}
