//! The inside of a plot: its grid, and its lines, bars or cells.

use plotters::style::text_anchor::HPos;
use plotters::style::{RGBColor, WHITE};

use super::axis::Axis;
use super::canvas::{At, Canvas, Font, INK};
use super::pen::Pen;
use crate::base::Result;
use crate::base::units::significant;
use crate::report::figure::{Figure, Form, Line, Mark};
use crate::results::dataset::Metric;

const GRID: RGBColor = RGBColor(228, 228, 228);
/// Longer lines are drawn with about this many marks.
const MOST_MARKS: usize = 200;
const MOST_MARKERS: usize = 50;
/// Viridis, from nothing to a row's highest. It darkens evenly, so it survives greyscale.
const SHADES: [[f64; 3]; 5] =
    [[68.0, 1.0, 84.0], [59.0, 82.0, 139.0], [33.0, 145.0, 140.0], [94.0, 201.0, 98.0], [253.0, 231.0, 37.0]];

pub struct Panel<'a, 'svg> {
    pub canvas: &'a Canvas<'svg>,
    pub figure: &'a Figure,
    pub metric: Metric,
    pub x: &'a Axis,
    pub y: &'a Axis,
    /// Its top left corner.
    pub corner: At,
    pub size: At,
    pub font: Font,
}

impl Panel<'_, '_> {
    fn across(&self, x: f64) -> f64 {
        self.corner.0 + self.size.0 * self.x.share(x)
    }

    fn down(&self, y: f64) -> f64 {
        self.corner.1 + self.size.1 * (1.0 - self.y.share(y))
    }

    fn bottom(&self) -> f64 {
        self.corner.1 + self.size.1
    }

    fn marks<'a>(&self, line: &'a Line) -> Vec<&'a Mark> {
        let marks: Vec<&Mark> = line.marks.iter().filter(|mark| mark.metric == self.metric).collect();
        let stride = marks.len().div_ceil(MOST_MARKS);
        let last = marks.len().saturating_sub(1);
        let kept = |&(at, mark): &(usize, &Mark)| at % stride == 0 || at == last || is_knee(line, mark);
        marks.into_iter().enumerate().filter(kept).map(|(_, mark)| mark).collect()
    }

    pub fn frame(&self, grid: bool, y_labels: bool) -> Result<()> {
        let em = self.font.size;
        let (left, top) = self.corner;
        let right = self.corner.0 + self.size.0;
        for (value, label) in &self.y.ticks {
            let y = self.down(*value);
            if grid {
                self.canvas.line(&[(left, y), (right, y)], GRID, 0.5, None)?;
            }
            if y_labels {
                self.canvas.text(label, (left - 0.5 * em, y), self.font, HPos::Right)?;
            }
        }
        let font = self.tick_font();
        for (value, label) in self.legible_ticks(font) {
            let x = self.across(*value);
            self.canvas.line(&[(x, self.bottom()), (x, self.bottom() + 0.3 * em)], INK, 0.6, None)?;
            let label = font.fit(label, self.size.0 / 2.0);
            self.canvas.text(&label, (x, self.bottom() + 1.1 * em), font, HPos::Center)?;
        }
        self.canvas.line(&[(left, top), (left, self.bottom()), (right, self.bottom())], INK, 0.6, None)
    }

    /// Words cannot be guessed from their neighbours, so they shrink before any is left out.
    fn tick_font(&self) -> Font {
        let widest =
            self.x.ticks.iter().map(|(_, label)| self.font.width(label)).fold(0.0, f64::max) + 0.5 * self.font.size;
        let fitting = (self.size.0 / self.x.ticks.len() as f64 / widest).clamp(0.6, 1.0);
        Font { size: self.font.size * if self.figure.form == Form::Bars { fitting } else { 1.0 }, ..self.font }
    }

    /// Every n-th tick, with n as small as keeps the labels apart.
    fn legible_ticks(&self, font: Font) -> Vec<&(f64, String)> {
        let ticks = &self.x.ticks;
        let apart = |pair: &[&(f64, String)]| {
            let needed = (font.width(&pair[0].1) + font.width(&pair[1].1)) / 2.0 + 0.4 * font.size;
            self.across(pair[1].0) - self.across(pair[0].0) >= needed
        };
        let mut choices = (1..=ticks.len()).map(|stride| ticks.iter().step_by(stride).collect::<Vec<_>>());
        choices.find(|chosen| chosen.windows(2).all(apart)).unwrap_or_default()
    }

    pub fn lines(&self) -> Result<()> {
        for (index, line) in self.figure.lines.iter().enumerate() {
            let pen = Pen::new(index, &line.source, self.font.size);
            let marks = self.marks(line);
            let place = |mark: &&Mark| (self.across(mark.position().unwrap_or(0.0)), self.down(mark.y.mean));
            let places: Vec<At> = marks.iter().map(place).collect();
            pen.line(self.canvas, &places)?;
            let stride = marks.len().div_ceil(MOST_MARKERS / self.figure.metrics.len().min(2));
            for (at, (mark, &place)) in marks.iter().zip(&places).enumerate() {
                if is_knee(line, mark) {
                    self.canvas.line(&[place, (place.0, self.bottom())], pen.colour(), 0.5, Some((1.0, 2.0)))?;
                    pen.ring(self.canvas, place)?;
                }
                if at % stride == 0 || is_knee(line, mark) {
                    self.spread(mark, place.0, pen.colour())?;
                    pen.marker(self.canvas, place, !mark.warnings.is_empty())?;
                }
            }
        }
        Ok(())
    }

    /// A group of bars for each of `words`, each bar topped by its series' marker.
    pub fn bars(&self, words: &[&str]) -> Result<()> {
        let count = self.figure.lines.len() as f64;
        let width = (0.8 * self.size.0 / words.len() as f64 / count).min(5.0 * self.font.size);
        for (index, line) in self.figure.lines.iter().enumerate() {
            let pen = Pen::new(index, &line.source, self.font.size);
            for mark in self.marks(line) {
                let Some(word) = words.iter().position(|&word| word == mark.x) else { continue };
                let x = self.across(word as f64) + (index as f64 - (count - 1.0) / 2.0) * width;
                let top = self.down(mark.y.mean);
                self.canvas.rectangle((x - 0.45 * width, top), (x + 0.45 * width, self.bottom()), pen.colour())?;
                self.spread(mark, x, INK)?;
                let above = (x, self.down(mark.y.max) - 0.7 * self.font.size);
                pen.marker(self.canvas, above, !mark.warnings.is_empty())?;
            }
        }
        Ok(())
    }

    /// A row for each line. A cell reaches halfway to its neighbours, so bisected counts give narrow ones.
    pub fn cells(&self) -> Result<()> {
        let small = Font { size: 0.72 * self.font.size, ..self.font };
        let ends = self.figure.marks().filter_map(Mark::position).map(|x| self.across(x));
        let (first, last) = ends.fold((f64::MAX, f64::MIN), |(first, last), x| (first.min(x), last.max(x)));
        let before = first - self.corner.0;
        let after = self.corner.0 + self.size.0 - last;
        for (row, line) in self.figure.lines.iter().enumerate() {
            let marks = self.marks(line);
            let xs: Vec<f64> = marks.iter().map(|mark| self.across(mark.position().unwrap_or(0.0))).collect();
            let highest = marks.iter().map(|mark| mark.y.mean).fold(f64::MIN_POSITIVE, f64::max);
            let top = self.down(row as f64 + 0.48);
            let bottom = self.down(row as f64 - 0.48);
            let mut knee = None;
            for (at, mark) in marks.iter().enumerate() {
                let left = if at == 0 { xs[0] - before } else { (xs[at - 1] + xs[at]) / 2.0 };
                let right = xs.get(at + 1).map_or(xs[at] + after, |next| (xs[at] + next) / 2.0);
                let share = mark.y.mean / highest;
                self.canvas.rectangle((left, top), (right + 0.2, bottom), shade(share))?;
                let label = significant(mark.y.mean, 2) + if mark.warnings.is_empty() { "" } else { "*" };
                if small.width(&label) <= right - left {
                    let font = Font { colour: if share < 0.55 { WHITE } else { INK }, ..small };
                    self.canvas.text(&label, ((left + right) / 2.0, (top + bottom) / 2.0), font, HPos::Center)?;
                }
                knee = knee.or(is_knee(line, mark).then_some(right));
            }
            knee.iter().try_for_each(|&x| self.canvas.line(&[(x, top), (x, bottom)], INK, 1.6, None))?;
        }
        Ok(())
    }

    /// From the lowest repeat to the highest.
    fn spread(&self, mark: &Mark, x: f64, colour: RGBColor) -> Result<()> {
        if mark.y.repeats < 2 {
            return Ok(());
        }
        let low = self.down(mark.y.min);
        let high = self.down(mark.y.max);
        let cap = 0.2 * self.font.size;
        let path = [(x - cap, low), (x + cap, low), (x, low), (x, high), (x - cap, high), (x + cap, high)];
        self.canvas.line(&path, colour, 0.6, None)
    }
}

fn is_knee(line: &Line, mark: &Mark) -> bool {
    line.knee.is_some() && line.knee == mark.position()
}

pub fn shade(share: f64) -> RGBColor {
    let at = share.clamp(0.0, 1.0) * (SHADES.len() - 1) as f64;
    let from = SHADES[at.floor() as usize];
    let to = SHADES[at.ceil() as usize];
    let mix = |channel: usize| (from[channel] + (to[channel] - from[channel]) * at.fract()).round() as u8;
    RGBColor(mix(0), mix(1), mix(2))
}
