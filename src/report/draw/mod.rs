//! The one renderer: lays a figure out as title, panels and legend, and gives its SVG.

mod axis;
mod canvas;
mod legend;
mod panel;
mod pen;

use plotters::style::text_anchor::HPos;

pub use self::pen::MOST_PENS;

use self::axis::Axis;
use self::canvas::Font;
use self::legend::Legend;
use self::panel::Panel;
use super::figure::{Figure, Form, Mark, Scale, Style};
use crate::base::Result;
use crate::results::dataset::Metric;
use crate::workload::point::BYTE_KEYS;

/// A panel's height, as a share of the page's width.
const ASPECT: f64 = 0.46;
/// The most groups of bars.
const MOST_WORDS: usize = 40;

pub fn svg(figure: &Figure, style: &Style) -> Result<String> {
    let em = style.font_size;
    let font = Font::new(style.font_size);
    let heading = Font::new(1.15 * style.font_size);
    let words = words(figure);
    let x = x_axis(figure, &words);
    let y = y_axis(figure);
    let title = heading.wrap(style.title.as_ref().unwrap_or(&figure.title), style.width - 2.0 * em);
    let legend = Legend::new(figure, &style.labels, font, style.width - 2.0 * em);

    let several = figure.metrics.len() > 1 || is_latency(figure);
    let top = (1.0 + 1.6 * title.len() as f64 + if several { 1.2 } else { 0.0 }) * em;
    let left = 2.8 * em + y.ticks.iter().map(|(_, label)| font.width(label)).fold(0.0, f64::max);
    let across = style.width - left - 1.6 * em;
    let gap = 1.6 * em;
    let panels = figure.metrics.len() as f64;
    let height = if figure.form == Form::Heat {
        2.2 * em * figure.lines.len().max(3) as f64
    } else {
        (ASPECT * style.width).max(15.0 * em)
    };
    let size = ((across - gap * (panels - 1.0)) / panels, height);
    let legend_top = top + height + 3.6 * em;

    canvas::page((style.width, legend_top + legend.height() + 0.5 * em), |canvas| {
        for (row, text) in title.iter().enumerate() {
            canvas.text(text, (em, (1.2 + 1.6 * row as f64) * em), heading, HPos::Left)?;
        }
        for (index, &metric) in figure.metrics.iter().enumerate() {
            let corner = (left + index as f64 * (size.0 + gap), top);
            let panel = Panel { canvas, figure, metric, x: &x, y: &y, corner, size, font };
            panel.frame(figure.form != Form::Heat, index == 0)?;
            match figure.form {
                Form::Lines => panel.lines()?,
                Form::Bars => panel.bars(&words)?,
                Form::Heat => panel.cells()?,
            }
            if several {
                canvas.text(names(metric).0, (corner.0 + size.0 / 2.0, top - 0.8 * em), font, HPos::Center)?;
            }
        }
        let unit = if BYTE_KEYS.contains(&figure.x_key) { " (bytes)" } else { "" };
        let x_label = style.x_label.clone().unwrap_or_else(|| format!("{}{unit}", figure.x_key));
        canvas.text(&x_label, (left + across / 2.0, top + height + 2.6 * em), font, HPos::Center)?;
        let y_label = match (figure.form, figure.scale) {
            (Form::Heat, _) => "size".into(),
            (_, Scale::Relative) => "% of peak".into(),
            _ => format!("{} ({})", names(figure.metrics[0]).1, figure.metrics[0].column().unit),
        };
        canvas.upright_text(style.y_label.as_ref().unwrap_or(&y_label), (1.2 * em, top + height / 2.0), font)?;
        legend.draw(canvas, (em, legend_top))
    })
}

/// A metric's name over a panel, and on the y axis.
fn names(metric: Metric) -> (&'static str, &'static str) {
    match metric {
        Metric::Mops => ("throughput", "throughput"),
        Metric::Gbps => ("bandwidth", "payload"),
        Metric::Mean => ("mean", "latency"),
        Metric::P50 => ("p50", "latency"),
        Metric::P99 => ("p99", "latency"),
        Metric::P999 => ("p99.9", "latency"),
    }
}

fn is_latency(figure: &Figure) -> bool {
    figure.metrics[0] >= Metric::Mean
}

/// The values on the x axis of bars, as they first appear.
fn words(figure: &Figure) -> Vec<&str> {
    let mut words = Vec::new();
    for mark in figure.marks().filter(|_| figure.form == Form::Bars) {
        if words.len() < MOST_WORDS && !words.contains(&mark.x.as_str()) {
            words.push(mark.x.as_str());
        }
    }
    words
}

fn x_axis(figure: &Figure, words: &[&str]) -> Axis {
    match figure.form {
        Form::Bars => Axis::of_words(figure.x_key, words),
        _ => Axis::of_key(figure.x_key, &figure.marks().filter_map(Mark::position).collect::<Vec<_>>()),
    }
}

fn y_axis(figure: &Figure) -> Axis {
    let values: Vec<f64> = figure.marks().flat_map(|mark| [mark.y.min, mark.y.max]).collect();
    let most = values.iter().copied().fold(0.0, f64::max);
    match figure.form {
        Form::Heat => Axis::of_words("", &figure.lines.iter().map(|line| line.name.as_str()).collect::<Vec<_>>()),
        Form::Lines if figure.scale == Scale::Log => Axis::decades(&values),
        Form::Lines => Axis::linear(most),
        Form::Bars => Axis::linear(1.04 * most),
    }
}
