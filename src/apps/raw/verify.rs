//! Verification, before the timed part and with the point's own verb.
//!
//! Every active connection carries a short message. One-sided verbs use a slot and a pattern of that connection's
//! own; SENDs share receive buffers, so they share a pattern and name their connection in immediate data. The first
//! connection to each peer also carries a message of full size.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::receiver::Arrival;
use super::targets::Targets;
use super::worker::{Buffers, LINGER, RawWorker, Sample};
use super::{CHECK_BYTES, CHECK_WINDOW};
use crate::apps::pattern::{Pattern, clear, mismatch};
use crate::apps::rdma::all_succeeded;
use crate::base::Result;
use crate::verbs::{Completions, Operation, Remote, Requests};
use crate::worker::{Pace, Stage, Trial};
use crate::workload::Verb;

/// Immediate data is 0 under load. Here it holds the link at the responder, and these marks.
const SHORT: u32 = 1 << 30;
const FULL: u32 = 1 << 31;

/// For each active link, the marks of the two-sided messages that have yet to arrive.
pub type Checklist = Vec<u32>;

fn short_bytes(trial: &Trial) -> usize {
    (trial.point.size as usize).min(CHECK_BYTES)
}

/// What an atomic leaves in its slot, however often it is tried.
fn atomic_result(pattern: Pattern) -> u64 {
    pattern.word(1)
}

impl RawWorker {
    fn full_size_links(&self, trial: &Trial, active: usize) -> Vec<usize> {
        let firsts = self.peers.iter().map(|peer| peer.first_link);
        firsts.filter(|&link| link < active && trial.point.size as usize > CHECK_BYTES).collect()
    }

    /// Lays out the responder's memory, and lists what must arrive.
    pub(super) fn checklist(&self, trial: &Trial, active: usize) -> Checklist {
        let Some(own) = self.exposed.as_ref().filter(|_| trial.method.verify) else { return Vec::new() };
        let (verb, payload) = (trial.point.verb, own.payloads.span(0, trial.point.size as usize));
        let lay = |pattern: Pattern, words| if verb.fetches() { pattern.fill(words) } else { clear(words) };
        lay(Pattern::common(trial.number), payload);
        for link in 0..active {
            lay(Pattern::for_connection(trial.number, link as u32), own.checks.span(link * CHECK_BYTES, CHECK_BYTES));
        }
        if !verb.is_two_sided() {
            return Vec::new();
        }
        let mut expected = vec![SHORT; active];
        self.full_size_links(trial, active).into_iter().for_each(|link| expected[link] |= FULL);
        expected
    }

    pub(super) fn exchange_checks(&mut self, sample: &mut Sample, pace: &mut Pace) -> Result<()> {
        if self.local.is_some() {
            let links: Vec<usize> = (0..sample.active).collect();
            for chunk in links.chunks(CHECK_WINDOW.min(sample.trial.point.window as usize)) {
                self.send_checks(chunk, SHORT, sample, pace)?;
            }
            for link in self.full_size_links(&sample.trial, sample.active) {
                self.send_checks(&[link], FULL, sample, pace)?;
            }
        }
        pace.quiet();
        while self.receiver.is_some() && !pace.reached(Stage::Halt) {
            if !self.receive_checks(sample)? {
                std::thread::sleep(LINGER / 500);
            }
        }
        Ok(())
    }

    /// Sends one message on each of `links`, waits for them all, and checks what came back.
    fn send_checks(&mut self, links: &[usize], mark: u32, sample: &mut Sample, pace: &mut Pace) -> Result<()> {
        let Some(Buffers { payloads, checks }) = &self.local else { return Ok(()) };
        let (verb, number) = (sample.trial.point.verb, sample.trial.number);
        let (buffers, len) = match mark {
            FULL => (payloads.clone(), sample.trial.point.size as usize),
            _ => (checks.clone(), short_bytes(&sample.trial)),
        };
        let pattern_of = |far_link| match mark {
            SHORT if verb != Verb::Send => Pattern::for_connection(number, far_link),
            _ => Pattern::common(number),
        };
        let mut requests = Requests::new(&buffers, links.len());
        for (index, &link) in links.iter().enumerate() {
            let (end, offset) = (self.ends[link], index * CHECK_BYTES);
            let (pattern, far) = (pattern_of(end.link), &self.peers[end.peer as usize].details);
            if verb.fetches() {
                clear(buffers.span(offset, len))
            } else {
                pattern.fill(buffers.span(offset, len))
            }
            let before = pattern.word(0).to_le();
            let operation = match verb {
                Verb::Read => Operation::Read,
                Verb::Write => Operation::Write,
                Verb::WriteImm => Operation::WriteImmediate(mark | end.link),
                Verb::Send => Operation::SendImmediate(mark | end.link),
                Verb::FetchAdd => Operation::FetchAdd(atomic_result(pattern).wrapping_sub(before)),
                Verb::CompareSwap => Operation::CompareSwap { compare: before, swap: atomic_result(pattern) },
            };
            requests.set(index, operation, offset, len as u32, sample.trial.inline);
            requests.signal(index, 0);
            match &sample.targets {
                Targets::Implied => {}
                Targets::Datagrams(peers) => requests.address(index..index + 1, peers[end.peer as usize], end.qp),
                Targets::Memory(_) if mark == FULL => {
                    requests.aim_one(index, Remote { address: far.payloads.address, key: far.payloads.keys[0] })
                }
                Targets::Memory(_) => {
                    requests.aim_one(index, far.checks.offset(u64::from(end.link) * CHECK_BYTES as u64))
                }
            }
            self.datagram_qp.first().unwrap_or_else(|| &self.qps[link]).post(&requests, index)?;
        }
        let (mut pending, mut polled) = (links.len(), Completions::new());
        pace.worked(0, 0);
        while pending > 0 {
            let completions = self.completions.poll(&mut polled)?;
            all_succeeded(completions)?;
            pending = pending.saturating_sub(completions.len());
            if self.receive_checks(sample)? || !completions.is_empty() {
                pace.worked(0, 0);
            } else {
                pace.waiting_for("completion of a verification message")?;
            }
        }
        let mut fetched = links.iter().enumerate().filter(|_| verb.fetches() && sample.trial.method.verify);
        fetched.try_for_each(|(index, &link)| {
            pattern_of(self.ends[link].link).check(buffers.span(index * CHECK_BYTES, len), len, verb.word())
        })
    }

    fn receive_checks(&mut self, sample: &mut Sample) -> Result<bool> {
        let (Some(receiver), Some(own)) = (&mut self.receiver, &self.exposed) else { return Ok(false) };
        let (trial, header_bytes) = (&sample.trial, receiver.header_bytes);
        let mut seen = Vec::new();
        let any = receiver.poll(&self.qps, |Arrival { offset, completion, .. }| {
            let Some(immediate) = completion.immediate().filter(|&immediate| immediate != 0) else { return Ok(()) };
            seen.push((immediate, completion.qp_number()));
            let len = if immediate & FULL == 0 { short_bytes(trial) } else { trial.point.size as usize };
            match completion.received_bytes() as usize {
                _ if trial.point.verb != Verb::Send || !trial.method.verify => Ok(()),
                got if got != len + header_bytes => Err(mismatch(format!("a send of {len} B arrived as {got} B"))),
                _ => Pattern::common(trial.number).check(own.payloads.span(offset, len), len, "send"),
            }
        })?;
        for (immediate, qp) in seen {
            let link = (immediate & !(SHORT | FULL)) as usize;
            if self.qps.get(link).is_none_or(|expected| expected.number() != qp) {
                return Err(mismatch(format!("a message for connection {link} arrived on QP {qp}")));
            }
            sample.checklist.get_mut(link).into_iter().for_each(|missing| *missing &= !(immediate & (SHORT | FULL)));
        }
        Ok(any)
    }

    /// Checks the responder's side, giving messages that are still on their way a moment to land.
    pub(super) fn audit_checks(&mut self, sample: &mut Sample) -> Result<()> {
        let start = Instant::now();
        loop {
            while self.receive_checks(sample)? {}
            match self.check_landed(sample) {
                Err(_) if start.elapsed() < LINGER => std::thread::sleep(LINGER / 50),
                verdict => return verdict,
            }
        }
    }

    fn check_landed(&self, sample: &Sample) -> Result<()> {
        let Some(own) = self.exposed.as_ref().filter(|_| sample.trial.method.verify) else { return Ok(()) };
        let (trial, verb) = (&sample.trial, sample.trial.point.verb);
        let missing = sample.checklist.iter().filter(|&&marks| marks != 0).count();
        if missing > 0 {
            return Err(mismatch(format!("a {verb} never arrived on {missing} of {} connections", sample.active)));
        }
        if matches!(verb, Verb::Read | Verb::Send) {
            return Ok(());
        }
        for link in 0..sample.active {
            let pattern = Pattern::for_connection(trial.number, link as u32);
            let slot = own.checks.span(link * CHECK_BYTES, short_bytes(trial));
            if !verb.is_atomic() {
                pattern.check(slot, short_bytes(trial), verb.word())?;
            } else if slot[0].load(Ordering::Acquire) != atomic_result(pattern) {
                return Err(mismatch(format!("a {verb} left a wrong value")));
            }
        }
        let size = if self.full_size_links(trial, sample.active).is_empty() { 0 } else { trial.point.size as usize };
        Pattern::common(trial.number).check(own.payloads.span(0, size), size, verb.word())
    }
}
