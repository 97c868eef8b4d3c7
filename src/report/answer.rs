//! What one set-up's samples show, in a sentence or two that need no knowledge of qpcliff.

use super::summary;
use crate::analysis::cliff::Doubling;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::{BySize, Finding};
use crate::analysis::series::{self, CONNECTIONS, Series};
use crate::analysis::stats::Summary;
use crate::apps::dispatch;
use crate::base::units::{bytes, connections, grouped, percent, significant};
use crate::results::dataset::{Dataset, Metric};

/// Such as `With 64 B READs, throughput`.
fn subject(series: &Series, telling: &[&str]) -> String {
    match series.in_words(telling) {
        words if words.is_empty() => "Throughput".into(),
        words => format!("With {words}, throughput"),
    }
}

/// Speaks of the curve that shows the NIC's own fall best, and sums up the others. Gives `None` if there is no curve.
///
/// That is one whose knee is no mere bound, with the shortest bursts and the smallest messages.
pub fn of_curves(findings: &[Finding], families: &[BySize], explanations: &[Explanation]) -> Option<Vec<String>> {
    let curves: Vec<&Finding> = findings.iter().filter(|finding| finding.series.points.len() > 1).collect();
    let number = |curve: &Finding, key| curve.series.get(key).parse::<u64>().ok();
    let main = *curves.iter().min_by_key(|curve| {
        let is_unsure = (curve.cliff.knee.is_none(), curve.attribution.is_hosts(), curve.knee_is_upper_bound());
        (is_unsure, number(curve, "burst"), number(curve, "size"))
    })?;
    let all: Vec<Series> = curves.iter().map(|curve| curve.series.clone()).collect();
    let subject = subject(&main.series, &series::telling(&all, CONNECTIONS));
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
            "It falls off a cliff between {} and {}, where it loses {}, and is {drop} below the peak at {last}.",
            grouped(from.into()),
            connections(to),
            percent(loss)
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
        format!("{bound}{}", summary::count(curve.cliff.knee))
    };
    let [least, most] = [knees.first()?, knees.last()?].map(in_words);
    let falling = match knees.len() {
        _ if curves.len() == 1 => return None,
        1 => format!("It is the only one of {} workloads to fall", curves.len()),
        falling => {
            let after = if least == most { least } else { format!("{least} to {most}") };
            let which = if falling == curves.len() { "All".into() } else { format!("{falling} of the") };
            format!("{which} {} workloads fall, after {after} connections", curves.len())
        }
    };
    let by_size = main_family
        .and_then(BySize::gone_from)
        .map(|size| format!("; the fall is gone from {} messages on", bytes(size)));
    Some(format!("{falling}{}.", by_size.unwrap_or_default()))
}

/// The highest throughput of any point, and the lowest.
pub fn of_points(dataset: &Dataset) -> String {
    let measured =
        dataset.points.iter().filter_map(|point| Some((Summary::of(&point.undisturbed(Metric::Mops))?.mean, point)));
    let mut measured: Vec<_> = measured.map(|(mops, point)| (mops, Series { dataset, points: vec![point] })).collect();
    let telling = series::telling(&measured.iter().map(|(_, series)| series.clone()).collect::<Vec<_>>(), "");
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
            subject(fastest, &telling),
            mops(most),
            slowest.in_words(&telling),
            mops(least)
        ),
    }
}

/// The most that an app served, if all the points are one app's.
pub fn of_app(dataset: &Dataset) -> Option<String> {
    let app = dataset.get(dataset.points.first()?.setting, "app");
    let is_one_app = (0..dataset.settings.len()).all(|setting| dataset.get(setting, "app") == app);
    let title = dispatch::app_named(app).filter(|_| is_one_app && app != "raw")?.title;
    let points: Vec<Series> = dataset.points.iter().map(|point| Series { dataset, points: vec![point] }).collect();
    let mops = |series: &Series| Summary::of(&series.points[0].undisturbed(Metric::Mops)).map_or(0.0, |mops| mops.mean);
    let best = points.iter().max_by(|a, b| mops(a).total_cmp(&mops(b))).filter(|best| mops(best) > 0.0)?;
    let setting = Some(best.describe(&series::telling(&points, ""))).filter(|setting| !setting.is_empty());
    let setting = setting.map(|setting| format!(", with {setting}")).unwrap_or_default();
    Some(format!("{title} completes up to {} million operations a second{setting}.", significant(mops(best), 3)))
}
