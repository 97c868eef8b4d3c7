//! Which controls explain a curve: a point before its knee, one after it, and that one with one thing changed.

use super::Ledger;
use crate::analysis::cliff::Cliff;
use crate::analysis::explanation::Control;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::mean;
use crate::apps::dispatch;
use crate::results::dataset::{Dataset, Metric};
use crate::workload::{Chosen, Keyed, Method, Point, Warning};

/// Where connections show no fall, these keys may.
const OTHER_AXES: [&str; 3] = ["memory", "regions", "window"];
const LONG_BURST: u32 = 64;
const LITTLE_MEMORY: u64 = 64 << 10;

pub struct Study {
    /// The curve's name.
    pub series: String,
    /// Empty where there is nothing to explain.
    pub controls: Vec<(Control, Point)>,
}

impl Study {
    /// One for each curve against connections. If none of those falls, also for each that falls against another key.
    pub fn all(dataset: &Dataset, hosts: usize) -> Vec<Self> {
        let along = |axis| {
            let mut all = series::along(dataset, axis, |point| point.has(Metric::Mops));
            all.retain(|curve| curve.points.len() > 1);
            let suffix = if axis == CONNECTIONS { String::new() } else { format!(", against {axis}") };
            let study = |(curve, name): (&Series, String)| Self {
                series: name + &suffix,
                controls: controls(curve, axis, hosts).unwrap_or_default(),
            };
            all.iter().zip(series::names(&all, axis)).map(study).collect::<Vec<_>>()
        };
        let mut studies = along(CONNECTIONS);
        if studies.iter().all(|study| study.controls.is_empty()) {
            let is_alone = studies.is_empty();
            studies
                .extend(OTHER_AXES.into_iter().flat_map(along).filter(|study| is_alone || !study.controls.is_empty()));
        }
        studies
    }

    /// Enough to tell a change from noise.
    pub fn repeats(method: &Method) -> usize {
        method.repeats.max(3) as usize
    }

    pub fn taken(&self, ledger: &Ledger, control: Control, point: &Point) -> usize {
        ledger.control(control.word(), &self.series, point).len()
    }

    /// The samples that are yet to be taken.
    pub fn missing(&self, ledger: &Ledger, method: &Method) -> usize {
        let lacking = |(control, point): &(Control, Point)| {
            Self::repeats(method).saturating_sub(self.taken(ledger, *control, point))
        };
        self.controls.iter().map(lacking).sum()
    }
}

fn controls(curve: &Series, axis: &str, hosts: usize) -> Option<Vec<(Control, Point)>> {
    let mut levels: Vec<(u64, Point, Vec<f64>)> = Vec::new();
    for measured in &curve.points {
        let pairs = Point::keys().iter().map(|key| (key.name, curve.dataset.value(measured, key.name)));
        let point = Point::from_pairs(&pairs.filter(|(_, value)| !value.is_empty()).collect::<Vec<_>>()).ok()?;
        levels.push((point.get(axis)?.parse().ok()?, point, measured.values(Metric::Mops)));
    }
    levels.sort_by_key(|(x, ..)| *x);
    // Only the order of the values matters to the knee, so their ranks stand for them.
    let cliff = Cliff::of(&levels.iter().zip(1..).map(|((.., mops), rank)| (rank, mops.clone())).collect::<Vec<_>>())?;
    let alone = |at: usize| Point { resident: Chosen::Number(levels[at].1.connections), ..levels[at].1.clone() };
    let Some(knee) = cliff.knee.map(|rank| rank as usize - 1) else {
        // Loss can hold a whole curve down, with no fall to show for it.
        let is_lossy = curve.points.iter().any(|point| point.warnings.contains(&Warning::Lossy));
        return is_lossy.then(|| vec![(Control::Before, alone(0)), (Control::After, alone(levels.len() - 1))]);
    };
    let mops = |at: usize| mean(&levels[at].2);
    let is_clear = |&at: &usize| levels[at].0 * 5 <= levels[knee].0 * 4 && mops(at) >= 0.9 * cliff.peak_mops;
    let before = alone((0..knee).rfind(is_clear).unwrap_or(knee));
    let floor = (knee + 1..levels.len()).map(mops).fold(f64::MAX, f64::min);
    let after = alone((knee + 1..levels.len()).find(|&at| mops(at) <= floor + (cliff.peak_mops - floor) / 4.0)?);

    let least_window = if after.is_raw() { after.batch.max(after.signal_every) } else { 1 };
    let window = if axis == "window" { before.window } else { after.window / 4 }.max(least_window);
    let memory = LITTLE_MEMORY.max(u64::from(after.size.max(64)) * u64::from(after.regions)).min(after.memory);
    let changes = [
        (Control::Idle, Point { connections: before.connections, ..after.clone() }),
        (Control::Bursts, Point { burst: LONG_BURST.max(8 * after.burst), ..after.clone() }),
        (Control::Window, Point { window, ..after.clone() }),
        (Control::Memory, Point { memory, ..after.clone() }),
        (Control::Regions, Point { regions: 1, ..after.clone() }),
        (Control::Peers, Point { peers: Chosen::ALL, ..after.clone() }),
    ];
    let has_more_peers = after.peers.number().is_some_and(|peers| peers as usize + 1 < hosts);
    let is_useful = |(control, point): &(Control, Point)| {
        let is_valid =
            dispatch::validate(point, hosts).is_ok() && Point::from_pairs(&Vec::from_iter(point.pairs())).is_ok();
        is_valid && point.identity() != after.identity() && (*control != Control::Peers || has_more_peers)
    };
    let changes: Vec<_> = changes.into_iter().filter(is_useful).collect();
    Some([(Control::Before, before), (Control::After, after)].into_iter().chain(changes).collect())
}
