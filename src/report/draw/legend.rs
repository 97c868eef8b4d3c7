//! What stands under a plot, clear of the data: the key to its series, their source, and notes.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{At, Canvas, Font};
use super::panel::shade;
use super::pen::Pen;
use crate::analysis::finding::listed;
use crate::base::Result;
use crate::base::units::grouped;
use crate::report::figure::{Figure, Form, Line};
use crate::workload::Warnings;

const QUIET: RGBColor = RGBColor(90, 90, 90);
/// In font sizes: the height of a row, and the room for a sample of a line.
const ROW: f64 = 1.45;
const SAMPLE: f64 = 3.0;

pub struct Legend<'a> {
    figure: &'a Figure,
    font: Font,
    entries: Vec<String>,
    columns: usize,
    column_width: f64,
    /// Lines of text under the entries.
    notes: Vec<(String, Font)>,
}

impl<'a> Legend<'a> {
    pub fn new(figure: &'a Figure, labels: &[String], font: Font, width: f64) -> Self {
        let shared = figure.lines.first().filter(|first| figure.lines.iter().all(|line| line.origin == first.origin));
        let entry = |(index, line): (usize, &Line)| {
            let origin = if shared.is_some() { String::new() } else { format!(" ({})", line.origin) };
            let knee = line.knee.map(|knee| format!(", knee {}", grouped(knee as u64)));
            let cpu = line.cpu_bound_from.map(|from| format!(", CPU-bound from {}", grouped(from.into())));
            let knee = knee.or(cpu).unwrap_or_default();
            font.fit(&format!("{}{knee}{origin}", labels.get(index).unwrap_or(&line.name)), width - SAMPLE * font.size)
        };
        let entries: Vec<String> =
            figure.lines.iter().enumerate().filter(|_| figure.form != Form::Heat).map(entry).collect();
        let column_width = entries.iter().map(|text| font.width(text)).fold(0.0, f64::max) + (SAMPLE + 1.0) * font.size;
        let small = Font { size: 0.85 * font.size, colour: QUIET };
        let texts = shared
            .map(|line| (source_note(line), font))
            .into_iter()
            .chain([reading_note(figure), credit_note(figure)].map(|text| (text, small)));
        let notes = texts.flat_map(|(text, font)| font.wrap(&text, width).into_iter().map(move |line| (line, font)));
        let columns = ((width / column_width) as usize).max(1);
        Self { figure, font, entries, columns, column_width, notes: notes.collect() }
    }

    fn key_rows(&self) -> usize {
        self.entries.len().div_ceil(self.columns).max(1)
    }

    pub fn height(&self) -> f64 {
        ROW * self.font.size * (self.key_rows() + self.notes.len()) as f64
    }

    pub fn draw(&self, canvas: &Canvas, (left, top): At) -> Result<()> {
        let em = self.font.size;
        let rows = self.key_rows();
        let middle = |row: usize| top + (row as f64 + 0.5) * ROW * em;
        for (index, (text, line)) in self.entries.iter().zip(&self.figure.lines).enumerate() {
            let x = left + (index / rows) as f64 * self.column_width;
            let y = middle(index % rows);
            let pen = Pen::new(index, &line.source, em);
            if self.figure.form == Form::Lines {
                pen.line(canvas, &[(x, y), (x + 2.4 * em, y)])?;
            }
            pen.marker(canvas, (x + 1.2 * em, y), false)?;
            canvas.text(text, (x + SAMPLE * em, y), self.font, HPos::Left)?;
        }
        if self.figure.form == Form::Heat {
            self.colour_bar(canvas, (left, middle(0)))?;
        }
        let mut notes = self.notes.iter().zip(rows..);
        notes.try_for_each(|((text, font), row)| canvas.text(text, (left, middle(row)), *font, HPos::Left))
    }

    fn colour_bar(&self, canvas: &Canvas, (left, y): At) -> Result<()> {
        let em = self.font.size;
        let edge = |step: u32| left + (2.0 + 0.3 * f64::from(step)) * em;
        canvas.text("0%", (left, y), self.font, HPos::Left)?;
        for step in 0..=20 {
            canvas.rectangle(
                (edge(step), y - 0.4 * em),
                (edge(step + 1) + 0.2, y + 0.4 * em),
                shade(f64::from(step) / 20.0),
            )?;
        }
        canvas.text("100% of that size's highest", (edge(23), y), self.font, HPos::Left)
    }
}

fn source_note(line: &Line) -> String {
    let unreal = ["software", "model"].contains(&line.source.as_str());
    format!("Source: {}{}", line.origin, if unreal { " (not a real NIC)" } else { "" })
}

fn credit_note(figure: &Figure) -> String {
    let mut credits: Vec<&str> = figure.lines.iter().filter_map(|line| line.credit).collect();
    credits.sort_unstable();
    credits.dedup();
    if credits.is_empty() {
        String::new()
    } else {
        format!("Dashed, from other hosts and workloads: {}.", credits.join("; "))
    }
}

fn reading_note(figure: &Figure) -> String {
    let heat = figure.form == Form::Heat;
    let warnings: Warnings = figure.marks().flat_map(|mark| &mark.warnings).copied().collect();
    let mut parts: Vec<String> = Vec::new();
    if heat {
        parts.push("Cells: Mops.".into());
    } else if figure.marks().any(|mark| mark.y.repeats > 1) {
        parts.push("Whiskers: lowest to highest repeat.".into());
    }
    if figure.lines.iter().any(|line| line.knee.is_some()) {
        parts.push(format!("{}: the knee.", if heat { "Black bar" } else { "Ring" }));
    }
    if figure.lines.iter().any(|line| line.cpu_bound_from.is_some()) {
        parts.push("Where the host's CPU limits a curve, the NIC's knee is not known.".into());
    }
    if !warnings.is_empty() {
        parts.push(format!("{}: {}.", if heat { "Starred" } else { "Hollow markers" }, listed(&warnings)));
    }
    parts.join(" ")
}
