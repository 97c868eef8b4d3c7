//! Inputs side by side: what differs besides the NIC, and how each point changed.

use std::collections::{BTreeSet, HashMap};

use super::likeness::{Likeness, SITE_KEYS};
use super::series::{self, CONNECTIONS, Series, shown};
use super::set_up::SetUps;
use super::stats::Summary;
use crate::results::dataset::{Dataset, Input, Measured, Metric};
use crate::results::field::Field;
use crate::results::record::{HostRecord, ModelRecord, TestbedRecord};
use crate::results::sample::{COLUMN, Source};
use crate::workload::Column;

/// Something that is not the same everywhere, and who has which value.
pub struct Difference {
    pub aspect: &'static str,
    pub values: Vec<(String, Vec<String>)>,
}

/// How hosts may differ: a name, what a host has, and what a model has.
type Aspect = (&'static str, fn(&HostRecord) -> Option<String>, fn(&ModelRecord) -> Option<String>);

const HOST_ASPECTS: [Aspect; 5] = [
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
    ("kernel", |host| host.facts.kernel.clone(), |_| None),
    ("firmware", |host| host.facts.nic.as_ref()?.firmware.clone(), |_| None),
];
/// Keys that are listed even where only some inputs state them.
const MAIN_KEYS: [Field; 8] = [
    Field::SOURCE,
    Field::PATH,
    Field::VERB,
    Field::TRANSPORT,
    Field::TOPOLOGY,
    Field::SIZE,
    Field::WORKERS,
    Field::WINDOW,
];

/// What is compared: a set-up, or a series that has a name of its own.
struct Subject<'a> {
    name: &'a str,
    input: Option<&'a Input>,
    curves: Vec<&'a Series<'a>>,
}

impl Subject<'_> {
    fn testbed(&self) -> Option<&TestbedRecord> {
        Some(&self.input?.record.as_ref()?.first.testbed)
    }

    fn key(&self, key: Field) -> BTreeSet<String> {
        let auto_workers = self.testbed().and_then(|testbed| testbed.auto_workers).filter(|_| key == Field::WORKERS);
        let value = |curve: &&Series| match curve.get(key) {
            "auto" => auto_workers.map_or("auto".into(), |workers| workers.to_string()),
            value => shown(key, value),
        };
        self.curves.iter().map(value).collect()
    }

    /// What the rows say was got, or else what was asked for.
    fn got(&self, column: &Column, key: Field) -> BTreeSet<String> {
        match self.input.and_then(|input| input.distinct.get(column.name)) {
            Some(values) => values.iter().map(|value| shown(Field::SIZE, value)).collect(),
            None => self.key(key),
        }
    }

    fn hosts(&self, (_, of_host, of_model): Aspect) -> BTreeSet<String> {
        let Some(testbed) = self.testbed() else { return BTreeSet::new() };
        testbed.hosts.iter().filter_map(of_host).chain(testbed.model.as_ref().and_then(of_model)).collect()
    }
}

pub fn differences(dataset: &Dataset, set_ups: &SetUps) -> Vec<Difference> {
    let all = series::along(dataset, CONNECTIONS, |point| !point.samples.is_empty());
    let mut subjects = Vec::<Subject>::new();
    let mut known = HashMap::new();
    for curve in all.iter().filter(|curve| curve.points[0].connections > 0 || curve.source() != Some(Source::Published))
    {
        let own = curve.get(Field::SERIES);
        let at = *known.entry((own, set_ups.index(curve))).or_insert(subjects.len());
        if at == subjects.len() {
            let name = if own.is_empty() { set_ups.name(curve) } else { own };
            subjects.push(Subject { name, input: dataset.input_of(curve.points[0].setting), curves: vec![] });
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
    let keys = Field::of_curve()
        .filter(|key| ![Field::SERIES, Field::INPUT, Field::LABEL, Field::NIC, Field::MTU, Field::PAGES].contains(key));
    let keys = keys.filter_map(|key| differ(key.name(), MAIN_KEYS.contains(&key), &|subject| subject.key(key)));
    let got = [("MTU", &COLUMN.path_mtu, Field::MTU), ("pages", &COLUMN.page_bytes, Field::PAGES)];
    let got = got.into_iter().filter_map(|(name, column, key)| differ(name, true, &|subject| subject.got(column, key)));
    let hosts = HOST_ASPECTS.into_iter().filter_map(|aspect| differ(aspect.0, true, &|subject| subject.hosts(aspect)));
    keys.chain(got).chain(hosts).collect()
}

/// A curve of the first input, and the one that a later input has for the same workload.
pub struct CurvePair<'a> {
    pub later_input: &'a str,
    pub old: Series<'a>,
    pub new: Option<Series<'a>>,
}

/// The input that a curve is compared as, and within a suite its member.
fn place_of<'a>(curve: &Series<'a>) -> (&'a str, &'a str) {
    let membership = curve.dataset.input_of(curve.points[0].setting).and_then(|input| input.membership.as_ref());
    membership.map_or((curve.get(Field::INPUT), ""), |own| (&own.suite, &own.member))
}

impl<'a> CurvePair<'a> {
    /// For each later input, every curve of the first. A suite is one input, and its members meet their namesakes.
    /// Published figures are nobody's repeat.
    pub fn all(dataset: &'a Dataset) -> Vec<Self> {
        let curves =
            series::along(dataset, CONNECTIONS, |point| dataset.source(point.setting) != Some(Source::Published));
        let mut inputs = curves.chunk_by(|a, b| place_of(a).0 == place_of(b).0);
        let first = inputs.next().unwrap_or_default();
        let likeness = Likeness::of(dataset);
        let kind = |curve: &Series<'a>| (place_of(curve).1, likeness.workload(curve));

        // Where the first input has several curves of one kind, as with several labels, each is owed a curve of its own.
        let mut siblings = HashMap::<_, Vec<&Series>>::new();
        first.iter().for_each(|curve| siblings.entry(kind(curve)).or_default().push(curve));
        let parting_fields = |curves: Vec<&Series>| {
            let varies = |&field: &Field| curves.iter().any(|curve| curve.get(field) != curves[0].get(field));
            Vec::from_iter(Field::ORIGIN.into_iter().chain(SITE_KEYS).filter(varies))
        };
        let parting: HashMap<_, _> =
            siblings.into_iter().map(|(kind, curves)| (kind, parting_fields(curves))).collect();
        let identity = |curve: &Series<'a>| {
            let kind = kind(curve);
            (Vec::from_iter(parting.get(&kind).into_iter().flatten().map(|&field| curve.get(field))), kind)
        };

        let mut pairs = Vec::new();
        for later in inputs {
            let mut candidates = HashMap::<_, Vec<&Series>>::new();
            later.iter().for_each(|curve| candidates.entry(identity(curve)).or_default().push(curve));
            pairs.extend(first.iter().map(|old| {
                let differences =
                    |new: &&Series| Field::of_curve().filter(|&field| new.get(field) != old.get(field)).count();
                let new = candidates.get(&identity(old)).and_then(|like| like.iter().copied().min_by_key(differences));
                Self { later_input: place_of(&later[0]).0, old: old.clone(), new: new.cloned() }
            }));
        }
        pairs
    }

    pub fn first_input(&self) -> &'a str {
        place_of(&self.old).0
    }

    /// The later input's point at a count.
    pub fn new_point(&self, connections: u32) -> Option<&'a Measured> {
        self.new.as_ref()?.at(connections)
    }
}

/// One point as the first input and a later one measured it.
pub struct Change<'a> {
    /// The later point, as a series of its own.
    pub point: Series<'a>,
    earlier: &'a Measured,
}

impl<'a> Change<'a> {
    /// Those for which both sides have a throughput or a p99.
    pub fn all(pairs: &[CurvePair<'a>]) -> Vec<Self> {
        let mut changes = Vec::new();
        for pair in pairs {
            for &earlier in &pair.old.points {
                let later = pair.new_point(earlier.connections);
                changes.extend(
                    later.map(|later| Self {
                        point: Series { dataset: pair.old.dataset, points: vec![later] },
                        earlier,
                    }),
                );
            }
        }
        changes.retain(|change| change.of(Metric::Mops).or(change.of(Metric::P99)).is_some());
        changes
    }

    /// A figure before and after.
    pub fn of(&self, metric: Metric) -> Option<(Summary, Summary)> {
        let before = Summary::of(&self.earlier.undisturbed(metric)).filter(|before| before.mean > 0.0)?;
        Some((before, Summary::of(&self.point.points[0].undisturbed(metric))?))
    }
}
