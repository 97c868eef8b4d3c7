//! Shapes and text on plotters' SVG backend, measured in points.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::font::{Font, UNITS};
use crate::base::{Context, Result};

pub type At = (f64, f64);

/// The length of a dash and of the gap after it.
pub type Dash = Option<(f64, f64)>;

pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
}

/// The SVG of what `draw` puts on a white page.
pub fn page((width, height): At, draw: impl FnOnce(&Canvas) -> Result<()>) -> Result<String> {
    let size = ((width * UNITS).round() as u32, (height * UNITS).round() as u32);
    let width = f64::from(size.0) / UNITS;
    let height = f64::from(size.1) / UNITS;
    let mut svg = String::new();
    {
        let canvas = Canvas { area: SVGBackend::with_string(&mut svg, size).into_drawing_area() };
        canvas.area.fill(&WHITE).cannot("draw")?;
        draw(&canvas)?;
        canvas.area.present().cannot("draw")?;
    }
    let in_units = format!(r#"width="{}" height="{}""#, size.0, size.1);
    Ok(svg.replacen(&in_units, &format!(r#"width="{width}pt" height="{height}pt" stroke-linejoin="round""#), 1))
}

fn unit((x, y): At) -> (i32, i32) {
    ((x * UNITS).round() as i32, (y * UNITS).round() as i32)
}

impl Canvas<'_> {
    pub fn line(&self, points: &[At], colour: RGBColor, width: f64, dash: Dash) -> Result<()> {
        let points: Vec<_> = points.iter().copied().map(unit).collect();
        let style = colour.stroke_width((width * UNITS).round() as u32);
        match dash.map(unit) {
            Some((dash, gap)) => self.area.draw(&DashedPathElement::new(points, dash, gap, style)),
            None => self.area.draw(&PathElement::new(points, style)),
        }
        .cannot("draw")
    }

    pub fn polygon(&self, corners: &[At], colour: RGBColor) -> Result<()> {
        self.area.draw(&Polygon::new(corners.iter().copied().map(unit).collect::<Vec<_>>(), colour)).cannot("draw")
    }

    pub fn rectangle(&self, from: At, to: At, colour: RGBColor) -> Result<()> {
        self.area.draw(&Rectangle::new([unit(from), unit(to)], colour.filled())).cannot("draw")
    }

    /// Text whose middle is at the height of `at`.
    pub fn text(&self, text: &str, at: At, font: Font, anchor: HPos) -> Result<()> {
        self.area.draw_text(text, &font.style().pos(Pos::new(anchor, VPos::Center)), unit(at)).cannot("draw")
    }

    /// Lines of text, the first with its middle at the height of `at`.
    pub fn lines(&self, lines: &[String], (x, y): At, font: Font, anchor: HPos) -> Result<()> {
        lines
            .iter()
            .zip(0..)
            .try_for_each(|(text, row)| self.text(text, (x, y + f64::from(row) * font.line_height()), font, anchor))
    }

    /// Text that reads upwards, centred on `at`.
    pub fn upright_text(&self, text: &str, at: At, font: Font) -> Result<()> {
        let style = font.style().transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Center));
        self.area.draw_text(text, &style, unit(at)).cannot("draw")
    }
}
