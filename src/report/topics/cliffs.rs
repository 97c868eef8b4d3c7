//! Where throughput falls: the answer in a few sentences that need no knowledge of qpcliff, and each curve's figures.

use super::setup_time;
use super::topic::{Section, Topic};
use crate::analysis::cliff::Doubling;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::{self, BySize, Finding};
use crate::analysis::ranking::Ranking;
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::base::units::{bytes, connections, grouped, percent, significant};
use crate::report::figure::palette::Palette;
use crate::report::reading::{Purpose, Reading};
use crate::report::{cells, doubts, summary};
use crate::results::dataset::{Dataset, Input, Metric};
use crate::results::field::Field;
use crate::results::published;
use crate::results::sample::Source;
use crate::workload::Limit;

/// The most series that a report spells out.
pub const MOST_SHOWN: usize = 200;
const GUIDE: [&str; 6] = [
    "Throughput is in Mops, millions of operations a second. A connection is a queue pair (QP) that carries traffic.",
    "The knee is the most connections at which throughput is still within 10% of its peak. The curve leaves that 10% \
     somewhere in the interval beside it, and the drop is what is lost at the largest count. A knee with ≤ is an upper bound: something other \
     than the NIC set the peak, so the NIC may slow down earlier, unseen.",
    "The column `warnings` lists those that any count of a series has. One that may have made the fall also stands beside the shape.",
    "A cliff loses 30% or more within one doubling of connections, and a slope falls more gently. A NIC does that when its \
     connections no longer fit its cache.",
    "A series is one workload, measured at many counts. `whose` says whether the `nic` or the host's `cpu` causes its fall. \
     The requester is the host that sends the requests, and the responder the one that serves them.",
    "Workers are threads, each with a `window` of requests in flight. A `burst` is the requests that go to one QP in a row, and a \
     `batch` those that are posted with one doorbell. Under `source`, `model` means computed and not measured, and `wire` \
     means between two NICs.",
];

/// Such as `With 64 B READs, throughput`.
fn subject(series: &Series, distinguishing: &[Field]) -> String {
    match series.in_words(distinguishing) {
        words if words.is_empty() => "Throughput".into(),
        words => format!("With {words}, throughput"),
    }
}

/// Speaks of the curve that shows the NIC's own fall best, and sums up the others. Gives `None` if there is no curve.
fn of_curves(findings: &[Finding], families: &[BySize], explanations: &[Explanation]) -> Option<Vec<String>> {
    let mut curves: Vec<&Finding> = findings.iter().filter(|finding| finding.series.points.len() > 1).collect();
    if curves.iter().any(|curve| curve.series.published().is_none()) {
        curves.retain(|curve| curve.series.published().is_none());
    }
    let main = finding::clearest(findings)?;
    let all: Vec<Series> = curves.iter().map(|curve| curve.series.clone()).collect();
    let subject = subject(&main.series, &series::distinguishing(&all, CONNECTIONS));
    let cliff = &main.cliff;
    let peak = significant(cliff.peak_mops, 3);
    let largest = connections(cliff.span.1);
    let mut sentences = Vec::new();
    let Some((knee, Doubling { from, to, loss })) = cliff.knee.zip(cliff.steepest) else {
        sentences.push(match main.inconclusive() {
            true => format!("{subject} reaches {peak} Mops. No fall shows up to {largest}, but that is inconclusive."),
            false => format!("{subject} holds at {peak} Mops up to {largest}, with no cliff."),
        });
        sentences.extend(main.plateau_doubt());
        sentences.extend((curves.len() > 1).then(|| format!("None of the {} workloads falls.", curves.len())));
        return Some(vec![sentences.join(" ")]);
    };
    sentences.push(format!("{subject} stays within 10% of its peak of {peak} Mops up to {}.", connections(knee)));
    let (drop, last) = (percent(cliff.drop), grouped(cliff.span.1.into()));
    sentences.push(match main.is_a_cliff() {
        true => format!(
            "It then falls off a cliff, losing {} between {} and {}, and is {drop} below the peak at {last}.",
            percent(loss),
            grouped(from.into()),
            connections(to)
        ),
        false => format!("It then starts to fall, and is {drop} below the peak at {last}."),
    });
    let explanation = explanations.iter().find(|one| one.series == main.name);
    sentences.extend(match explanation.and_then(Explanation::in_words) {
        _ if main.attribution.is_hosts() => Some("The host's CPU causes that fall, and not the NIC.".into()),
        Some(cause) => Some(format!("Control experiments point to {cause}.")),
        None if main.is_surely_the_nics() => Some("The NIC is the limit there, and not the host.".into()),
        None => (!main.suspects().is_empty()).then(|| "The fall may not be the NIC's.".into()),
    });
    sentences.extend(main.plateau_doubt());
    sentences.extend(main.either_nic().map(String::from));
    let first = sentences.join(" ");
    let family = families.iter().find(|family| family.sizes.iter().any(|(_, finding)| finding.name == main.name));
    Some([first].into_iter().chain(of_others(&curves, family.filter(|_| !main.attribution.is_hosts()))).collect())
}

fn of_others(curves: &[&Finding], main_family: Option<&BySize>) -> Option<String> {
    let mut knees: Vec<&Finding> = curves.iter().copied().filter(|curve| curve.cliff.knee.is_some()).collect();
    knees.sort_by_key(|curve| curve.cliff.knee);
    let in_words = |curve: &&Finding| {
        let bound = if curve.knee_is_upper_bound() { "at most " } else { "" };
        format!("{bound}{}", cells::count(curve.cliff.knee))
    };
    let [least, most] = [knees.first()?, knees.last()?].map(in_words);
    let falling = match knees.len() {
        _ if curves.len() == 1 => return None,
        1 => format!("It is the only one of {} workloads to fall", curves.len()),
        falling => {
            let after = if least == most { least } else { format!("{least} to {most}") };
            let which = match curves.len() {
                2 => "Both".into(),
                all if all == falling => format!("All {all}"),
                all => format!("{falling} of the {all}"),
            };
            format!("{which} workloads fall, after {after} connections")
        }
    };
    let by_size = main_family.and_then(|family| {
        let size = family.gone_from()?;
        let is_hidden =
            family.sizes.iter().any(|(own, curve)| *own == size && curve.attribution.plateau == Some(Limit::Link));
        Some(format!(
            "; the fall is gone from {} messages on{}",
            bytes(size),
            if is_hidden { ", where a full link hides it" } else { "" }
        ))
    });
    Some(format!("{falling}{}.", by_size.unwrap_or_default()))
}

/// The highest throughput of any point, and the lowest.
pub fn of_points(dataset: &Dataset) -> String {
    let measured =
        dataset.points.iter().filter_map(|point| Some((Summary::of(&point.undisturbed(Metric::Mops))?.mean, point)));
    let mut measured: Vec<_> = measured.map(|(mops, point)| (mops, Series { dataset, points: vec![point] })).collect();
    let distinguishing = series::distinguishing(
        &measured.iter().map(|(_, series)| series.clone()).collect::<Vec<_>>(),
        Field::default(),
    );
    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mops = |mops: &f64| significant(*mops, 3);
    match &measured[..] {
        [] if dataset.points.iter().all(|point| point.samples.is_empty()) => {
            "No sample succeeded, so there is no cliff to find.".into()
        }
        [] => "No row has both a connection count and a rate, so there is no cliff to find.".into(),
        [(only, series)] => format!("{} is {} Mops.", subject(series, &[CONNECTIONS]), mops(only)),
        [(least, slowest), .., (most, fastest)] => format!(
            "{} is highest, at {} Mops. It is lowest with {}, at {}.",
            subject(fastest, &distinguishing),
            mops(most),
            slowest.in_words(&distinguishing),
            mops(least)
        ),
    }
}

fn advice(earliest: &Finding, explanations: &[Explanation]) -> Option<String> {
    let is_modelled = earliest.series.source() == Some(Source::Model);
    let keep = if is_modelled {
        "Measure a real NIC before you act on this. If it behaves like the model, keep"
    } else {
        "Keep"
    };
    let next = if explanations.is_empty() {
        " To learn the cause and a remedy, run `qpcliff explain` on this run's folder."
    } else {
        ""
    };
    Some(format!("{keep} to {} in use or fewer, which is the lowest knee.{next}", connections(earliest.cliff.knee?)))
}

pub fn tell(reading: &Reading, _palette: &mut Palette) -> Option<Topic> {
    let Reading { dataset, findings, families, explanations, .. } = *reading;
    let is_curve = |finding: &Finding| finding.series.points.len() > 1;
    // One count shows no cliff, so where series are many, those with one are left to summary.csv.
    let listed: Vec<&Finding> =
        findings.iter().filter(|finding| findings.len() <= MOST_SHOWN || is_curve(finding)).collect();
    let left_out =
        (listed.len() < findings.len()).then(|| "Series with a single count are only in summary.csv.".into());
    let cliffs = Section { sentences: Vec::from_iter(left_out), table: summary::cliffs(&listed) };
    let points = dataset.inputs.iter().any(Input::is_imported).then(|| summary::points(dataset).into());
    let mut answer = of_curves(findings, families, explanations).unwrap_or_else(|| vec![of_points(dataset)]);
    let own_inputs = dataset.inputs.iter().filter(|input| input.name != published::NAME);
    let is_comparing = matches!(reading.purpose, Purpose::Comparison(_)) && own_inputs.clone().count() > 1;
    if is_comparing && Ranking::all(findings, reading.wording.set_ups, None).is_empty() {
        let names = Vec::from_iter(own_inputs.map(|input| input.name.as_str())).join(", ");
        answer
            .insert(0, format!("These inputs share no workload, so they are not ranked against each other: {names}."));
    }
    let earliest = findings
        .iter()
        .filter(|curve| curve.is_surely_the_nics() && !is_comparing)
        .min_by_key(|curve| curve.cliff.knee);
    let advice = earliest.and_then(|curve| advice(curve, explanations));
    Some(Topic {
        advice: Vec::from_iter(advice),
        title: "How throughput scales".into(),
        answer,
        sections: [cliffs, summary::knees_by_size(families).into()].into_iter().chain(points).collect(),
        guide: GUIDE[..if findings.iter().any(is_curve) { GUIDE.len() } else { 1 }].into(),
        doubts: if setup_time::is_studied(dataset) { Vec::new() } else { doubts::of_curves(findings) },
        ..Topic::default()
    })
}
