//! Shapes and text on plotters' SVG backend, measured in points.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::base::{Context, Result};

/// plotters has whole coordinates only, so it draws at this many to a point.
const UNITS: f64 = 10.0;
/// Its SVG backend divides font sizes by this.
const FONT_SCALE: f64 = 1.24;
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";

pub const INK: RGBColor = RGBColor(34, 34, 34);

pub type At = (f64, f64);

/// The length of a dash and of the gap after it.
pub type Dash = Option<(f64, f64)>;

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub colour: RGBColor,
}

impl Font {
    pub fn new(size: f64) -> Self {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let registered = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
            assert!(registered.is_ok(), "the built-in font is valid");
        });
        Self { size, colour: INK }
    }

    fn style(self) -> TextStyle<'static> {
        (FONT, (self.size * UNITS * FONT_SCALE).round()).into_font().color(&self.colour)
    }

    pub fn width(self, text: &str) -> f64 {
        self.style().font.box_size(text).map_or(0.0, |(width, _)| f64::from(width) / UNITS)
    }

    /// Breaks text at spaces into at most five lines that fit.
    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace().take(100) {
            let full = lines.len() == 5;
            match lines.last_mut() {
                Some(line) if full || self.width(&format!("{line} {word}")) <= width => line.extend([" ", word]),
                _ => lines.push(word.into()),
            }
        }
        lines.iter().map(|line| self.fit(line, width)).collect()
    }

    /// Shortens text in the middle, since names tend to differ at their ends.
    pub fn fit(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.into();
        }
        let letters: Vec<char> = text.chars().collect();
        let keeping = |n: usize| letters[..n].iter().chain(&['…']).chain(&letters[letters.len() - n..]).collect();
        let mut shorter = (0..(letters.len() / 2).min(100)).rev().map(keeping);
        shorter.find(|text: &String| self.width(text) <= width).unwrap_or_default()
    }
}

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

    /// Text that reads upwards, centred on `at`.
    pub fn upright_text(&self, text: &str, at: At, font: Font) -> Result<()> {
        let style = font.style().transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Center));
        self.area.draw_text(text, &style, unit(at)).cannot("draw")
    }
}
