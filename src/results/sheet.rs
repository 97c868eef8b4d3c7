//! A table as people save it: any delimiter, titles above the header, and either decimal mark.

use std::cell::OnceCell;

use csv::StringRecord;

use crate::base::text::{normal_name, one_line, uncell};
use crate::base::units::is_grouped;
use crate::base::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines may stand above the header.
const MOST_TITLE_LINES: usize = 200;
const FIGURES: std::ops::Range<f64> = 0.0..1e15;
const NO_FIGURE: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"];
const DIGIT_SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];

pub struct Sheet<'a> {
    /// Column names, in lower case with underscores.
    pub header: Vec<String>,
    /// The text below the header.
    body: &'a str,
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
    /// Takes the first line that names every `required` column as the header.
    pub fn open(text: &'a str, required: &[&str], figures: &[&str]) -> Result<Self> {
        let mut end = 0;
        let mut nearest = (0, required[0]);
        for (line, header_line) in text.split_inclusive('\n').zip(1..=MOST_TITLE_LINES) {
            end += line.len();
            for delimiter in DELIMITERS {
                let cells = reader(line, delimiter).into_records().flatten().next().unwrap_or_default();
                let header: Vec<String> = cells.iter().map(column_name).collect();
                let (found, missing): (Vec<&str>, Vec<&str>) =
                    required.iter().partition(|&name| header.iter().any(|own| own == name));
                if missing.is_empty() {
                    let figures = (0..header.len()).filter(|&at| figures.contains(&header[at].as_str())).collect();
                    let body = &text[end..];
                    let decimal_mark = OnceCell::new();
                    return Ok(Self { header, body, header_line, delimiter, figures, decimal_mark });
                }
                if found.len() > nearest.0 {
                    nearest = (found.len(), missing[0]);
                }
            }
        }
        let cause =
            if text.trim().is_empty() { "it is empty".into() } else { format!("no column is named `{}`", nearest.1) };
        Err(Error::input(cause).help(format!("start the table with a header such as `{}`", required.join(","))))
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
        let mut rows = reader(self.body, self.delimiter);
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

    /// An amount without the points that group its digits, where the file's decimal mark is a comma.
    pub fn ungrouped(&self, cell: &str) -> Option<String> {
        (is_grouped(cell, '.') && self.decimal_mark() == Some(',')).then(|| cell.replace('.', ""))
    }

    /// The decimal mark, if the figures show one and only one.
    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            let rows = reader(self.body, self.delimiter).into_records().flatten();
            let mut marks = rows.flat_map(|row| {
                self.figures.iter().filter_map(|&at| shown_mark(cell(&row, Some(at)))).collect::<Vec<_>>()
            });
            let first = marks.next()?;
            marks.all(|mark| mark == first).then_some(first)
        })
    }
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
