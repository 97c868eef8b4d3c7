//! PNG and PDF from a plot's SVG, with the built-in font so that every machine gives the same bytes.

use resvg::{tiny_skia, usvg};

use crate::base::{Context, Error, Result};

const POINTS_PER_INCH: f32 = 72.0;
const PNG_DOTS_PER_INCH: f32 = 200.0;

pub struct Exporter {
    options: usvg::Options<'static>,
}

impl Exporter {
    pub fn new() -> Self {
        let mut options = usvg::Options { dpi: POINTS_PER_INCH, ..usvg::Options::default() };
        options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
        Self { options }
    }

    pub fn png_and_pdf(&self, svg: &str) -> Result<(Vec<u8>, Vec<u8>)> {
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
