//! PNG and PDF from a plot's SVG, with the built-in font so that every machine gives the same bytes.
//! Only a text that this font cannot draw brings in the system's.

use std::collections::BTreeSet;

use resvg::{tiny_skia, usvg};

use super::draw::is_built_in;
use crate::base::{Context, Error, Result, note};

const POINTS_PER_INCH: f32 = 72.0;
const PNG_DOTS_PER_INCH: f32 = 200.0;

pub struct Exporter {
    options: usvg::Options<'static>,
    /// The letters beyond the built-in font that have been looked for.
    foreign_letters: BTreeSet<char>,
}

impl Default for Exporter {
    fn default() -> Self {
        let mut options = usvg::Options { dpi: POINTS_PER_INCH, ..usvg::Options::default() };
        options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
        Self { options, foreign_letters: BTreeSet::new() }
    }
}

impl Exporter {
    fn find_fonts(&mut self, svg: &str) {
        let is_new =
            |letter: &char| !letter.is_ascii() && !is_built_in(*letter) && !self.foreign_letters.contains(letter);
        let letters: BTreeSet<char> = svg.chars().filter(is_new).collect();
        if !letters.is_empty() && self.foreign_letters.is_empty() {
            self.options.fontdb_mut().load_system_fonts();
        }
        let fonts = &self.options.fontdb;
        let is_drawn = |letter: char| {
            let has_it = |data: &[u8], index| {
                ttf_parser::Face::parse(data, index).is_ok_and(|face| face.glyph_index(letter).is_some())
            };
            fonts.faces().any(|face| fonts.with_face_data(face.id, has_it) == Some(true))
        };
        let missing: String = letters.iter().filter(|&&letter| !is_drawn(letter)).collect();
        if !missing.is_empty() {
            note!(
                "warning: no font on this system has {missing}, which PNG and PDF files therefore show as boxes\n  help: \
                 install one that has, such as fonts-noto-cjk for Chinese, and run `qpcliff plot` again"
            );
        }
        self.foreign_letters.extend(letters);
    }

    pub fn png_and_pdf(&mut self, svg: &str) -> Result<(Vec<u8>, Vec<u8>)> {
        self.find_fonts(svg);
        let tree = usvg::Tree::from_str(svg, &self.options).cannot("read back a plot")?;
        let scale = PNG_DOTS_PER_INCH / POINTS_PER_INCH;
        let size = [tree.size().width(), tree.size().height()].map(|points| (points * scale).round() as u32);
        let mut image =
            tiny_skia::Pixmap::new(size[0], size[1]).ok_or_else(|| Error::failed("cannot make a PNG of that size"))?;
        image.fill(tiny_skia::Color::WHITE);
        resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut image.as_mut());
        let pdf = svg2pdf::to_pdf(&tree, svg2pdf::ConversionOptions::default(), svg2pdf::PageOptions::default())
            .map_err(|cause| Error::failed(format!("cannot make a PDF: {cause}")))?;
        Ok((image.encode_png().cannot("make a PNG")?, pdf))
    }
}
