//! A report's content in the order in which it is told: the answer, its evidence, the doubts, and the details.

use super::doubts::{self, Remark};
use super::figure::Figure;
use super::palette::Palette;
use super::purpose::Purpose;
use super::scheme::Wording;
use super::section::Section;
use super::{answer, changes, counts, designs, explanation, gains, generations, load, ranking, setup_time, summary};
use crate::analysis::comparison::CurvePair;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::{BySize, Finding};
use crate::analysis::gain::MeasuredGain;
use crate::analysis::ranking::Ranking;
use crate::analysis::regression::{Regression, Tolerance, Worse};
use crate::base::note;
use crate::base::text::one_line;
use crate::results::dataset::{Dataset, Input};
use crate::results::journal;

/// The most series that the terminal and the report spell out.
pub const MOST_SHOWN: usize = 200;

const CURVES_GUIDE: [&str; 3] = [
    "Throughput is in Mops, millions of operations a second. A connection is a queue pair (QP) that carries traffic.",
    "The knee is the most connections at which throughput is still within 10% of its peak. The true edge lies in the interval \
     beside it, and the drop is what is lost at the largest count. A knee with ≤ is an upper bound: something other \
     than the NIC set the peak, so the NIC may slow down earlier, unseen.",
    "A cliff loses 30% or more within one doubling of connections, and a slope falls more gently. A NIC does that when its \
     connections no longer fit its cache.",
];
const RANKING_GUIDE: [&str; 2] = [
    "Set-ups are ranked by the connections that they hold, and where those cannot be told apart, by their peak. Only like \
     workloads are ranked against each other.",
    "≥ marks a curve that shows no fall of the NIC's up to that count.",
];
const OPEN_LOOP_GUIDE: [&str; 2] = [
    "In an open loop, requests fall due at the offered load whether or not earlier ones have completed, and latency runs from \
     that moment. A load in percent is a share of what the same connections can serve at most.",
    "`qpcliff cliff --p99 20us` gives the most connections that meet such a target.",
];
const GAINS_GUIDE: [&str; 2] = [
    "A gain is the throughput with a change over that without it, so 1× is no change. It is within the noise if its interval \
     includes 1.",
    "The paper's gains were measured on other NICs and hosts, which the notes in the details name.",
];

pub struct Story {
    pub title: String,
    pub subtitle: String,
    pub answer: Vec<String>,
    pub incomplete: Vec<String>,
    pub measured_on: Vec<String>,
    /// The figures that only some reports have. Where one leads the report, it is the first.
    pub figures: Vec<Figure>,
    pub has_leading_figure: bool,
    /// The first holds the answer's figures, and the others are details.
    pub sections: Vec<Section>,
    /// How many of those the terminal shows.
    brief_sections: usize,
    pub guide: Vec<&'static str>,
    pub doubts: Vec<Remark>,
    pub credits: Vec<Remark>,
}

/// What is known of a dataset before its story is told.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub dataset: &'a Dataset,
    pub findings: &'a [Finding<'a>],
    pub families: &'a [BySize<'a>],
    pub wording: Wording<'a>,
}

impl Story {
    pub fn of(reading: Reading, purpose: Purpose, palette: &mut Palette) -> Self {
        let Reading { dataset, findings, wording, .. } = reading;
        let mut story = Self {
            title: String::new(),
            subtitle: String::new(),
            answer: Vec::new(),
            incomplete: doubts::incomplete(dataset),
            measured_on: doubts::measured_on(dataset, wording.set_ups),
            figures: Vec::new(),
            has_leading_figure: false,
            sections: Vec::new(),
            brief_sections: 0,
            guide: Vec::new(),
            doubts: doubts::of_rows(dataset),
            credits: doubts::credits(dataset, |_| true),
        };
        match (purpose, &dataset.suite) {
            (_, Some(_)) => story.tell_suite(dataset),
            (Purpose::Comparison(tolerance), _) => story.tell_comparison(reading, tolerance, palette),
            (Purpose::Report, _) => story.tell_run(reading, palette),
        }
        if dataset.suite.is_none() {
            story.doubts.splice(..0, doubts::of_curves(if setup_time::is_studied(dataset) { &[] } else { findings }, &story.answer));
            story.sections.push(Section::of_table(summary::knees_by_size(reading.families)));
            story.sections.extend(
                dataset.inputs.iter().any(Input::is_imported).then(|| Section::of_table(summary::points(dataset))),
            );
        }
        story.figures.extend(story.sections.iter_mut().filter_map(|section| section.figure.take()));
        story
    }

    fn lead_with(&mut self, figure: Option<Figure>) {
        self.has_leading_figure |= figure.is_some();
        self.figures.extend(figure);
    }

    fn add_gains(&mut self, gains: &[MeasuredGain]) {
        let Some(mut section) = gains::section(gains) else { return };
        self.answer.extend(gains::answer(gains));
        self.lead_with(section.figure.take());
        self.sections.push(section);
        self.guide.extend(GAINS_GUIDE);
    }

    /// Makes a section's sentences and its figure the report's answer.
    fn answer_with(&mut self, title: &str, mut section: Section, guide: &[&'static str]) {
        self.title = title.into();
        self.answer.append(&mut section.sentences);
        self.lead_with(section.figure.take());
        self.sections.push(section);
        self.guide.extend(guide);
    }

    fn add_ranking(&mut self, reading: Reading, rankings: &[Ranking], palette: &mut Palette) {
        let Some(answer) = ranking::answer(rankings) else { return };
        self.answer.push(answer);
        self.lead_with(ranking::bars(rankings, reading.wording.set_ups, palette));
        self.sections.push(Section::of_table(ranking::table(rankings)));
        self.guide.extend(RANKING_GUIDE);
    }

    fn add_cliffs(&mut self, findings: &[Finding]) {
        // One count shows no cliff, so where series are many, those with one are left to summary.csv.
        let listed: Vec<&Finding> =
            findings.iter().filter(|finding| findings.len() <= MOST_SHOWN || finding.series.points.len() > 1).collect();
        let left_out =
            (listed.len() < findings.len()).then(|| "Series with a single count are only in summary.csv.".into());
        self.sections.push(Section {
            sentences: Vec::from_iter(left_out),
            table: summary::cliffs(&listed),
            figure: None,
        });
        self.guide.extend(CURVES_GUIDE.iter().take(if listed.iter().any(|finding| finding.series.points.len() > 1) {
            3
        } else {
            1
        }));
    }

    fn tell_suite(&mut self, dataset: &Dataset) {
        self.title = "What the RDMA design guidelines gain".into();
        self.subtitle =
            "Each of the guidelines of Kalia, Kaminsky and Andersen (USENIX ATC 2016), measured with and without."
                .into();
        self.add_gains(&MeasuredGain::all(dataset));
        self.brief_sections = 1;
    }

    fn tell_comparison(&mut self, reading: Reading, tolerance: &Tolerance, palette: &mut Palette) {
        let Reading { dataset, findings, wording, .. } = reading;
        self.title = "Which NIC scales best".into();
        let rankings = Ranking::all(findings, wording.set_ups);
        let is_published = |finding: &Finding| finding.series.published().is_some();
        let has_own_ranking = rankings.iter().any(|ranking| !is_published(ranking.entries[0].finding));
        let by_generation = generations::figure(findings, wording, palette);
        let (leading, later) =
            if findings.iter().all(is_published) { (by_generation, None) } else { (None, by_generation) };
        self.answer.extend(generations::story(findings).filter(|_| leading.is_some()));
        self.lead_with(leading);
        if !findings.iter().all(is_published) && !has_own_ranking {
            self.answer.push("These inputs share no workload, so they are not ranked against each other.".into());
            self.answer.extend(answer::of_curves(findings, reading.families, &[]).into_iter().flatten().take(1));
        } else {
            self.add_ranking(reading, &rankings, palette);
        }
        if self.answer.is_empty() {
            self.answer =
                answer::of_curves(findings, reading.families, &[]).unwrap_or_else(|| vec![answer::of_points(dataset)]);
        }
        self.figures.extend(later);

        let pairs = CurvePair::all(dataset);
        let regressions = Regression::all(&pairs, tolerance);
        // The ranking is silent on latency.
        let slowest =
            regressions.iter().filter(|one| one.what == Worse::P99).max_by(|a, b| a.ratio().total_cmp(&b.ratio()));
        let has_winner = rankings.iter().any(|ranking| ranking.lead().is_some());
        self.answer.splice(..0, slowest.filter(|_| !has_winner).map(Regression::sentence));
        // Beside a ranking of the user's own, the cliffs are a detail.
        let differences = changes::differences(dataset, wording.set_ups);
        if has_own_ranking {
            self.sections.push(differences);
            self.brief_sections = self.sections.len();
            self.add_cliffs(findings);
        } else {
            self.add_cliffs(findings);
            self.sections.push(differences);
            self.brief_sections = self.sections.len();
        }
        self.sections.extend(changes::section(&pairs, &regressions));
    }

    fn tell_run(&mut self, reading: Reading, palette: &mut Palette) {
        let Reading { dataset, findings, families, wording } = reading;
        let experiment = match &dataset.inputs[..] {
            [Input { record: Some(record), .. }] => record.experiment.as_ref(),
            _ => None,
        };
        let has_own_name = |name: &&String| dataset.inputs.iter().all(|input| input.name != **name);
        let set_up = wording.set_ups.names.first().filter(|_| wording.set_ups.names.len() == 1).filter(has_own_name);
        let on = set_up.map(|name| format!(" on {name}")).unwrap_or_default();
        let description =
            experiment.map(|experiment| one_line(&experiment.description)).filter(|text| !text.is_empty());
        self.subtitle =
            experiment.map(|experiment| format!("From the experiment “{}”{on}.", experiment.name)).unwrap_or_default();

        let explanations = stored_explanations(dataset, findings);
        let mut counts = counts::section(dataset);
        let headlines = counts.as_mut().map(|counts| std::mem::take(&mut counts.sentences)).unwrap_or_default();
        let of_app = if headlines.is_empty() { Vec::from_iter(answer::of_app(dataset)) } else { headlines };
        self.answer.extend(of_app);
        self.add_gains(&MeasuredGain::all(dataset));
        // Other experiments describe their grid, which --set may have changed.
        self.title = description.filter(|_| !self.answer.is_empty()).unwrap_or("How throughput scales".into());
        if self.answer.is_empty() && dataset.inputs.len() > 1 {
            self.add_ranking(reading, &Ranking::all(findings, wording.set_ups), palette);
        }
        // The cliffs are a detail of a run that asks another question.
        let mut brief_sections = None;
        if self.answer.is_empty() {
            if let Some(section) = setup_time::is_studied(dataset).then(|| setup_time::section(findings)).flatten() {
                self.answer_with("How long connections take to set up", section, &[]);
                brief_sections = Some(self.sections.len());
            } else if let Some(section) = load::open_loop(dataset, findings) {
                self.answer_with("How latency grows with load and connections", section, &OPEN_LOOP_GUIDE);
                brief_sections = findings
                    .iter()
                    .all(|finding| !finding.series.get("rate").is_empty())
                    .then_some(self.sections.len());
            } else if let Some(section) = designs::section(findings, wording, palette) {
                self.answer_with("Which design scales best", section, &designs::GUIDE);
            }
        }
        if self.answer.is_empty() {
            self.answer = answer::of_curves(findings, families, &explanations)
                .unwrap_or_else(|| vec![answer::of_points(dataset)]);
        }
        self.add_cliffs(findings);
        self.sections.extend(explanation::section(&explanations));
        self.sections.extend(counts.into_iter().chain(load::parts(findings)));
        self.brief_sections = brief_sections.unwrap_or(self.sections.len());
    }

    pub fn terminal(&self) -> String {
        let lines = |sentences: &[String]| sentences.iter().flat_map(|sentence| [sentence, "\n"]).collect::<String>();
        let mut blocks = vec![lines(&[&self.answer[..], &self.incomplete, &self.measured_on].concat())];
        blocks.extend(self.sections[..self.brief_sections.min(self.sections.len())].iter().map(Section::terminal));
        blocks.extend([&self.doubts, &self.credits].map(|remarks| doubts::terminal(remarks)));
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }
}

/// Damaged controls must not cost a run its report.
fn stored_explanations(dataset: &Dataset, findings: &[Finding]) -> Vec<Explanation> {
    let runs = dataset.inputs.iter().filter(|input| input.record.is_some()).filter_map(|input| input.file.parent());
    let read = |run| journal::read_controls(run).inspect_err(|error| note!("warning: {}", error.message)).ok();
    runs.filter_map(read).flat_map(|rows| Explanation::all(&rows)).map(|one| one.beside(findings)).collect()
}
