//! The size of text in the built-in font, and its breaking into lines. No text is ever cut.

use std::sync::{LazyLock, Once};

use plotters::prelude::*;
use ttf_parser::Face;

/// plotters has whole coordinates only, so it draws at this many to a point.
pub const UNITS: f64 = 10.0;
/// Its SVG backend divides font sizes by this.
const FONT_SCALE: f64 = 1.24;
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";

pub const INK: RGBColor = RGBColor(34, 34, 34);

static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is valid"));

pub fn is_built_in(letter: char) -> bool {
    FACE.glyph_index(letter).is_some()
}

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub colour: RGBColor,
}

impl Font {
    pub fn new(size: f64) -> Self {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let registered = plotters::style::register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular());
            assert!(registered.is_ok(), "the built-in font is valid");
        });
        Self { size, colour: INK }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { size: self.size * factor, ..self }
    }

    pub fn style(self) -> TextStyle<'static> {
        (FAMILY, (self.size * UNITS * FONT_SCALE).round()).into_font().color(&self.colour)
    }

    pub fn line_height(self) -> f64 {
        1.25 * self.size
    }

    /// A letter from another font is taken to be as wide as a Chinese one.
    pub fn width(self, text: &str) -> f64 {
        let advance = |letter| {
            Some(f64::from(FACE.glyph_hor_advance(FACE.glyph_index(letter)?)?) / f64::from(FACE.units_per_em()))
        };
        self.size * text.chars().map(|letter| advance(letter).unwrap_or(1.0)).sum::<f64>()
    }

    pub fn widest<S: AsRef<str>>(self, texts: impl IntoIterator<Item = S>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    /// Breaks text into lines that fit: at its line ends, after spaces and hyphens, and within a word that is too long.
    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for paragraph in text.lines().filter(|paragraph| !paragraph.trim().is_empty()) {
            lines.push(String::new());
            for word in paragraph.split_inclusive([' ', '-']) {
                let fits_a_line = self.width(word.trim_end()) <= width;
                for piece in word.split_inclusive(|_| !fits_a_line) {
                    match lines.last_mut() {
                        Some(line) if line.is_empty() || self.width(line) + self.width(piece.trim_end()) <= width => {
                            *line += piece
                        }
                        _ => lines.push(piece.into()),
                    }
                }
            }
        }
        lines.iter().map(|line| line.trim_end().into()).collect()
    }
}

#[cfg(test)]
#[test]
fn wrapped_text_fits_and_loses_nothing() {
    let font = Font::new(10.0);
    for text in ["a-rather-long name with size=64", "一二三四五六七八九十", "unbreakablewordthatgoeson"] {
        let lines = font.wrap(text, 45.0);
        assert!(font.widest(&lines) <= 45.0 && lines.concat().replace(' ', "") == text.replace(' ', ""), "{lines:?}");
    }
}
