//! A table as people save it: any delimiter, titles above the header, and either decimal mark.

use std::borrow::Cow;
use std::cell::OnceCell;

use csv::StringRecord;

use super::{spaced, units};
use crate::base::text::{normal_name, one_line, uncell};
use crate::base::units::is_grouped;
use crate::base::{Error, Result, pattern};
use crate::results::dataset::Metric;

const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How many lines may stand above the header.
const MOST_TITLE_LINES: usize = 200;
const FIGURES: std::ops::Range<f64> = 0.0..1e15;
const NO_FIGURE: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"];
const DIGIT_SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];
const HEADER_HELP: &str =
    "start the table with a header such as `connections,mops`, or name its columns, as in --column connections=HEADER";

pub struct Sheet<'a> {
    /// Column names, in lower case with underscores.
    pub header: Vec<String>,
    /// The same as they were written.
    written: Vec<String>,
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
    pub fn open(text: &'a str, required: &[[&str; 2]], renames: &[(String, String)]) -> Result<Self> {
        let lines = Vec::from_iter(text.split_inclusive('\n').take(MOST_TITLE_LINES));
        let is_numeric = |name: &str| name.parse::<Metric>().is_ok() || required.iter().any(|names| names[0] == name);
        let are_figures = |cells: &[String]| {
            let numeric = renames.iter().filter(|(name, _)| is_numeric(name)).filter_map(|(_, header)| number(header));
            let own = Vec::from_iter(numeric.map(|at| cells.get(at).map_or("?", |cell| cell.trim_matches([' ', '*']))));
            let is_figure = |cell: &&str| cell.starts_with(|c: char| c.is_ascii_digit());
            own.iter().all(|cell| is_figure(cell) || is_no_figure(cell)) && own.iter().any(is_figure)
        };
        // Where only a column of names is given by its number, the header names the others.
        let is_numbered = renames.iter().any(|(name, header)| is_numeric(name) && number(header).is_some());
        let mut nearest = Vec::new();
        for (at, delimiter) in (0..lines.len()).flat_map(|at| DELIMITERS.map(|delimiter| (at, delimiter))) {
            let mut cells = cells_of(lines[at], delimiter);
            let mut header_line = at + 1;
            // Numbered columns need no header, and any title would pass for one. So the first row of figures decides.
            if is_numbered {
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
                let sought = required.iter().flatten().copied().chain(renames.iter().map(|(name, _)| name.as_str()));
                let found = Vec::from_iter(sought.filter(has));
                nearest = if found.len() > nearest.len() { found } else { nearest };
                continue;
            }
            require_one_column_each(&cells, renames)?;
            let figures = (0..header.len()).filter(|&at| header[at].parse::<Metric>().is_ok()).collect();
            let mut body = Cow::from(&text[lines[..header_line].iter().map(|line| line.len()).sum()..]);
            if delimiter == b'|' {
                // Markdown's rule under the header, and its marks for bold and code.
                body = pattern!(r"(?m)^[-|: ]+$|\*\*|`").replace_all(&body, "").into_owned().into();
            } else if delimiter == b' ' {
                let above = header_line.checked_sub(2).map(|above| spaced::words(lines[above]).join(" "));
                let own = Vec::from_iter(cells.iter().map(String::as_str));
                body = spaced::with_tabs(&body, &own, above.as_deref().filter(|title| !title.is_empty())).into();
                header
                    .extend(renamed(&[spaced::BLOCK.into()], renames.iter().filter(|(_, own)| number(own).is_none())));
            }
            let delimiter = if delimiter == b' ' { b'\t' } else { delimiter };
            return Ok(Self {
                header,
                written: cells,
                body,
                header_line,
                delimiter,
                figures,
                decimal_mark: OnceCell::new(),
            });
        }
        Err(if text.trim().is_empty() {
            Error::input("it is empty").help(HEADER_HELP)
        } else {
            what_is_missing(&nearest, renames, is_numbered)
        })
    }

    /// What a header ends with in brackets, as in `size (KB)`.
    pub fn bracketed(&self, column: usize) -> Option<&str> {
        units::bracketed(self.written.get(column)?).map(|(_, unit)| unit)
    }

    /// What turns the bare numbers of a metric's column into qpcliff's unit.
    pub fn factor(&self, metric: Metric, column: usize) -> Result<f64> {
        let unit = self.written.get(column).and_then(|header| units::of_header(header));
        unit.map_or(Ok(1.0), |unit| units::factor(metric, unit))
            .map_err(|error| error.at(format_args!("line {}", self.header_line)))
    }

    pub fn column(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.header.len()).filter(|&at| self.header[at] == name);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Error::input(format!("line {}: two columns are named `{name}`", self.header_line))
                .help("rename or remove one")),
            (first, None) => Ok(first),
        }
    }

    /// The rows, unchecked.
    pub fn rows(&self) -> impl Iterator<Item = StringRecord> {
        reader(&self.body, self.delimiter).into_records().flatten()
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
        if is_no_figure(cell) {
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
                .help("write a number from 0 up, such as 12.5 or 12.5 Mops; leave the cell empty if there is none")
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
            let mut marks = self.rows().flat_map(|row| {
                self.figures
                    .iter()
                    .filter_map(|&at| shown_mark(units::split(cell(&row, Some(at))).0))
                    .collect::<Vec<_>>()
            });
            let first = marks.next()?;
            marks.all(|mark| mark == first).then_some(first)
        })
    }
}

fn is_no_figure(cell: &str) -> bool {
    NO_FIGURE.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Why no line is a header. `found` are the names that the likeliest line has.
fn what_is_missing(found: &[&str], renames: &[(String, String)], is_numbered: bool) -> Error {
    let unmatched = renames.iter().find(|(name, _)| !found.contains(&name.as_str())).map(|(_, own)| own.as_str());
    let missing = match (unmatched, found.contains(&"connections")) {
        _ if is_numbered && found.is_empty() => {
            return Error::input("no row has figures in the columns that --column gives by number")
                .help("count the columns from 1");
        }
        (None, true) if found.contains(&"gbps") => {
            return Error::input("the table has `gbps` but no `size`, so its rate in Mops is not known")
                .help("add a column `size` with the bytes of a message, or name one with --column size=HEADER");
        }
        (Some(own), _) => own,
        (None, true) => "mops",
        (None, false) => "connections",
    };
    Error::input(format!("no column is named `{missing}`")).help(HEADER_HELP)
}

/// A name may be given twice, for inputs with different headers, but not for two columns of one table.
fn require_one_column_each(cells: &[String], renames: &[(String, String)]) -> Result<()> {
    let placed = Vec::from_iter(renames.iter().filter_map(|(name, header)| Some((name, place_of(header, cells)?))));
    match placed.iter().find(|(name, at)| placed.iter().any(|(other, other_at)| other == name && other_at != at)) {
        Some((name, _)) => Err(Error::input(format!("`{name}` is given more than once, for different columns")).help(
            "read one column at a time, or put them under each other and name each row's curve in a column `series`",
        )),
        None => Ok(()),
    }
}

fn place_of(header: &str, cells: &[String]) -> Option<usize> {
    let by_name = || cells.iter().position(|own| column_name(own) == column_name(header));
    number(header).or_else(by_name).filter(|&place| place < cells.len())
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
    let mut names: Vec<String> = cells.iter().map(|cell| column_name(cell)).collect();
    for (at, cell) in cells.iter().enumerate() {
        if let Some(metric) = units::metric_of(cell).filter(|metric| names.iter().all(|name| name != metric.word())) {
            names[at] = metric.to_string();
        }
    }
    for (name, header) in renames {
        if let Some(place) = place_of(header, cells) {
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
