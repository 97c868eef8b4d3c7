//! The flags that `plot` and `compare` share: which rows, which figure, and how it fits a page.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use crate::base::error::suggest;
use crate::base::text::{normal_name, one_line};
use crate::base::{Error, Result};
use crate::report::chart::{self, Quantity};
use crate::report::figure::Style;
use crate::report::{self, Purpose};
use crate::results::dataset::{Dataset, Metric};
use crate::results::folder::RECORD;
use crate::workload::{Keyed, Point};

#[derive(clap::Args)]
pub struct FigureArgs {
    /// Run folders, CSV files with the columns `connections` and `mops`, `published` or `published:SERIES`
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Where the files go
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keeps only the rows with this value; commas give a choice
    #[arg(long = "where", value_name = "KEY=VALUE", help_heading = "One exact figure")]
    filters: Vec<String>,
    /// Draws one figure, against this workload key [default: connections]
    #[arg(long, value_name = "KEY", help_heading = "One exact figure")]
    x: Option<String>,
    /// Draws one figure, of mops, relative, gbps, mean_us, p50_us, p99_us or p999_us [default: mops]
    #[arg(long, value_name = "COLUMN", help_heading = "One exact figure")]
    y: Option<String>,
    #[arg(long, value_name = "TEXT", help_heading = "One exact figure", conflicts_with = "no_title")]
    /// Replaces the title
    title: Option<String>,
    /// Leaves the title out, as under a caption
    #[arg(long, help_heading = "One exact figure")]
    no_title: bool,
    /// Replaces the text under the x axis
    #[arg(long, alias = "xlabel", value_name = "TEXT", help_heading = "One exact figure")]
    x_label: Option<String>,
    /// Replaces the text beside the y axis
    #[arg(long, alias = "ylabel", value_name = "TEXT", help_heading = "One exact figure")]
    y_label: Option<String>,
    /// Renames the lines, in the legend's order; give it once for each
    #[arg(long = "label", value_name = "TEXT", help_heading = "One exact figure")]
    labels: Vec<String>,
    /// In in, cm, mm or pt, such as 3.3in [default: 7in]
    #[arg(long, value_name = "LENGTH", help_heading = "One exact figure")]
    width: Option<String>,
    /// In points [default: 9]
    #[arg(long, value_name = "POINTS", help_heading = "One exact figure")]
    font_size: Option<String>,
}

impl FigureArgs {
    /// Whether the output shows less than the inputs hold, and so must not replace a run's own report.
    pub fn is_partial(&self) -> bool {
        !self.filters.is_empty() || self.x.is_some() || self.y.is_some()
    }

    /// Draws into `--out`, or else into `folder`.
    pub fn draw(self, purpose: Purpose, folder: PathBuf) -> Result<ExitCode> {
        let style = self.style()?;
        let axes = self.axes()?;
        let mut dataset = Dataset::load_all(&self.inputs)?;
        dataset.require_rows()?;
        for filter in &self.filters {
            let narrowed = match filter.split_once('=') {
                Some((key, values)) => dataset.narrow(&normal_name(key), values),
                None => Err(Error::input("there is no `=`").help("write --where KEY=VALUE")),
            };
            narrowed.map_err(|error| error.at(format_args!("--where {filter}")))?;
        }
        let out = self.out.unwrap_or(folder);
        let is_own = matches!(&self.inputs[..], [run] if run.canonicalize().ok() == out.canonicalize().ok());
        if out.join(RECORD).exists() && axes.is_none() && !(is_own && self.filters.is_empty()) {
            return Err(Error::input(format!("{} holds a run, whose own report this would replace", out.display()))
                .help("choose another --out"));
        }
        print(&match axes {
            Some((x, y)) => report::write_figure(&dataset, &out, &style, x, y)?,
            None => report::write(&dataset, &out, Some(&style), purpose)?,
        })?;
        let measured = dataset.points.iter().any(|point| !point.samples.is_empty());
        Ok(if measured { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn axes(&self) -> Result<Option<(&'static str, Quantity)>> {
        let name = normal_name(self.x.as_deref().unwrap_or("connections"));
        let keys = || Point::keys().iter().map(|key| key.name);
        let x = keys().find(|&key| key == name);
        let x = x.ok_or_else(|| Error::input(format!("--x: unknown key `{name}`")).help(suggest(&name, keys())))?;
        let y = match normal_name(self.y.as_deref().unwrap_or("mops")).as_str() {
            "relative" => chart::RELATIVE,
            name => {
                Quantity::of(Metric::ALL.iter().copied().find(|metric| metric.word() == name).ok_or_else(|| {
                    let known = Metric::ALL.iter().map(|metric| metric.word()).chain(["relative"]);
                    Error::input(format!("--y: unknown column `{name}`")).help(suggest(name, known))
                })?)
            }
        };
        Ok((self.x.is_some() || self.y.is_some()).then_some((x, y)))
    }

    fn style(&self) -> Result<Style> {
        let plain = Style::default();
        let read = |flag, text: &Option<String>, default, (least, most): (f64, f64), help: &str| {
            let Some(text) = text else { return Ok(default) };
            let fitting = points(text, flag == "--font-size").filter(|points| (least..=most).contains(points));
            fitting.ok_or_else(|| Error::input(format!("{flag}: `{text}` is out of range, or has no unit")).help(help))
        };
        let width =
            read("--width", &self.width, plain.width, (108.0, 1440.0), "give 1.5in to 20in, as in 3.3in or 8.5cm")?;
        let font_size =
            read("--font-size", &self.font_size, plain.font_size.min(width / 30.0), (3.0, 48.0), "give 3 to 48")?;
        if width < 16.0 * font_size {
            return Err(
                Error::input("the text leaves no room for the plot").help("raise --width, or lower --font-size")
            );
        }
        let text = |text: &Option<String>| text.as_deref().map(one_line);
        Ok(Style {
            width,
            font_size,
            title: if self.no_title { Some(String::new()) } else { text(&self.title) },
            x_label: text(&self.x_label),
            y_label: text(&self.y_label),
            labels: self.labels.iter().map(|label| one_line(label)).collect(),
        })
    }
}

fn points(text: &str, bare_is_points: bool) -> Option<f64> {
    let text = text.trim().to_lowercase().replace(',', ".");
    let units = [("in", 72.0), ("cm", 72.0 / 2.54), ("mm", 7.2 / 2.54), ("pt", 1.0), ("px", 0.75)];
    let with_unit = units.into_iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)));
    let (number, scale) = with_unit.or(bare_is_points.then_some((&text, 1.0)))?;
    Some(number.trim().parse::<f64>().ok()? * scale)
}
