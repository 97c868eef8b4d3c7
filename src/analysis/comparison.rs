//! Inputs side by side: what differs besides the NIC, and how each point changed.

use std::collections::{BTreeSet, HashMap};

use super::series::{self, CONNECTIONS, Series, shown};
use super::stats::Summary;
use crate::results::dataset::{Dataset, Input, Measured, Metric, ORIGIN, fields};
use crate::results::record::{HostRecord, ModelRecord, TestbedRecord};
use crate::results::sample::COLUMN;

/// Something that is not the same everywhere, and who has which value.
pub struct Difference {
    pub aspect: &'static str,
    pub values: Vec<(String, Vec<String>)>,
}

/// How hosts may differ: a name, what a host has, and what a model has.
type Aspect = (&'static str, fn(&HostRecord) -> Option<String>, fn(&ModelRecord) -> Option<String>);

const HOST_ASPECTS: [Aspect; 4] = [
    (
        "link",
        |host| {
            let nic = host.facts.nic.as_ref()?;
            Some(format!(
                "{}{:?}",
                nic.link_gbps.map(|gbps| format!("{gbps} Gb/s ")).unwrap_or_default(),
                nic.link_layer
            ))
        },
        |model| Some(format!("{} Gb/s", model.parameters.get("link_gbps")?.value)),
    ),
    (
        "PCIe",
        |host| host.facts.nic.as_ref()?.pcie.map(|pcie| format!("{} GT/s {} lanes", pcie.gt_per_second, pcie.lanes)),
        |model| {
            let value = |name: &str| Some(model.parameters.get(name)?.value);
            Some(format!("{}.0 {} lanes", value("pcie_generation")?, value("pcie_lanes")?))
        },
    ),
    ("CPU", |host| host.facts.cpu.clone(), |_| None),
    ("firmware", |host| host.facts.nic.as_ref()?.firmware.clone(), |_| None),
];
/// Keys that are listed even where only some inputs state them.
const MAIN_KEYS: [&str; 8] = ["source", "path", "verb", "transport", "topology", "size", "workers", "window"];

/// What is compared: an input, or a series that has a name of its own.
struct Subject<'a> {
    name: &'a str,
    input: Option<&'a Input>,
    curves: Vec<&'a Series<'a>>,
}

impl Subject<'_> {
    fn testbed(&self) -> Option<&TestbedRecord> {
        Some(&self.input?.record.as_ref()?.first.testbed)
    }

    fn key(&self, key: &str) -> BTreeSet<String> {
        let auto_workers = self.testbed().and_then(|testbed| testbed.auto_workers).filter(|_| key == "workers");
        let value = |curve: &&Series| match curve.get(key) {
            "auto" => auto_workers.map_or("auto".into(), |workers| workers.to_string()),
            value => shown(key, value),
        };
        self.curves.iter().map(value).collect()
    }

    /// What the rows say was got, or else what was asked for.
    fn got(&self, column: &str, key: &str) -> BTreeSet<String> {
        match self.input.and_then(|input| input.distinct.get(column)) {
            Some(values) => values.iter().map(|value| shown("size", value)).collect(),
            None => self.key(key),
        }
    }

    fn hosts(&self, (_, of_host, of_model): Aspect) -> BTreeSet<String> {
        let Some(testbed) = self.testbed() else { return BTreeSet::new() };
        testbed.hosts.iter().filter_map(of_host).chain(testbed.model.as_ref().and_then(of_model)).collect()
    }
}

pub fn differences(dataset: &Dataset) -> Vec<Difference> {
    let all = series::along(dataset, CONNECTIONS, |point| !point.samples.is_empty());
    let mut subjects = Vec::<Subject>::new();
    let mut known = HashMap::new();
    for curve in all.iter().filter(|curve| curve.points[0].connections > 0 || curve.get("source") != "published") {
        let own = curve.get("series");
        let input = curve.get("input");
        let at = *known.entry((own, input)).or_insert(subjects.len());
        if at == subjects.len() {
            let name = if own.is_empty() { input } else { own };
            subjects.push(Subject {
                name,
                input: dataset.inputs.iter().find(|known| known.name == input),
                curves: vec![],
            });
        }
        subjects[at].curves.push(curve);
    }
    let differ = |aspect: &'static str, is_main: bool, read: &dyn Fn(&Subject) -> BTreeSet<String>| {
        let mut values: Vec<(String, Vec<String>)> = Vec::new();
        let mut places = HashMap::new();
        for subject in &subjects {
            let mut own: Vec<String> = read(subject).into_iter().filter(|value| !value.is_empty()).collect();
            own.sort_by_key(|value| crate::base::units::parse_amount(value).ok());
            let value = if own.is_empty() { "not known".into() } else { own.join(", ") };
            if is_main || !own.is_empty() {
                let at = *places.entry(value.clone()).or_insert(values.len());
                values.extend((at == values.len()).then(|| (value, Vec::new())));
                values[at].1.push(subject.name.into());
            }
        }
        (values.len() > 1).then_some(Difference { aspect, values })
    };
    let keys = fields().filter(|key| !["series", "input", "label", "nic", "mtu", "pages"].contains(key));
    let keys = keys.filter_map(|key| differ(key, MAIN_KEYS.contains(&key), &|subject| subject.key(key)));
    let got = [("MTU", COLUMN.path_mtu.name, "mtu"), ("pages", COLUMN.page_bytes.name, "pages")];
    let got = got.into_iter().filter_map(|(name, column, key)| differ(name, true, &|subject| subject.got(column, key)));
    let hosts = HOST_ASPECTS.into_iter().filter_map(|aspect| differ(aspect.0, true, &|subject| subject.hosts(aspect)));
    keys.chain(got).chain(hosts).collect()
}

/// One point as the first input and a later one measured it.
pub struct Change<'a> {
    /// The later point, as a series of its own.
    pub point: Series<'a>,
    pub before: Summary,
    pub after: Summary,
}

impl Change<'_> {
    pub fn share(&self) -> f64 {
        self.after.mean / self.before.mean - 1.0
    }

    /// `None` where a side has no repeats.
    pub fn exceeds_noise(&self) -> Option<bool> {
        self.before.differs_from(&self.after)
    }
}

/// The points that later inputs share with the first. Published figures are nobody's repeat.
pub fn changes(dataset: &Dataset) -> Vec<Change<'_>> {
    let get = |point: &Measured, field| dataset.get(point.setting, field);
    let measured = |point: &&Measured| get(point, "source") != "published";
    // `queues` changes how the host drives the NIC and not the workload, and older runs lack tuned ones.
    let queues = dataset.position("queues");
    let workload = |point: &Measured| {
        let words = dataset.settings[point.setting].iter().copied().enumerate();
        let of_workload = words.filter(|&(at, _)| (at == 0 || at >= ORIGIN.len()) && Some(at) != queues);
        (of_workload.map(|(_, word)| word).collect::<Vec<_>>(), point.connections)
    };
    let Some(first) = dataset.points.iter().find(measured).map(|point| get(point, "input")) else { return Vec::new() };
    let (earlier, later): (Vec<&Measured>, Vec<&Measured>) =
        dataset.points.iter().filter(measured).partition(|point| get(point, "input") == first);
    let mut baseline = HashMap::<_, Vec<&Measured>>::new();
    earlier.into_iter().for_each(|point| baseline.entry(workload(point)).or_default().push(point));
    let mops = |point: &Measured| Summary::of(&point.values(Metric::Mops));
    let change = |point| {
        let before = match baseline.get(&workload(point))?.as_slice() {
            [only] => only,
            several => {
                let namesakes = several.iter().filter(|other| get(other, "label") == get(point, "label"));
                namesakes.min_by_key(|other| get(other, "queues") != get(point, "queues"))?
            }
        };
        let before = mops(before).filter(|before| before.mean > 0.0)?;
        Some(Change { before, after: mops(point)?, point: Series { dataset, points: vec![point] } })
    };
    later.into_iter().filter_map(change).collect()
}
