//! A shared counter behind requests and replies (Kalia et al., ATC 2016). The one-sided design is in `onesided`.
//!
//! A worker claims a whole batch of numbers with one CPU atomic. In the speculative design both messages are empty:
//! the request's immediate data guesses the upper 32 bits, and the reply's holds the lower. A wrong guess gets all 8 bytes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::app::SCALING_KEYS;
use super::numbers::{self, ISSUED, Numbers, UNIQUE};
use super::onesided::{FETCH_ADDS, Mix, OneSided};
use super::pattern::mismatch;
use super::rpc::{self, Caller, Carrier, Carriers, Handler, Message, Rpc, Service};
use super::{App, Build};
use crate::base::Result;
use crate::host::memory::Memory;
use crate::worker::{Rng, Tally, Trial};
use crate::workload::{AppName, Column, Concern, KeyGroup, Point, WorkerId};

words! {
    enum Design { Rpc = "rpc", Speculative = "speculative", Atomic = "atomic" }
}

keys! {
    struct SequencerKeys as k {
        /// Of the sequencer: rpc, speculative or atomic.
        design: Design, str::parse, "rpc" => Design::Rpc;
    }
}

const WRONG_GUESSES: Column = Column::count("wrong_guesses");

pub static APP: App = App {
    name: AppName("sequencer"),
    title: "The sequencer",
    own_keys: &[KeyGroup::of::<SequencerKeys>(Concern::Design), rpc::CARRIER_KEYS, rpc::SERVER_KEYS],
    uses: |point, key| {
        key == "design"
            || match design(point) {
                Design::Rpc => key == "request" || rpc::uses::<Sequencer>(point, key),
                Design::Speculative => rpc::uses::<Sequencer>(point, key),
                Design::Atomic => SCALING_KEYS.contains(&key),
            }
    },
    defaults: |point| match design(point) {
        Design::Rpc | Design::Speculative => &[("size", "8"), rpc::DEFAULT_BATCH],
        Design::Atomic => &[("size", "8")],
    },
    columns: &[ISSUED, UNIQUE, WRONG_GUESSES, FETCH_ADDS, rpc::RETRIES, rpc::SERVER_CPU],
    engine: |point| match design(point) {
        Design::Rpc | Design::Speculative => &Rpc::<Sequencer>::ENGINE,
        Design::Atomic => &OneSided { mix: |_| Mix { is_sequencer: true, ..Mix::ONE_WORD } },
    },
    headline: None,
};

fn design(point: &Point) -> Design {
    point.own.read::<SequencerKeys>().design
}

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
