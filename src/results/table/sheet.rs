//! A table as people save it: any delimiter, titles above the header, and either decimal mark.

use std::borrow::Cow;
use std::cell::OnceCell;

use csv::StringRecord;

use super::spaced;
use crate::base::text::{normal_name, one_line, uncell};
use crate::base::units::is_grouped;
use crate::base::{Error, Result};

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How many lines may stand above the header.
const MOST_TITLE_LINES: usize = 200;
const FIGURES: std::ops::Range<f64> = 0.0..1e15;
const NO_FIGURE: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"];
const DIGIT_SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];

pub struct Sheet<'a> {
    /// Column names, in lower case with underscores.
    pub header: Vec<String>,
    /// The text below the header.
    body: Cow<'a, str>,
    header_line: usize,
    delimiter: u8,
    /// The columns that show which decimal mark the file uses.
    figures: Vec<usize>,
    decimal_mark: OnceCell<Option<char>>,
}

/// A row's place in the file.
pub struct Place {
    pub line: usize,
    /// The file ends in this row, with no line end.
    pub unfinished: bool,
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first line that names all the columns of one of the `required` sets.
    ///
    /// `renames` has qpcliff's name for a column with the table's own, or with the column's number.
    pub fn open(text: &'a str, required: &[[&str; 2]], figures: &[&str], renames: &[(String, String)]) -> Result<Self> {
        let lines = Vec::from_iter(text.split_inclusive('\n').take(MOST_TITLE_LINES));
        let numbers = Vec::from_iter(renames.iter().filter_map(|(_, header)| number(header)));
        let are_figures = |cells: &[String]| {
            let is_figure = |cell: &String| cell.trim().starts_with(|c: char| c.is_ascii_digit());
            numbers.iter().all(|&at| cells.get(at).is_some_and(is_figure))
        };
        let mut nearest = (0, required[0][0]);
        for (at, delimiter) in (0..lines.len()).flat_map(|at| DELIMITERS.map(|delimiter| (at, delimiter))) {
            let mut cells = cells_of(lines[at], delimiter);
            let mut header_line = at + 1;
            // Numbered columns need no header, and any title would pass for one. So the first row of figures decides.
            if !numbers.is_empty() {
                if !are_figures(&cells) {
                    continue;
                }
                let above = at.checked_sub(1).map(|above| cells_of(lines[above], delimiter));
                let unnamed = || (1..=cells.len()).map(|number| format!("column_{number}")).collect();
                cells = above.filter(|above| above.len() == cells.len()).unwrap_or_else(unnamed);
                header_line = at;
            }
            let mut header = renamed(&cells, renames);
            let has = |name: &&str| header.iter().any(|own| own == name);
            if !required.iter().any(|names| names.iter().all(has)) {
                let (found, missing): (Vec<&str>, Vec<&str>) = required[0].into_iter().partition(has);
                nearest = if found.len() > nearest.0 { (found.len(), missing[0]) } else { nearest };
                continue;
            }
            let figures = (0..header.len()).filter(|&at| figures.contains(&header[at].as_str())).collect();
            let mut body = Cow::from(&text[lines[..header_line].iter().map(|line| line.len()).sum()..]);
            if delimiter == b' ' {
                let above = header_line.checked_sub(2).map(|above| spaced::words(lines[above]).join(" "));
                let own = Vec::from_iter(cells.iter().map(String::as_str));
                body = spaced::with_tabs(&body, &own, above.as_deref().filter(|title| !title.is_empty())).into();
                header
                    .extend(renamed(&[spaced::BLOCK.into()], renames.iter().filter(|(_, own)| number(own).is_none())));
            }
            let delimiter = if delimiter == b' ' { b'\t' } else { delimiter };
            return Ok(Self { header, body, header_line, delimiter, figures, decimal_mark: OnceCell::new() });
        }
        let missing = renames.iter().find(|(name, _)| name == nearest.1).map_or(nearest.1, |(_, own)| own);
        let cause =
            if text.trim().is_empty() { "it is empty".into() } else { format!("no column is named `{missing}`") };
        let [first, second] = required[0];
        Err(Error::input(cause).help(format!(
            "start the table with a header such as `{first},{second}`, or name its columns, as in --column {first}=HEADER"
        )))
    }

    pub fn column(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.header.len()).filter(|&at| self.header[at] == name);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Error::input(format!("line {}: two columns are named `{name}`", self.header_line))
                .help("rename or remove one")),
            (first, None) => Ok(first),
        }
    }

    /// Shows `visit` each row but blank ones, and names the line in its errors.
    pub fn each_row(&self, mut visit: impl FnMut(&StringRecord, &Place) -> Result<()>) -> Result<()> {
        let mut rows = reader(&self.body, self.delimiter);
        let mut row = StringRecord::new();
        let mut start = 0;
        let mut line = self.header_line + 1;
        while rows.read_record(&mut row).map_err(|cause| Error::input(format!("line {line}: {cause}")))? {
            let end = rows.position().byte() as usize;
            let raw = &self.body[start..end];
            let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
            let place = Place { line: line + blank_lines, unfinished: !raw.ends_with('\n') };
            start = end;
            line += raw.bytes().filter(|&byte| byte == b'\n').count();
            if row.iter().any(|cell| !cell.trim().is_empty()) {
                let outcome = self.check_shape(&row, raw).and_then(|()| visit(&row, &place));
                outcome.map_err(|error| error.at(format_args!("line {}", place.line)))?;
            }
        }
        Ok(())
    }

    fn check_shape(&self, row: &StringRecord, raw: &str) -> Result<()> {
        if row.as_slice().contains('\n') && raw.matches('"').count() % 2 == 1 {
            return Err(Error::input("a quotation mark is never closed").help("close it, or remove it"));
        }
        let named = self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let surplus = row.iter().skip(named).any(|cell| !cell.trim().is_empty());
        if surplus && row.len() > self.header.len() && !raw.trim_start().starts_with('#') {
            let shown: String = one_line(raw.trim()).chars().take(60).collect();
            return Err(Error::input(format!("`{shown}` has {} cells, and the header has {named}", row.len()))
                .help("write numbers without commas (1024, 2.5), or put them in quotation marks"));
        }
        Ok(())
    }

    /// Reads a figure that is not negative. Empty cells, `NA` and the like hold none.
    pub fn figure(&self, cell: &str) -> Result<Option<f64>> {
        let is_plain = |number: &f64| self.delimiter == b',' && FIGURES.contains(number);
        if let Some(number) = cell.parse().ok().filter(is_plain) {
            return Ok(Some(number));
        }
        if NO_FIGURE.iter().any(|word| word.eq_ignore_ascii_case(cell)) {
            return Ok(None);
        }
        let mark = match shown_mark(cell) {
            Some(mark) => mark,
            None if !cell.contains(',') && (self.delimiter == b',' || !cell.contains('.')) => '.',
            None => self.decimal_mark().or((!cell.contains(',')).then_some('.')).ok_or_else(|| {
                let whole = cell.replace(',', "");
                let fraction = cell.replace(',', ".");
                Error::input(format!("`{cell}` may mean {fraction} or {whole}"))
                    .help(format!("write it as {fraction} or as {whole}"))
            })?,
        };
        let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
        let spacer = DIGIT_SPACERS.into_iter().chain([',', '.']).find(|&spacer| is_grouped(whole, spacer));
        let number = match spacer {
            None if mark == '.' => cell.parse::<f64>(),
            _ => format!("{}.{fraction}", whole.replace(spacer.as_slice(), "")).parse(),
        };
        number.ok().filter(|number| FIGURES.contains(number)).map(Some).ok_or_else(|| {
            Error::input(format!("`{}` is not a figure", one_line(cell)))
                .help("write a number from 0 up, such as 12.5, with no unit; leave the cell empty if there is none")
        })
    }

    /// An amount without the points that group its digits, where the file's decimal mark is a comma, or without its
    /// exponent, which R writes for 100,000.
    pub fn ungrouped(&self, cell: &str) -> Option<String> {
        let scientific = cell
            .contains(['e', 'E'])
            .then(|| cell.parse::<f64>().ok())
            .flatten()
            .filter(|number| FIGURES.contains(number));
        let is_pointed = is_grouped(cell, '.') && self.decimal_mark() == Some(',');
        is_pointed.then(|| cell.replace('.', "")).or(scientific.map(|number| number.to_string()))
    }

    /// The decimal mark, if the figures show one and only one.
    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            let rows = reader(&self.body, self.delimiter).into_records().flatten();
            let mut marks = rows.flat_map(|row| {
                self.figures.iter().filter_map(|&at| shown_mark(cell(&row, Some(at)))).collect::<Vec<_>>()
            });
            let first = marks.next()?;
            marks.all(|mark| mark == first).then_some(first)
        })
    }
}

fn cells_of(line: &str, delimiter: u8) -> Vec<String> {
    match delimiter {
        b' ' => spaced::words(line).into_iter().map(String::from).collect(),
        _ => reader(line, delimiter)
            .into_records()
            .flatten()
            .next()
            .unwrap_or_default()
            .iter()
            .map(String::from)
            .collect(),
    }
}

/// The place of a column that is given by its number.
fn number(header: &str) -> Option<usize> {
    header.parse::<usize>().ok()?.checked_sub(1)
}

/// The names of the columns. One whose name is given to another keeps it with a prefix.
fn renamed<'a>(cells: &[String], renames: impl IntoIterator<Item = &'a (String, String)>) -> Vec<String> {
    let own: Vec<String> = cells.iter().map(|cell| column_name(cell)).collect();
    let mut names = own.clone();
    for (name, header) in renames {
        let place = number(header).or_else(|| own.iter().position(|own| *own == column_name(header)));
        if let Some(place) = place.filter(|&place| place < names.len()) {
            names.iter_mut().filter(|other| *other == name).for_each(|other| *other = format!("own_{name}"));
            names[place] = name.clone();
        }
    }
    names
}

/// A row's text in a column; empty if the file has no such column.
pub fn cell(row: &StringRecord, column: Option<usize>) -> &str {
    let text = column.and_then(|at| row.get(at)).unwrap_or_default().trim();
    // A space after the delimiter hides the quotation marks from the CSV reader.
    uncell(text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|t| !t.contains('"')).unwrap_or(text))
}

pub fn column_name(cell: &str) -> String {
    let name = normal_name(cell.trim_matches([' ', '#', '"', '*', ':', '\u{a0}']));
    match name.as_str() {
        "mops/s" | "mop/s" | "throughput_(mops)" | "throughput_(mops/s)" => "mops".into(),
        "size_(b)" | "size_(bytes)" => "size".into(),
        _ => name,
    }
}

/// The decimal mark that a number proves by itself. `1,024` and `1.024` prove none.
fn shown_mark(number: &str) -> Option<char> {
    let last = number.chars().rfind(|c| matches!(c, ',' | '.'))?;
    (number.starts_with(|c: char| c.is_ascii_digit() || c == last) && !is_grouped(number, last)).then_some(last)
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}
