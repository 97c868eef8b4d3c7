//! Inputs side by side: what differs besides the NIC, and how each point changed.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::series::{self, CONNECTIONS, Series, shown};
use super::stats::Summary;
use crate::results::dataset::{Dataset, Input, Measured, Metric, ORIGIN, fields};

/// Something that is not the same everywhere, and who has which value.
pub struct Difference {
    pub aspect: &'static str,
    pub values: Vec<(String, Vec<String>)>,
}

/// A name, and JSON pointers into the record of a host or a model, with the unit of each.
const HOST_ASPECTS: [(&str, &[(&str, &str)]); 4] = [
    ("link", &[("/nic/link_gbps", " Gb/s"), ("/nic/link_layer", ""), ("/parameters/link_gbps/value", " Gb/s")]),
    (
        "PCIe",
        &[
            ("/nic/pcie/gt_per_second", " GT/s"),
            ("/nic/pcie/lanes", " lanes"),
            ("/parameters/pcie_generation/value", ".0"),
            ("/parameters/pcie_lanes/value", " lanes"),
        ],
    ),
    ("CPU", &[("/cpu", "")]),
    ("firmware", &[("/nic/firmware", "")]),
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
    fn key(&self, key: &str) -> BTreeSet<String> {
        let record = self.input.and_then(|input| input.record.as_ref()).unwrap_or(&Value::Null);
        let value = |curve: &&Series| match curve.get(key) {
            "auto" if key == "workers" && record["auto_workers"].is_number() => record["auto_workers"].to_string(),
            value => shown(key, value),
        };
        self.curves.iter().map(value).collect()
    }

    /// What the rows say was got, or else what was asked for.
    fn got(&self, column: &str, key: &str) -> BTreeSet<String> {
        match self.input.and_then(|input| input.got.get(column)) {
            Some(values) => values.iter().map(|value| shown("size", value)).collect(),
            None => self.key(key),
        }
    }

    fn hosts(&self, parts: &[(&str, &str)]) -> BTreeSet<String> {
        let part = |host: &Value, (pointer, unit): &(&str, &str)| match host.pointer(pointer)? {
            Value::String(text) => Some(format!("{text}{unit}")),
            other => Some(format!("{}{unit}", other.as_f64()?)),
        };
        let record = self.input.and_then(|input| input.record.as_ref()).unwrap_or(&Value::Null);
        let hosts = record["hosts"].as_array().into_iter().flatten().chain([&record["model"]]);
        hosts.map(|host| parts.iter().filter_map(|own| part(host, own)).collect::<Vec<_>>().join(" ")).collect()
    }
}

pub fn differences(dataset: &Dataset) -> Vec<Difference> {
    let all = series::along(dataset, CONNECTIONS, |point| !point.samples.is_empty());
    let (mut subjects, mut known) = (Vec::<Subject>::new(), HashMap::new());
    for curve in all.iter().filter(|curve| curve.points[0].connections > 0 || curve.get("source") != "published") {
        let (own, input) = (curve.get("series"), curve.get("input"));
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
    let got = [("MTU", "path_mtu", "mtu"), ("pages", "page_bytes", "pages")];
    let got = got.into_iter().filter_map(|(name, column, key)| differ(name, true, &|subject| subject.got(column, key)));
    let hosts =
        HOST_ASPECTS.into_iter().filter_map(|(name, parts)| differ(name, true, &|subject| subject.hosts(parts)));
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
