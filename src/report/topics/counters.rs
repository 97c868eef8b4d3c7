//! Whether the user's counters bear the fall out.

use super::topic::Topic;
use crate::analysis::capacity::typical;
use crate::analysis::explanation::{Control, Explanation};
use crate::analysis::finding::{self, Finding};
use crate::analysis::series::{CONNECTIONS, Series};
use crate::base::units::{connections, significant};
use crate::report::figure::chart::{Chart, Quantity, THROUGHPUT};
use crate::report::figure::palette::Palette;
use crate::report::figure::scheme::Scheme;
use crate::report::reading::Reading;
use crate::results::dataset::{Measured, Metric};
use crate::results::field::Field;
use crate::workload::{Column, Summing, Topology, counter, pcie};

const GUIDE: [&str; 1] = [
    "A column that ends in _per_op is what one of your counters counted, divided by the requests. With peer_, it is the peers' together.",
];
/// A counter rises if it grows by this share, and by one for every thousand requests.
const RISE: f64 = 0.10;
const LEAST_RISE: f64 = 1e-3;
/// A counter that counts as much in a second at both ends, within this share, only seems to rise as the requests get fewer.
const STEADY: f64 = 0.10;
const MOST_DRAWN: usize = 3;

fn shown(per_op: f64) -> String {
    if per_op < LEAST_RISE { "nearly 0".into() } else { significant(per_op, 3) }
}

/// The cache lines that one end's NIC should read for a request, for a counter that is named after PCIe.
fn expected_reads(series: &Series, column: &Column) -> Option<u64> {
    let (_, is_peers) = counter::of_column(column.name).filter(|(name, _)| name.contains("pcie"))?;
    let size = series.size()? as u32;
    let is_inline =
        series.get(Field::INLINE) == "on" || series.get(Field::INLINE) == "auto" && size <= pcie::AUTO_INLINE_BYTES;
    let (verb, transport) = (series.get(Field::VERB).parse().ok()?, series.get(Field::TRANSPORT).parse().ok()?);
    let [requester, responder] =
        pcie::reads_without_misses(verb, transport, size, is_inline, series.get(Field::BATCH).parse().ok()?);
    Some(match series.get(Field::TOPOLOGY).parse().ok()? {
        Topology::AllToAll => Some(requester + responder).filter(|_| !is_peers)?,
        topology => {
            if (topology == Topology::Outbound) != is_peers {
                requester
            } else {
                responder
            }
        }
    })
}

/// What the deciding control did to a counter that rose.
fn of_control(explanation: Option<&Explanation>, column: &Column) -> Option<String> {
    let deciding = explanation?.deciding()?;
    let count = |control| explanation?.result(control)?.counters.get(column.name).copied();
    let (before, after, own) = (count(Control::Before)?, count(Control::After)?, count(deciding.control)?);
    let control = deciding.control.in_words();
    Some(match after - own >= (after - before) / 2.0 {
        true => format!(
            "With {control}, throughput comes back and it drops to {} again, which bears the cause out.",
            shown(own)
        ),
        false => format!(
            "But with {control}, throughput comes back while it stays at {}, so it does not explain the fall.",
            shown(own)
        ),
    })
}

/// Whether a counter rises past the knee, and the sentences that say so.
fn judge(curve: &Finding, column: &Column, explanation: Option<&Explanation>) -> Option<(bool, String)> {
    let knee = curve.cliff.knee?;
    let mut points = curve.series.at_full_load();
    points.retain(|point| point.mean(column).is_some());
    // The misses begin a little before the knee.
    let before = points
        .iter()
        .rfind(|point| point.connections <= knee / 2)
        .or(points.first().filter(|first| first.connections <= knee))?;
    let after = points.last().filter(|last| last.connections > knee)?;
    let (low, high) = before.mean(column).zip(after.mean(column))?;
    let per_second = |point: &Measured, per_op: f64| Some(per_op * typical(point, Metric::Mops)?);
    let is_steady = (per_second(after, high)? / per_second(before, low)? - 1.0).abs() < STEADY;
    let (name, is_peers) = counter::of_column(column.name)?;
    let subject = format!("{} counter “{name}”", if is_peers { "The peers'" } else { "The" });
    let figures = format!(
        "{} for each request at {}, and {} at {}",
        shown(low),
        connections(before.connections),
        shown(high),
        connections(after.connections)
    );
    let rises = high - low > (RISE * low).max(LEAST_RISE) && !is_steady;
    let mut sentences = vec![match rises {
        true => format!("{subject} rises past the knee: it is {figures}."),
        false if is_steady => {
            format!("{subject} does not follow the fall: it counts as much in a second on both sides of the knee.")
        }
        false => format!("{subject} does not follow the fall: it is {figures}."),
    }];
    sentences.extend(
        expected_reads(&curve.series, column).map(|reads| format!("With no miss, the model of PCIe expects {reads}.")),
    );
    sentences.extend(of_control(explanation, column).filter(|_| rises));
    Some((rises, sentences.join(" ")))
}

pub fn tell(reading: &Reading, palette: &mut Palette) -> Option<Topic> {
    let mut columns = reading.dataset.summed(Summing::Mean);
    columns.retain(|column| counter::of_column(column.name).is_some());
    let main = finding::clearest(reading.findings)?;
    columns.retain(|&column| Quantity::of_column(column).is_in(&main.series));
    columns.sort_by_key(|column| counter::of_column(column.name));
    let explanation = reading.explanations.iter().find(|one| one.series == main.name);
    let mut judged = Vec::from_iter(columns.iter().map(|&column| (column, judge(main, column, explanation))));
    // Of a counter that rises at one end only, that end is the news.
    let rises = |verdict: &Option<(bool, String)>| verdict.as_ref().is_some_and(|(rises, _)| *rises);
    let name = |column: &'static Column| counter::of_column(column.name).map(|(name, _)| name);
    let rising = Vec::from_iter(judged.iter().filter(|(_, verdict)| rises(verdict)).map(|(column, _)| name(column)));
    judged.retain(|(column, verdict)| rises(verdict) || !rising.contains(&name(column)));
    judged.dedup_by(|later, earlier| name(later.0) == name(earlier.0) && !rises(&later.1));
    judged.first()?;

    let drawn = judged.iter().take(MOST_DRAWN).map(|(column, _)| Quantity::of_column(column));
    let quantities = Vec::from_iter([THROUGHPUT].into_iter().chain(drawn));
    let (curves, scheme) = (std::slice::from_ref(&main.series), &Scheme::default());
    let chart = Chart { wording: reading.wording, curves, x: CONNECTIONS, quantities: &quantities, scheme };
    Some(Topic {
        answer: judged.into_iter().filter_map(|(_, verdict)| Some(verdict?.1)).collect(),
        joins_answer: true,
        figures: vec![chart.figure("counters-connections".into(), palette)],
        guide: GUIDE.into(),
        ..Topic::default()
    })
}
