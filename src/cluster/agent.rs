//! One host's part of a run: it follows the coordinator's orders, and ends when the run does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::heartbeat::{Heartbeat, Listener, SILENCE};
use super::protocol::*;
use super::registry::{Registry, Ticket, back_off};
use crate::apps::{self, Build, QpKind, Seat, Shared};
use crate::base::{Error, Kind, Result, interrupt};
use crate::host::counters::Reading;
use crate::host::doctor::Survey;
use crate::host::process::DeadMansSwitch;
use crate::host::{Facts, Nic, Root, cpu};
use crate::note;
use crate::worker::pool::{Maker, Pool};
use crate::worker::{Offer, Trial};
use crate::workload::{MAX_CONNECTIONS, MAX_HOSTS, MAX_WORKERS, WorkerId};

/// No sample takes longer, so a longer time in an order is junk.
const LONGEST_ORDER: Duration = Duration::from_secs(86_400);

struct Agent<'a> {
    registry: &'a Registry,
    rank: usize,
    facts: Facts,
    /// `None` also on a host that takes no part in the current build.
    crew: Option<Crew>,
}

/// The workers of one build.
struct Crew {
    pool: Pool,
    peers: BTreeSet<usize>,
    first_core: usize,
    uses_verbs: bool,
    trial: Option<Arc<Trial>>,
    before_load: Option<Reading>,
}

pub fn run(ticket: &Ticket, rank: usize) -> Result<()> {
    let registry = Registry::connect(ticket)?;
    if registry.get::<u64>(COORDINATOR_BEAT)?.is_none() {
        return Err(Error::input(format!("memcached at {} knows no run {}", ticket.address, ticket.run))
            .help("use the line that `qpcliff run --launcher manual` prints, while that run is waiting"));
    }
    if registry.get::<u64>(&beat_key(rank))?.is_some() {
        return Err(
            Error::input(format!("the run already has an agent of rank {rank}")).help("start each printed line once")
        );
    }
    let _heartbeat = Heartbeat::start(ticket, beat_key(rank), vec![COORDINATOR_BEAT.into()], watch_coordinator)?;
    let mut agent = Agent { registry: &registry, rank, facts: Facts::default(), crew: None };
    let outcome = agent.serve();
    if let Err(error) = &outcome {
        let _ = registry.put(&reply_key(rank), &Reply { number: FAREWELL, body: Err(error.clone()) });
        // The coordinator has yet to read it, and deletes it then.
        registry.disown(&reply_key(rank));
    }
    registry.delete_own_keys();
    outcome
}

/// Ends the process when the run is gone, whatever its other threads are waiting for.
fn watch_coordinator() -> Listener {
    let switch = DeadMansSwitch::new();
    let mut failed_since = None;
    Box::new(move |outcome| {
        let error = match outcome {
            Ok(None) => return switch.iter().for_each(|switch| switch.wind(SILENCE + Duration::from_secs(4))),
            Ok(Some(_)) => Error::lost(format!("the coordinator has been silent for {} s", SILENCE.as_secs())),
            Err(error) => error,
        };
        // The main thread gets a moment to end in order, if it has noticed too.
        if failed_since.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(500) {
            note!("error: {error}");
            std::process::exit(1);
        }
    })
}

impl Agent<'_> {
    fn serve(&mut self) -> Result<()> {
        let mut done = 0;
        loop {
            let start = Instant::now();
            let Numbered { number, body } = loop {
                match newer_order(self.registry, done)? {
                    Some(order) => break order,
                    None => back_off(start.elapsed()),
                }
            };
            if let Order::Exit = body {
                return Ok(());
            }
            let body = self.obey(body, number);
            interrupt::check()?;
            self.registry.put(&reply_key(self.rank), &Reply { number, body })?;
            done = number;
        }
    }

    fn obey(&mut self, order: Order, number: u64) -> Result<Report> {
        let (mut report, registry, rank) = (Report::default(), self.registry, self.rank);
        let mut looked = Instant::now();
        let watch = &mut || {
            if looked.elapsed() < Duration::from_millis(200) {
                return Ok(());
            }
            looked = Instant::now();
            newer_order(registry, number)?.map_or(Ok(()), |_| Err(Error::failed("overtaken by a newer order")))
        };
        let absent = || registry.junk(ORDER, format!("it has no place for host {rank}"));
        match (order, &mut self.crew) {
            (Order::Survey, _) => report.survey = Some(Box::new(survey_here())),
            (Order::Describe(wishes), _) => {
                let wish = wishes.into_iter().nth(rank).ok_or_else(absent)?;
                self.facts = Facts::gather(choose_nic(&wish)?, wish.cores)?;
                report.facts = Some(Box::new(self.facts.clone()));
            }
            (Order::TryQps(kinds), _) => {
                let nic = self.facts.nic.as_ref().ok_or_else(absent)?;
                report.complaint = kinds.get(rank).into_iter().flatten().find_map(|kind| try_qp(nic, kind).err());
            }
            (Order::Create(build, placements), _) => {
                self.crew = None;
                if rank < build.layout.hosts() {
                    self.crew = Some(self.create(&build, placements.get(rank).ok_or_else(absent)?)?);
                }
            }
            (Order::Destroy | Order::Exit, _) => self.crew = None,
            (_, None) => {}
            (Order::Connect, Some(crew)) => {
                let keys: Vec<String> = crew.peers.iter().map(|&peer| offers_key(peer, rank)).collect();
                let mut offers = Vec::new();
                for (key, found) in
                    keys.iter().zip(if keys.is_empty() { Vec::new() } else { registry.get_all::<Vec<Offer>>(&keys)? })
                {
                    offers.extend(found.ok_or_else(|| {
                        Error::failed(format!("the key {key} is missing"))
                            .help("start memcached with -M and more memory")
                    })?);
                }
                report.granted = crew.pool.connect(offers, watch)?;
            }
            (Order::Prepare(trial), Some(crew)) => {
                apps::validate(&trial.point, usize::MAX).map_err(|refusal| refusal.error)?;
                crew.pool.prepare(crew.trial.insert(trial.into()), watch)?;
            }
            (Order::Abort, Some(crew)) => crew.pool.abort(),
            (order, Some(crew)) => {
                let trial = crew.trial.as_ref().ok_or_else(|| registry.junk(ORDER, "no sample was prepared"))?;
                let nic = self.facts.nic.as_ref().filter(|_| crew.uses_verbs);
                let reading = || Reading::take(&Root::live(), nic);
                match order {
                    Order::Verify => crew.pool.verify(trial, watch)?,
                    Order::Audit => report.complaint = crew.pool.audit(watch)?,
                    Order::Load => {
                        crew.before_load = Some(reading());
                        crew.pool.load(trial, watch)?;
                    }
                    Order::Time => {
                        report.timing = crew.pool.time(trial, watch)?;
                        report.cpu_mhz = cpu::megahertz(&Root::live(), crew.first_core);
                    }
                    Order::Handicap(duration) => crew.pool.handicap_and_narrow(duration.min(LONGEST_ORDER), watch)?,
                    Order::TimeNarrowed { emptying, duration } => {
                        report.timing =
                            crew.pool.time_narrowed(emptying.min(LONGEST_ORDER), duration.min(LONGEST_ORDER), watch)?;
                    }
                    Order::Drain => crew.pool.drain(watch)?,
                    _ => {
                        report.tally = crew.pool.halt(watch)?;
                        report.evidence =
                            crew.before_load.take().map(|before| reading().since(&before)).unwrap_or_default();
                    }
                }
            }
        }
        Ok(report)
    }

    fn create(&self, build: &Build, placement: &Placement) -> Result<Crew> {
        let layout = build.layout;
        let sizes = [(layout.connections, MAX_CONNECTIONS), (layout.peers, MAX_HOSTS), (layout.workers, MAX_WORKERS)];
        let valid = sizes.iter().all(|&(size, most)| (1..=most).contains(&size.into()))
            && placement.cores.len() == layout.workers as usize
            && placement.cores.iter().all(|core| self.facts.cores.contains(core));
        if !valid {
            return Err(self.registry.junk(ORDER, "its layout is out of bounds"));
        }
        let nic = self.facts.nic.as_ref();
        let port = nic
            .and_then(|nic| Some((nic.clone(), *nic.gids.iter().find(|gid| Some(gid.index) == placement.gid_index)?)));
        let links = layout.links(self.rank as u16);
        let sizes: Vec<u32> = links.iter().map(|links| links.len() as u32).collect();
        let peers = links.iter().flatten().map(|link| usize::from(link.peer.rank)).collect();
        let shared = Shared::default();
        let makers = links.into_iter().zip(0..).map(|(links, index)| {
            let id = WorkerId { rank: self.rank as u16, index };
            let (seat, build) = (
                Seat {
                    id,
                    links,
                    port: port.clone(),
                    pkey_index: placement.pkey_index,
                    address: placement.address,
                    shared: shared.clone(),
                },
                build.clone(),
            );
            Box::new(move || apps::of(&build.envelope).worker(&build, seat)) as Maker
        });
        let makers = makers.zip(placement.cores.iter().copied()).collect();
        let (pool, offers) =
            Pool::start(makers, nic.and_then(|nic| nic.numa_node), &sizes).map_err(|error| match error.kind {
                // The sweep thinks in connections at the NIC under test, of which a peer may hold only a share.
                Kind::Exhausted { made } => error.kind(Kind::Exhausted {
                    made: made.saturating_mul(layout.connections / sizes.iter().sum::<u32>().max(1)),
                }),
                _ => error,
            })?;
        let mut by_host = BTreeMap::<u16, Vec<Offer>>::new();
        offers.into_iter().for_each(|offer| by_host.entry(offer.to.rank).or_default().push(offer));
        by_host.iter().try_for_each(|(&to, offers)| self.registry.put(&offers_key(self.rank, to.into()), offers))?;
        Ok(Crew {
            pool,
            peers,
            first_core: placement.cores[0],
            uses_verbs: build.envelope.uses_verbs(),
            trial: None,
            before_load: None,
        })
    }
}

fn newer_order(registry: &Registry, than: u64) -> Result<Option<Numbered<Order>>> {
    interrupt::check()?;
    let gone = || Error::lost("the run has ended");
    // The number is read on its own, so that polling does not fetch a long order again and again.
    if registry.get::<u64>(ORDER_NUMBER)?.ok_or_else(gone)? <= than {
        return Ok(None);
    }
    let order: Numbered<Order> = registry.get(ORDER)?.ok_or_else(gone)?;
    Ok(Some(order).filter(|order| order.number > than))
}

/// This host, with all its ports.
pub fn survey_here() -> Survey {
    #[cfg(feature = "verbs")]
    return Survey::of_this_host(Some(crate::verbs::ports()));
    #[cfg(not(feature = "verbs"))]
    Survey::of_this_host(None)
}

#[cfg(feature = "verbs")]
fn choose_nic(wish: &Wish) -> Result<Option<Nic>> {
    if !wish.needs_nic {
        return Ok(None);
    }
    let mut nic = crate::host::nic::choose(crate::verbs::ports(), wish.device.as_deref(), wish.port)?;
    nic.limits = crate::verbs::learn_limits(&nic)?;
    Ok(Some(nic))
}

#[cfg(not(feature = "verbs"))]
fn choose_nic(wish: &Wish) -> Result<Option<Nic>> {
    if wish.needs_nic { Err(apps::no_verbs()) } else { Ok(None) }
}

#[cfg(feature = "verbs")]
fn try_qp(nic: &Nic, kind: &QpKind) -> Result<()> {
    crate::verbs::try_qp(nic, kind.tuning, kind.service, kind.shape)
}

#[cfg(not(feature = "verbs"))]
fn try_qp(_nic: &Nic, _kind: &QpKind) -> Result<()> {
    Err(apps::no_verbs())
}
