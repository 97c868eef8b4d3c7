//! The one renderer: lays a figure out as title, panels, legend and notes, and gives its SVG.

mod axis;
mod canvas;
mod font;
mod layout;
mod legend;
mod notes;
mod panel;
mod pen;
mod shade;

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use self::font::Font;
use self::layout::Grid;
use self::legend::Legend;
use self::panel::Plot;
use crate::analysis::series::RATE;
use crate::base::Result;
use crate::report::figure::style::{LegendPlace, Style};
use crate::report::figure::{Figure, Form};
use crate::workload::point::BYTE_KEYS;
pub use font::is_built_in;

const QUIET: RGBColor = RGBColor(80, 80, 80);
/// The most of the width that a legend on the right takes.
const RIGHT_LEGEND: f64 = 0.35;

pub fn svg(figure: &Figure, style: &Style) -> Result<String> {
    let em = style.font_size;
    let margin = 0.4 * em;
    let width = style.width - 2.0 * margin;
    let font = Font::new(em);
    let heading = font.scaled(1.15);
    let small = Font { colour: QUIET, ..font.scaled(0.85) };
    let title = heading.wrap(style.title.as_ref().unwrap_or(&figure.title), width);
    let reading = if style.has_notes { notes::reading(figure) } else { String::new() };
    let notes = small.wrap(&format!("{}\n{reading}", notes::sources(figure, style.has_notes)), width);
    let legend = match style.legend {
        LegendPlace::Right => Legend::new(figure, &style.labels, font, RIGHT_LEGEND * width, 1),
        _ => Legend::new(figure, &style.labels, font, width, usize::MAX),
    };
    let legend_if = |place| if style.legend == place { legend.size } else { (0.0, 0.0) };
    let grid_width = width - legend_if(LegendPlace::Right).0;
    let grid = Grid::new(figure, style, font, grid_width)?;
    let x_label = font.wrap(style.x_label.as_ref().unwrap_or(&x_label(figure)), grid_width);

    let under_title = margin + title.len() as f64 * heading.line_height() + if title.is_empty() { 0.0 } else { margin };
    let grid_top = under_title + legend_if(LegendPlace::Above).1;
    let under_grid = grid_top + grid.height + x_label.len() as f64 * font.line_height() + margin;
    let notes_top = (under_grid + legend_if(LegendPlace::Below).1).max(grid_top + em + legend_if(LegendPlace::Right).1);
    let height = notes_top + notes.len() as f64 * small.line_height() + margin;

    canvas::page((style.width, height), |canvas| {
        canvas.lines(&title, (margin, margin + heading.line_height() / 2.0), heading, HPos::Left)?;
        for cell in &grid.cells {
            let plot = Plot { canvas, cell, corner: (margin + cell.corner.0, grid_top + cell.corner.1), font };
            plot.draw(figure.form)?;
            if let Some(x) = cell.y_label_at {
                let label = style.y_label.as_ref().unwrap_or(&cell.panel.label);
                let fitting = font.scaled(((cell.size.1 + 2.0 * em) / font.width(label)).min(1.0));
                canvas.upright_text(label, (margin + x, plot.corner.1 + cell.size.1 / 2.0), fitting)?;
            }
        }
        let middle = margin + (grid.cells[0].corner.0 + grid_width - em) / 2.0;
        let middle = middle.min(style.width - margin - font.widest(&x_label) / 2.0);
        canvas.lines(&x_label, (middle, grid_top + grid.height + font.line_height() / 2.0), font, HPos::Center)?;
        match style.legend {
            LegendPlace::Below => legend.draw(canvas, (margin, under_grid))?,
            LegendPlace::Above => legend.draw(canvas, (margin, under_title))?,
            LegendPlace::Right => legend.draw(canvas, (margin + grid_width + em / 2.0, grid_top + em))?,
            LegendPlace::None => {}
        }
        canvas.lines(&notes, (margin, notes_top + small.line_height() / 2.0), small, HPos::Left)
    })
}

fn x_label(figure: &Figure) -> String {
    match figure.form {
        Form::Rows => figure.panels[0].label.clone(),
        _ if figure.x_key == RATE => "offered load (Mops)".into(),
        _ if BYTE_KEYS.contains(&figure.x_key.name()) => format!("{} (bytes)", figure.x_key),
        _ => figure.x_key.to_string(),
    }
}
