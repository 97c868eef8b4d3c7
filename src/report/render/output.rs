//! Where derived files go. None of them may replace an input.

use std::path::{Path, PathBuf};

use super::draw;
use super::export::Exporter;
use crate::base::text::{self, WRITE_HELP};
use crate::base::{Context, Error, Kind, Result};
use crate::report::figure::Figure;
use crate::report::figure::style::Style;
use crate::report::table::Table;
use crate::results::dataset::Dataset;
use crate::results::folder::{CONTROLS, COUNTERS, SAMPLES, holds_a_run};

pub struct Folder<'a> {
    pub path: &'a Path,
    inputs: Vec<PathBuf>,
    exporter: Exporter,
}

impl<'a> Folder<'a> {
    pub fn create<'d>(path: &'a Path, datasets: impl IntoIterator<Item = &'d Dataset>) -> Result<Self> {
        let created = std::fs::create_dir_all(path).cannot(format_args!("create {}", path.display()));
        created.map_err(|error| error.kind(Kind::Input).help(WRITE_HELP))?;
        let read = datasets.into_iter().flat_map(|dataset| &dataset.inputs).map(|input| input.file.clone());
        let measured =
            [SAMPLES, CONTROLS, COUNTERS].into_iter().filter(|_| holds_a_run(path)).map(|name| path.join(name));
        let inputs = read.chain(measured).filter_map(|file| file.canonicalize().ok()).collect();
        Ok(Self { path, inputs, exporter: Exporter::default() })
    }

    /// Returns its SVG.
    pub fn write_figure(&mut self, figure: &Figure, style: &Style) -> Result<String> {
        let svg = draw::svg(figure, style)?;
        let (png, pdf) = self.exporter.png_and_pdf(&svg)?;
        for (ending, content) in [("csv", &figure.csv()[..]), ("svg", svg.as_bytes()), ("png", &png), ("pdf", &pdf)] {
            self.write(&format!("{}.{ending}", figure.stem), content)?;
        }
        Ok(svg)
    }

    pub fn write_table(&self, table: &Table) -> Result<()> {
        self.write(&format!("{}.csv", table.stem), table.csv())?;
        self.write(&format!("{}.md", table.stem), table.markdown()).map(drop)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.place_of(name)?;
        text::write(&path, content).map(|()| path)
    }

    /// Refuses the name of an input.
    pub fn place_of(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        if path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            return Err(Error::input(format!("{} is an input, and would be overwritten", path.display()))
                .help("choose another folder with --out"));
        }
        Ok(path)
    }
}
