//! Carries out a plan: saturation probes first, then each stage's passes and bisections.

use std::collections::HashSet;
use std::time::Duration;

use super::controls::Study;
use super::plan::Stage;
use super::progress::Progress;
use super::{Ledger, Measure, Plan, Residency};
use crate::analysis::cliff::Cliff;
use crate::apps;
use crate::base::units::{grouped, significant};
use crate::base::{Error, Kind, Result, interrupt};
use crate::results::folder::{self, CONTROL, EXPLAINS};
use crate::results::row::Row;
use crate::workload::point::MAX_WINDOW;
use crate::workload::{Chosen, Method, Point, Warning, warning};

/// A change of more than this share is a real one: a rise with a doubled window, or a drift of the peak.
const NOTABLE: f64 = 0.10;
const PROBE: &str = "saturation";

pub struct Sweep<'a> {
    measurer: &'a mut dyn Measure,
    ledger: &'a mut Ledger,
    method: &'a Method,
    progress: Progress,
    unsaturated: HashSet<String>,
    /// The most connections that the current stage can make, and the error that showed it.
    ceiling: Option<(u32, Error)>,
    /// Samples that failed in this run.
    pub failures: usize,
}

fn can_double(series: &Point) -> bool {
    let doubled = Point { window: 2 * series.window, ..series.clone() };
    series.has_window() && u64::from(doubled.window) <= MAX_WINDOW && apps::validate(&doubled, usize::MAX).is_ok()
}

impl<'a> Sweep<'a> {
    pub fn new(measurer: &'a mut dyn Measure, ledger: &'a mut Ledger, method: &'a Method) -> Self {
        let progress = Progress::new(if measurer.is_instant() { Duration::ZERO } else { method.sample_time() });
        Self { measurer, ledger, method, progress, unsaturated: HashSet::new(), ceiling: None, failures: 0 }
    }

    pub fn run(&mut self, plan: &Plan) -> Result<()> {
        self.progress.expect(plan.points().map(|point| self.missing(&point).len()).sum());
        for (series, counts) in plan.curves().filter(|(series, _)| can_double(series)) {
            self.probe(series, counts)?;
        }
        for stage in &plan.stages {
            self.ceiling = None;
            self.passes(stage)?;
            for (series, counts) in stage.series.iter().zip(&stage.counts).filter(|_| self.method.refine) {
                self.refine(stage, series, counts)?;
            }
        }
        Ok(())
    }

    /// Measures what a study lacks. Controls that share their connections alternate like the passes of a sweep.
    pub fn study(&mut self, study: &Study) -> Result<()> {
        self.progress.expect(study.missing(self.ledger, self.method));
        let points: Vec<Point> = study.controls.iter().map(|(_, point)| point.clone()).collect();
        for stage in Plan::of(&points).stages {
            self.ceiling = None;
            let mut controls: Vec<_> =
                study.controls.iter().filter(|(_, point)| stage.points().any(|own| own == *point)).collect();
            for repeat in 0..Study::repeats(self.method) {
                for (control, point) in &controls {
                    if study.taken(self.ledger, *control, point) <= repeat {
                        let mut row = self.take(point, |ceiling| stage.residency(point, ceiling))?;
                        row.set(CONTROL, control);
                        row.set(EXPLAINS, &study.series);
                        self.failures += usize::from(!row.is_ok());
                        self.store(point, repeat as u32, row)?;
                    }
                }
                controls.reverse();
            }
        }
        Ok(())
    }

    fn missing(&self, point: &Point) -> Vec<u32> {
        (0..self.method.repeats).filter(|&repeat| !self.ledger.has(point, repeat)).collect()
    }

    /// Doubles the window at a low count, on connections of its own. A rise is measured again before it is believed.
    fn probe(&mut self, series: &Point, counts: &[u32]) -> Result<()> {
        let window = 2 * series.window;
        let doubled = |count| Point { window, resident: Chosen::EXACT, ..series.with_connections(count) };
        let is_full_load = |&count: &u32| {
            !warning::split(self.measurer.origin(&doubled(count)).get("warnings")).contains(&Warning::ReducedLoad)
        };
        let count = counts.iter().copied().find(is_full_load).unwrap_or(counts[counts.len() - 1]);
        let pair = [Point { window: series.window, ..doubled(count) }, doubled(count)];
        let rises = |ledger: &Ledger| {
            let best = |point| ledger.control(PROBE, "", point).iter().copied().reduce(f64::max);
            best(&pair[0]).zip(best(&pair[1])).is_some_and(|(plain, doubled)| doubled > plain * (1.0 + NOTABLE))
        };
        for (round, order) in [[0, 1], [1, 0]].into_iter().enumerate() {
            for point in order.map(|index| &pair[index]) {
                if self.ledger.control(PROBE, "", point).len() <= round {
                    self.progress.expect(1);
                    let mut row =
                        self.take(point, |_| Residency { serves: &pair, connections: count, fresh: false })?;
                    row.set(CONTROL, PROBE);
                    self.store(point, round as u32, row)?;
                }
            }
            if !rises(self.ledger) {
                return Ok(());
            }
        }
        self.unsaturated.insert(series.series_identity());
        Ok(())
    }

    /// Every other pass runs backwards, so that a drift over time cannot pose as a fall over connections.
    fn passes(&mut self, stage: &Stage) -> Result<()> {
        let mut points: Vec<Point> = stage.points().collect();
        for repeat in 0..self.method.repeats {
            for point in &points {
                if !self.ledger.has(point, repeat) {
                    self.sample(stage, point, repeat, None)?;
                }
            }
            points.reverse();
        }
        Ok(())
    }

    /// Bisects between the knee and the next count.
    fn refine(&mut self, stage: &Stage, series: &Point, counts: &[u32]) -> Result<()> {
        /// Enough to reach any `precision`, and an end to a knee that noise keeps moving.
        const MOST_STEPS: usize = 12;
        let largest = counts[counts.len() - 1];
        let bisected = |ledger: &Ledger| -> Vec<u32> {
            let measured = ledger.levels(series).into_iter().map(|(count, _)| count);
            measured.filter(|count| *count < largest && counts.binary_search(count).is_err()).collect()
        };
        for count in bisected(self.ledger) {
            self.complete(stage, &series.with_connections(count), None)?;
        }
        for _ in bisected(self.ledger).len()..MOST_STEPS {
            let Some(cliff) = Cliff::of(&self.ledger.levels(series)) else { break };
            let Some((knee, next)) = cliff.knee.zip(cliff.next).filter(|&(_, next)| next <= largest) else { break };
            if next - knee <= 1 || f64::from(next) <= f64::from(knee) * (1.0 + self.method.precision) {
                break;
            }
            // The peak is measured again beside each step, which shows whether the hosts have drifted since the passes.
            let peak = series.with_connections(cliff.peak_at);
            self.progress.expect(1);
            let again = self.sample(stage, &peak, self.ledger.next_repeat(&peak).max(self.method.repeats), None)?;
            let drifted = again.is_some_and(|mops| (mops / cliff.peak_mops - 1.0).abs() > NOTABLE);
            let middle = ((f64::from(knee) * f64::from(next)).sqrt().round() as u32).clamp(knee + 1, next - 1);
            if !self.complete(stage, &series.with_connections(middle), drifted.then_some(Warning::Unsteady))? {
                break;
            }
        }
        Ok(())
    }

    /// Measures the repeats that a point lacks, and says whether it has them all now.
    fn complete(&mut self, stage: &Stage, point: &Point, warning: Option<Warning>) -> Result<bool> {
        let missing = self.missing(point);
        self.progress.expect(missing.len());
        for repeat in missing {
            self.sample(stage, point, repeat, warning)?;
        }
        Ok(self.missing(point).is_empty())
    }

    fn sample(&mut self, stage: &Stage, point: &Point, repeat: u32, warning: Option<Warning>) -> Result<Option<f64>> {
        let mut row = self.take(point, |ceiling| stage.residency(point, ceiling))?;
        if row.is_ok() {
            row.warn(
                warning
                    .into_iter()
                    .chain(self.unsaturated.contains(&point.series_identity()).then_some(Warning::Unsaturated)),
            );
        }
        self.failures += usize::from(!row.is_ok());
        let mops = row.figure("mops");
        self.store(point, repeat, row).map(|()| mops)
    }

    /// Measures once. A failure of the point gives a failed row; only the end of the whole run is an error.
    /// `residency` gives the connections to use when no more than so many can be made.
    fn take<'r>(&mut self, point: &Point, residency: impl Fn(u32) -> Residency<'r>) -> Result<Row> {
        loop {
            interrupt::check()?;
            let mut row = self.measurer.origin(point);
            row.set_point(point);
            row.set("started_at", folder::now());
            let wanted = residency(self.ceiling.as_ref().map_or(u32::MAX, |(most, _)| *most));
            let mut measured = row.clone();
            let error = match &self.ceiling {
                Some((most, error)) if wanted.connections > *most => error.clone().kind(Kind::Failed),
                _ => match self.measurer.measure(point, wanted, &mut measured) {
                    Ok(()) => {
                        measured.set("status", "ok");
                        return Ok(measured);
                    }
                    Err(error) => error,
                },
            };
            match error.kind {
                Kind::Exhausted { made } => {
                    self.progress.say(format_args!(
                        "warning: {} connections do not fit: {error}",
                        grouped(wanted.connections.into())
                    ));
                    self.ceiling = Some((made.min(wanted.connections - 1), error));
                }
                Kind::Lost => {
                    interrupt::check()?;
                    if !self.measurer.recover().inspect_err(|_| self.progress.say(format_args!("error: {error}")))? {
                        return Err(error);
                    }
                    self.progress.say(format_args!("warning: {}; the agents were started again", error.message));
                }
                Kind::Interrupted => return Err(error),
                Kind::Failed | Kind::Input => {
                    self.progress.say(format_args!("error: {}: {error}", point.describe()));
                    row.set("status", "failed");
                    row.set("error", error.message);
                    return Ok(row);
                }
            }
        }
    }

    fn store(&mut self, point: &Point, repeat: u32, mut row: Row) -> Result<()> {
        row.set("repeat", repeat);
        self.ledger.add(&row)?;
        let outcome = row.figure("mops").map_or("failed".into(), |mops| format!("{} Mops", significant(mops, 4)));
        self.progress.done(format!("{}: {outcome} {}", point.describe(), row.get("warnings")).trim_end());
        Ok(())
    }
}
