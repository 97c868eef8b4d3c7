//! A raw worker's part in a sample: it requests, receives, or both, and says what counts towards the throughput.

use std::time::Duration;

use super::addresser::{Addresser, DatagramAddresser, MemoryAddresser};
use super::connections::RawConnections;
use super::receiver::Receiver;
use super::requester::{ActiveLink, Requester};
use super::verify::{LINGER, Verification};
use crate::base::Result;
use crate::engine::{Build, WorkerPlace};
use crate::verbs::QueuePair;
use crate::worker::{
    Granted, Offer, Pace, PartTally, Picker, Rng, Sampler, Schedule, Shares, Tally, Traffic, Trial, Window, Work,
    Worker, drive, serve_until_halt,
};
use crate::workload::{Layout, layout};

pub struct RawWorker {
    connections: RawConnections,
    layout: Layout,
    trial: Trial,
    verification: Verification,
}

/// The receiving side under load.
struct Arrivals<'a> {
    receiver: &'a mut Receiver,
    qps: &'a [QueuePair],
    /// For each QP in use, its messages so far, or `None` if they do not count towards the throughput.
    by_qp: Vec<Option<u64>>,
}

impl Arrivals<'_> {
    #[inline]
    fn receive(&mut self) -> Result<Option<Work>> {
        let mut work = Work::default();
        let any = self.receiver.poll(self.qps, |arrival| {
            work.handled += 1;
            // A verification message may come late, and is known by its immediate data.
            if arrival.completion.immediate().unwrap_or(0) == 0
                && let Some(Some(arrived)) = self.by_qp.get_mut(arrival.qp)
            {
                *arrived += 1;
                work.counted += 1;
            }
            Ok(())
        })?;
        Ok(any.then_some(work))
    }
}

/// A worker's requests, and between its polls the messages of its peers.
struct RawTraffic<'a, 'r, A: Addresser> {
    requester: Requester<'a, A>,
    /// `None` in a closed loop.
    schedule: Option<Schedule>,
    counts_completions: bool,
    arrivals: Option<&'a mut Arrivals<'r>>,
}

impl<A: Addresser> Traffic for RawTraffic<'_, '_, A> {
    const AWAITED: &'static str = "completion";

    #[inline(always)]
    fn issue(&mut self, window: &mut Window, pace: &mut Pace) -> Result<()> {
        match &mut self.schedule {
            None => self.requester.fill_window(window, pace),
            Some(schedule) => self.requester.post_due(schedule, window, pace),
        }
    }

    fn is_owed_something(&self, window: &Window) -> bool {
        self.schedule.is_none() || window.in_flight() > 0
    }

    #[inline(always)]
    fn reap(&mut self, window: &mut Window, pace: &mut Pace) -> Result<Option<Work>> {
        let retired = self.requester.reap(window, pace)?;
        let counted = if self.counts_completions { retired } else { 0 };
        Ok(match self.arrivals.as_mut().map_or(Ok(None), |arrivals| arrivals.receive())? {
            Some(received) => Some(Work { counted: counted + received.counted, handled: retired + received.handled }),
            None => (retired > 0).then_some(Work { counted, handled: retired }),
        })
    }

    fn wind_down(&mut self, window: &mut Window) -> Result<bool> {
        self.requester.finish_burst(window)?;
        Ok(window.in_flight() == 0)
    }
}

impl<A: Addresser> RawTraffic<'_, '_, A> {
    /// Issues requests until the drain, and tallies them.
    fn run(mut self, mut window: Window, pace: &mut Pace) -> Result<Tally> {
        drive(&mut self, &mut window, pace)?;
        let parts = self.requester.into_part_counts().into_iter().zip(window.latency_by_part());
        Ok(Tally {
            latency: window.latency(),
            parts: parts.map(|(requests, latency)| PartTally { requests, latency }).collect(),
            time_behind: self.schedule.map(|schedule| schedule.time_behind(pace)).unwrap_or_default(),
            ..Tally::default()
        })
    }
}

impl RawWorker {
    pub fn new(build: &Build, place: WorkerPlace) -> Result<Self> {
        let connections = RawConnections::new(build, place)?;
        Ok(Self { connections, layout: build.layout, trial: Trial::default(), verification: Verification::default() })
    }

    fn run_load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let RawConnections { qps, receiver, local, endpoint, routes, .. } = &mut self.connections;
        let trial = &self.trial;
        let point = &trial.point;
        let active = layout::active(&endpoint.links, point.connections);
        // An unreliable message completes whether or not it arrives, so it is counted where it arrives, if it can be.
        let counts_arrivals = !point.transport.abilities().is_reliable && point.verb.is_two_sided();
        let counts_own_requests = self.layout.counts_requests_of(endpoint.id.rank);
        let in_use = qps.responders.first_links().iter().filter_map(|&link| endpoint.links[..active].get(link));
        let counters =
            in_use.map(|link| (counts_arrivals && self.layout.counts_requests_of(link.peer.rank)).then_some(0));
        let mut arrivals = receiver.as_mut().filter(|_| active > 0).map(|receiver| Arrivals {
            receiver,
            qps: &qps.responders.qps,
            by_qp: counters.collect(),
        });

        let mut tally = Tally::default();
        if let Some(buffers) = local.as_ref().map(|local| &local.payloads).filter(|_| active > 0) {
            let link = |link| ActiveLink::new(qps.sender(link), qps.senders().room_of(qps.sender(link), point.window));
            let links: Vec<ActiveLink> = (0..active).map(link).collect();
            let mut seeds = trial.rng(endpoint.id);
            let mut rng = || Rng::new(seeds.below(u64::MAX));
            let picker = Picker::new(point.order, active, rng());
            let window = Window::new(point.window, trial.narrowed_window, Sampler::new(trial, endpoint.id));
            let schedule = trial.offered_per_worker.map(|offered| Schedule::new(point.arrivals, offered, rng(), pace));
            let counts_completions = counts_own_requests && !counts_arrivals;
            let arrivals = arrivals.as_mut();
            let of_requests = if point.transport.abilities().sends_datagrams {
                let addresser = DatagramAddresser { burst: point.burst as usize, routes };
                let requester = Requester::new(trial, &links, &qps.completions, buffers, picker, addresser, rng());
                RawTraffic { requester, schedule, counts_completions, arrivals }.run(window, pace)?
            } else {
                let addresser = MemoryAddresser::new(point, routes, rng());
                let requester = Requester::new(trial, &links, &qps.completions, buffers, picker, addresser, rng());
                RawTraffic { requester, schedule, counts_completions, arrivals }.run(window, pace)?
            };
            if counts_own_requests {
                tally = of_requests;
                match counts_arrivals {
                    true => tally.sent = links.iter().map(ActiveLink::issued).sum(),
                    false => tally.shares = Shares::of(links.iter().map(ActiveLink::issued)),
                }
            }
        }
        if let Some(arrivals) = &mut arrivals {
            serve_until_halt(pace, if counts_arrivals { LINGER } else { Duration::ZERO }, |_| arrivals.receive())?;
            if counts_arrivals {
                tally.arrived = arrivals.by_qp.iter().flatten().sum();
                tally.shares = Shares::of(arrivals.by_qp.iter().flatten().copied());
            }
        }
        Ok(tally)
    }

    fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        self.connections.endpoint.explain(outcome, &self.connections.routes.peers)
    }
}

impl Worker for RawWorker {
    fn offers(&self) -> Vec<Offer> {
        self.connections.offers()
    }

    fn connect(&mut self, offers: Vec<Offer>) -> Result<Granted> {
        self.connections.connect(&offers)?;
        Ok(self.connections.endpoint.granted())
    }

    fn prepare(&mut self, trial: &Trial) -> Result<()> {
        self.verification = Verification::prepare(trial, &self.connections);
        self.trial = trial.clone();
        Ok(())
    }

    fn verify(&mut self, pace: &mut Pace) -> Result<()> {
        let outcome = self.verification.exchange(&mut self.connections, pace);
        self.explain(outcome)
    }

    fn audit(&mut self) -> Result<()> {
        let outcome = self.verification.audit(&mut self.connections);
        self.explain(outcome)
    }

    fn load(&mut self, pace: &mut Pace) -> Result<Tally> {
        let outcome = self.run_load(pace);
        self.explain(outcome)
    }
}
