//! Which set-up holds the most connections, for each workload that several share.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use super::finding::Finding;
use super::likeness::{Likeness, SITE_KEYS, Workload};
use super::set_up::SetUps;
use super::stats::Ranged;
use crate::results::field::Field;
use crate::workload::Warning;
use crate::workload::key::typed;

/// Peaks that differ by less than this share are the same for any purpose.
const SAME_PEAK: f64 = 0.02;

pub struct Entry<'a> {
    pub label: String,
    pub finding: &'a Finding<'a>,
}

pub struct Ranking<'a> {
    pub workload: Workload,
    /// At least two, the best first.
    pub entries: Vec<Entry<'a>>,
}

/// What sets the best of a ranking apart from the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lead {
    Knee,
    Peak,
}

impl Entry<'_> {
    /// The NIC's knee, if the curve shows it.
    pub fn knee(&self) -> Option<Ranged> {
        let cliff = &self.finding.cliff;
        let knee = cliff.knee.filter(|_| !self.finding.attribution.is_hosts())?;
        Some(Ranged { value: knee.into(), interval: cliff.edge().map(|(low, high)| (low.into(), high.into())) })
    }

    /// Its knee, or else the most connections at which it is known to have none.
    pub fn holds(&self) -> Ranged {
        let cliff = &self.finding.cliff;
        let least = f64::from(cliff.knee.unwrap_or(cliff.span.1));
        self.knee().unwrap_or(Ranged { value: least, interval: Some((least, f64::INFINITY)) })
    }

    pub fn peak(&self) -> Ranged {
        Ranged { value: self.finding.cliff.peak_mops, interval: self.finding.cliff.peak_interval }
    }
}

impl<'a> Ranking<'a> {
    /// In the order of the inputs, but with smaller messages first.
    pub fn all(findings: &'a [Finding<'a>], set_ups: &SetUps) -> Vec<Self> {
        let Some(first) = findings.first().filter(|_| set_ups.names.len() > 1) else { return Vec::new() };
        let likeness = Likeness::of(first.series.dataset);
        // Where the load grows with connections, a knee is not the NIC's alone.
        let is_ranked =
            |finding: &&Finding| finding.cliff.peak_mops > 0.0 && !finding.warnings().contains(&Warning::LoadVaries);
        let entry = |finding: &'a Finding<'a>| {
            let label = if finding.series.published().is_some() {
                finding.series.get(Field::NIC)
            } else {
                set_ups.name(&finding.series)
            };
            (likeness.workload(&finding.series), Entry { label: label.into(), finding })
        };
        let groups =
            grouped(findings.iter().filter(is_ranked).map(entry)).into_iter().flat_map(Self::parted_by_site_keys);
        let mut rankings: Vec<Self> =
            groups.filter(|group| group.entries.len() > 1 && group.has_distinct_labels()).collect();
        rankings.iter_mut().for_each(Self::sort);
        rankings.sort_by_key(Self::size);
        rankings
    }

    fn has_distinct_labels(&self) -> bool {
        self.entries.iter().map(|entry| &entry.label).collect::<BTreeSet<_>>().len() == self.entries.len()
    }

    /// Where one set-up has swept such a key, it is part of the workload after all.
    fn parted_by_site_keys(self) -> Vec<Self> {
        if self.has_distinct_labels() {
            return vec![self];
        }
        let with_site_keys = |entry: Entry<'a>| {
            let stated = SITE_KEYS.map(|key| (key, entry.finding.series.get(key).to_string()));
            ([&self.workload[..], &stated].concat(), entry)
        };
        grouped(self.entries.into_iter().map(with_site_keys))
    }

    fn sort(&mut self) {
        let by_peak = |a: &Entry, b: &Entry| b.peak().value.total_cmp(&a.peak().value);
        self.entries.sort_by(|a, b| b.holds().value.total_cmp(&a.holds().value).then_with(|| by_peak(a, b)));
        if self.lead() != Some(Lead::Knee) {
            self.entries.sort_by(by_peak);
        }
    }

    pub fn size(&self) -> Option<u64> {
        self.entries[0].finding.series.size()
    }

    pub fn last(&self) -> &Entry<'a> {
        &self.entries[self.entries.len() - 1]
    }

    /// An entry's connections over the last's. For an entry without a knee this is the least that it can be.
    pub fn knee_ratio(&self, entry: &Entry) -> Option<Ranged> {
        Some(entry.holds().over(self.last().knee()?))
    }

    pub fn peak_ratio(&self, entry: &Entry) -> Ranged {
        entry.peak().over(self.last().peak())
    }

    /// Whether an entry's peak can be told from the last's.
    pub fn has_other_peak(&self, entry: &Entry) -> bool {
        let ratio = self.peak_ratio(entry);
        (ratio.value - 1.0).abs() >= SAME_PEAK && ratio.is_within_noise() != Some(true)
    }

    /// Gives `None` where the best cannot be told from the last.
    pub fn lead(&self) -> Option<Lead> {
        let best = &self.entries[0];
        let holds_more =
            self.knee_ratio(best).is_some_and(|ratio| ratio.value > 1.0 && ratio.is_within_noise() == Some(false));
        if holds_more { Some(Lead::Knee) } else { self.has_other_peak(best).then_some(Lead::Peak) }
    }

    pub fn to_json(&self) -> Value {
        let entry = |entry: &Entry| {
            let Finding { cliff, series, name, .. } = entry.finding;
            let knee_ratio = self.knee_ratio(entry).filter(|_| entry.knee().is_some());
            let peak_ratio = self.peak_ratio(entry);
            let is_last = entry.label == self.last().label;
            json!({
                "label": entry.label, "series": name, "source": series.get(Field::SOURCE),
                "knee": entry.knee().and(cliff.knee), "knee_interval": entry.knee().and(cliff.edge()),
                "holds_at_least": entry.holds().interval.map(|(low, _)| low as u32),
                "peak_mops": cliff.peak_mops,
                "knee_ratio": knee_ratio.map(|ratio| ratio.value),
                "knee_ratio_interval": knee_ratio.and_then(|ratio| ratio.interval).filter(|_| !is_last),
                "peak_ratio": peak_ratio.value, "peak_ratio_interval": peak_ratio.interval.filter(|_| !is_last),
            })
        };
        let workload: Map<_, _> = self.workload.iter().map(|(key, value)| (key.to_string(), typed(value))).collect();
        json!({ "workload": workload, "entries": self.entries.iter().map(entry).collect::<Value>() })
    }
}

fn grouped<'a>(entries: impl Iterator<Item = (Workload, Entry<'a>)>) -> Vec<Ranking<'a>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Ranking> = Vec::new();
    for (workload, entry) in entries {
        let at = *places.entry(workload.clone()).or_insert(groups.len());
        groups.extend((at == groups.len()).then(|| Ranking { workload, entries: Vec::new() }));
        groups[at].entries.push(entry);
    }
    groups
}
