//! What people read: terminal text, tables, plots and report.html, all made from the samples alone.

mod apps;
pub mod chart;
mod comparison;
mod draw;
mod explanation;
mod export;
pub mod figure;
mod html;
mod plots;
mod prose;
mod section;
mod summary;
mod table;

use std::path::{Path, PathBuf};

use self::chart::Quantity;
use self::export::Exporter;
use self::figure::{Figure, Style};
pub use self::plots::Purpose;
use self::prose::Prose;
use self::section::Section;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::{self, BySize, Finding};
use crate::base::text::{self, WRITE_HELP};
use crate::base::{Context, Error, Kind, Result};
use crate::results::dataset::Dataset;
use crate::results::{journal, published};

/// Writes a run folder's derived files, and returns the text that ends the run.
pub fn publish(folder: &Path, plots: bool) -> Result<String> {
    let dataset = Dataset::load(&folder.to_string_lossy())?;
    write(&dataset, folder, plots.then(Style::default).as_ref(), Purpose::Report)
}

/// The table of cliffs, a sentence on each, and the warnings.
pub fn describe(dataset: &Dataset, findings: &[Finding]) -> String {
    let prose = Prose::of(dataset, findings, &BySize::families(findings), usize::MAX);
    terminal(findings, &prose, &[], usize::MAX)
}

/// Writes summary.csv into `out`, and with a style the plots, the tables and report.html.
pub fn write(dataset: &Dataset, out: &Path, style: Option<&Style>, purpose: Purpose) -> Result<String> {
    /// The most series that the terminal and the report spell out.
    const MOST_SHOWN: usize = 200;
    let folder = Folder::create(out, dataset)?;
    folder.write("summary.csv", summary::csv(dataset))?;
    let findings = finding::findings(dataset);
    let families = BySize::families(&findings);
    let prose = Prose::of(dataset, &findings, &families, MOST_SHOWN);
    let mut sections = match purpose {
        Purpose::Report => explanation::section(&stored_explanations(dataset, &findings))
            .into_iter()
            .chain(apps::sections(dataset))
            .collect(),
        Purpose::Comparison => comparison::sections(dataset),
    };
    let text = terminal(&findings, &prose, &sections, MOST_SHOWN);
    let Some(style) = style else { return Ok(text) };

    let (mut figures, left_out) = plots::choose(dataset, &findings, &families, purpose);
    let record = Dataset::load(published::NAME)?;
    let beside =
        plots::beside_published(&findings, &record).filter(|_| purpose == Purpose::Report && prose.credits.is_empty());
    let prose =
        prose.crediting(&record, |name| beside.iter().flat_map(|figure| &figure.lines).any(|line| line.name == name));
    let added = sections.iter_mut().filter_map(|section| section.figure.take()).chain(beside);
    figures.splice(figures.len().min(1)..figures.len().min(1), added);
    let exporter = Exporter::new();
    let draw = |figure| folder.write_figure(figure, style, &exporter);
    let drawn = figures.iter().map(draw).collect::<Result<Vec<_>>>()?;
    // One count shows no cliff, so where series are many, those with one are left to summary.csv.
    let is_listed = |finding: &&Finding| findings.len() <= MOST_SHOWN || finding.series.points.len() > 1;
    let mut tables = vec![summary::cliffs(findings.iter().filter(is_listed)), summary::knees_by_size(&families)];
    tables.extend(sections.iter().map(|section| section.table.clone()));
    tables.extend(dataset.inputs.iter().any(|input| input.is_imported()).then(|| summary::points(dataset)));
    tables.retain(|table| !table.rows.is_empty());
    for table in &mut tables {
        folder.write(&format!("{}.md", table.stem), table.markdown())?;
        folder.write(&format!("{}.csv", table.stem), table.csv())?;
        table.shorten(MOST_SHOWN);
    }
    let added_sentences: Vec<&str> =
        sections.iter().flat_map(|section| &section.sentences).map(String::as_str).collect();
    let page = html::Page { dataset, more: &added_sentences, prose: &prose, plots: &drawn, left_out, tables: &tables };
    let report = folder.write("report.html", page.render())?;
    let more = if left_out > 0 {
        format!("plots left out: {left_out}; summary.csv holds every point\n")
    } else {
        String::new()
    };
    Ok(format!("{text}\n{more}report: {}\n", report.display()))
}

/// The evidence and the verdicts, for a terminal.
pub fn describe_causes(explanations: &[Explanation]) -> String {
    explanation::section(explanations).map(|section| section.terminal()).unwrap_or_default()
}

/// Damaged controls must not cost a run its report.
fn stored_explanations(dataset: &Dataset, findings: &[Finding]) -> Vec<Explanation> {
    let runs = dataset.inputs.iter().filter(|input| input.record.is_some()).filter_map(|input| input.file.parent());
    let read =
        |run| journal::read_controls(run).inspect_err(|error| crate::base::note!("warning: {}", error.message)).ok();
    runs.filter_map(read).flat_map(|rows| Explanation::all(&rows)).map(|one| one.beside(findings)).collect()
}

/// Writes one figure, and returns the text that names its files.
pub fn write_figure(dataset: &Dataset, out: &Path, style: &Style, x: &'static str, y: Quantity) -> Result<String> {
    let figure = plots::exact(dataset, x, y)?;
    if style.labels.len() > figure.lines.len() {
        return Err(Error::input(format!("there are {} labels for {} lines", style.labels.len(), figure.lines.len()))
            .help("give --label at most once for each line"));
    }
    Folder::create(out, dataset)?.write_figure(&figure, style, &Exporter::new())?;
    Ok(format!("figure: {}.svg, .png, .pdf and .csv\n", out.join(&figure.stem).display()))
}

fn terminal(findings: &[Finding], prose: &Prose, sections: &[Section], most: usize) -> String {
    let shown = &findings[..findings.len().min(most)];
    let mut blocks = Vec::new();
    if !shown.is_empty() {
        blocks.push(summary::overview(shown).terminal());
    }
    let answers = prose.answers.iter().map(|(subject, sentence)| format!("{subject}: {sentence}\n"));
    blocks.push(answers.chain(prose.remarks.iter().map(|remark| format!("{remark}\n"))).collect());
    blocks.extend(sections.iter().map(Section::terminal));
    for lines in [&prose.warnings, &prose.credits] {
        blocks.push(lines.iter().map(|(subject, text)| format!("{subject}: {text}\n")).collect());
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// Where derived files go. None of them may replace an input.
struct Folder<'a> {
    path: &'a Path,
    inputs: Vec<PathBuf>,
}

impl<'a> Folder<'a> {
    fn create(path: &'a Path, dataset: &Dataset) -> Result<Self> {
        let created = std::fs::create_dir_all(path).cannot(format_args!("create {}", path.display()));
        created.map_err(|error| error.kind(Kind::Input).help(WRITE_HELP))?;
        Ok(Self { path, inputs: dataset.inputs.iter().filter_map(|input| input.file.canonicalize().ok()).collect() })
    }

    /// Returns its file stem and SVG.
    fn write_figure<'f>(&self, figure: &'f Figure, style: &Style, exporter: &Exporter) -> Result<(&'f str, String)> {
        let svg = draw::svg(figure, style)?;
        let (png, pdf) = exporter.png_and_pdf(&svg)?;
        for (ending, content) in [("svg", svg.as_bytes()), ("png", &png), ("pdf", &pdf), ("csv", &figure.csv())] {
            self.write(&format!("{}.{ending}", figure.stem), content)?;
        }
        Ok((&figure.stem, svg))
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        if path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            return Err(Error::input(format!("{} is an input, and would be overwritten", path.display()))
                .help("choose another folder with --out"));
        }
        text::write(&path, content).map(|()| path)
    }
}
