//! Writing a run folder so that no finished row is ever lost.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::row::{self, Row};
use crate::base::text::{self, WRITE_HELP};
use crate::base::{Context, Error, Kind, Result, VERSION};
use crate::note;

pub const FORMAT: u64 = 1;
pub const RECORD: &str = "run.json";
pub const SAMPLES: &str = "samples.csv";
pub const CONTROLS: &str = "controls.csv";

/// The columns that `controls.csv` adds: which control a row is, and for `explain` the curve that it belongs to.
pub const CONTROL: &str = "control";
pub const EXPLAINS: &str = "explains";

pub fn holds_a_run(path: &Path) -> bool {
    path.join(RECORD).exists() || path.join(SAMPLES).exists()
}

/// The right to write to a folder. The kernel takes it back when the process ends, however that happens.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Creates the folder if need be.
    pub fn take(path: &Path) -> Result<Self> {
        let open = || OpenOptions::new().create(true).append(true).open(path.join(".lock"));
        let file = std::fs::create_dir_all(path).and_then(|()| open());
        let file = file
            .cannot(format_args!("write to {}", path.display()))
            .map_err(|e| e.kind(Kind::Input).help(WRITE_HELP))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::input(format!("another run is writing to {}", path.display()))
                    .help("wait for it to end, or choose another folder with --out"));
            }
            Err(TryLockError::Error(cause)) => {
                note!("warning: cannot lock {}: {cause}; start no second run there", path.display())
            }
        }
        Ok(Self { _file: file })
    }
}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}

/// How every `run.json` starts.
pub fn new_record() -> Value {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let command: Vec<String> = ["qpcliff".into()].into_iter().chain(arguments).collect();
    json!({"format": FORMAT, "version": VERSION, "command": command, "started_at": now()})
}

pub fn read_record(folder: &Path) -> Result<Value> {
    let path = folder.join(RECORD);
    let damaged = |cause: String| Error::input(format!("{} {cause}", path.display()));
    let record: Value = serde_json::from_str(&text::read(&path, 256 << 20)?)
        .map_err(|cause| damaged(format!("is not valid: {cause}")).help("restore it, or start a new run"))?;
    match record["format"].as_u64() {
        Some(1..=FORMAT) => Ok(record),
        _ => {
            Err(damaged(format!("has format {}, which this qpcliff cannot read", record["format"]))
                .help("upgrade qpcliff"))
        }
    }
}

pub fn write_record(folder: &Path, record: &Value) -> Result<()> {
    let path = folder.join(RECORD);
    text::write(&path, format!("{record:#}\n"))?;
    File::open(&path).and_then(|file| file.sync_all()).cannot(format_args!("sync {}", path.display()))
}

/// A CSV file that grows by whole, synced rows.
pub struct Journal {
    path: PathBuf,
    file: File,
    header: Vec<String>,
    len: u64,
}

impl Journal {
    /// Opens or starts a file, and shows `visit` the rows that it already holds.
    /// A torn last row is cut off, and columns that the file lacks are added.
    pub fn open(path: PathBuf, extra_columns: &[&str], mut visit: impl FnMut(Row) -> Result<()>) -> Result<Self> {
        let action = format!("open {}", path.display());
        let open =
            || OpenOptions::new().create(true).append(true).open(&path).cannot(&action).map_err(|e| e.help(WRITE_HELP));
        let damaged = |error: Error| {
            error.kind(Kind::Input).at(path.display()).help("restore the file as qpcliff wrote it, or start a new run")
        };
        open()?;
        let stored = std::fs::read(&path).cannot(&action)?;
        let content = text::decode(stored.clone());
        let whole = whole_rows(&content);
        let mut header = if whole.is_empty() { Vec::new() } else { read_rows(whole, &mut visit).map_err(damaged)? };
        if whole.len() < content.len() {
            note!("warning: the last row of {} is torn, and is measured again", path.display());
        }

        let lacking: Vec<String> =
            row::header(extra_columns).into_iter().filter(|name| !header.contains(name)).collect();
        if !lacking.is_empty() || whole.as_bytes() != stored {
            header.extend(lacking);
            text::write(&path, under_header(whole, &header)?)?;
        }
        let file = open()?;
        let len = file.metadata().cannot(&action)?.len();
        Ok(Self { path, file, header, len })
    }

    pub fn append(&mut self, rows: &[Row]) -> Result<()> {
        self.write(rows.iter().map(|row| line_of(row, &self.header)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn write(&mut self, line: Vec<u8>) -> Result<()> {
        let written = self.file.write_all(&line).and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.len += line.len() as u64,
            Err(_) => drop(self.file.set_len(self.len)),
        }
        written.cannot(format_args!("write to {}", self.path.display())).map_err(|error| {
            error.kind(Kind::Lost).help("free some space; the finished rows are kept, and --resume goes on from them")
        })
    }
}

fn line_of(row: &Row, header: &[String]) -> Result<Vec<u8>> {
    csv_line(header.iter().map(|column| text::cell(row.get(column))).collect())
}

/// A journal's rows, written again under a header that has all their columns.
fn under_header(content: &str, header: &[String]) -> Result<Vec<u8>> {
    let mut written = csv_line(header.to_vec())?;
    if !content.is_empty() {
        read_rows(content, &mut |row| line_of(&row, header).map(|line| written.extend(line)))?;
    }
    Ok(written)
}

/// A journal up to the end of its last whole row.
fn whole_rows(content: &str) -> &str {
    &content[..content.rfind('\n').map_or(0, |end| end + 1)]
}

/// Shows `visit` each row, and returns the header.
fn read_rows(content: &str, visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<Vec<String>> {
    let mut reader = csv::Reader::from_reader(content.as_bytes());
    let header: Vec<String> = reader.headers().cannot("read the header")?.iter().map(String::from).collect();
    if let Some(missing) =
        ["connections", "repeat", "status", "mops"].iter().find(|name| !header.iter().any(|own| own == *name))
    {
        return Err(Error::input(format!("there is no column `{missing}`")));
    }
    let tells_queues = header.iter().any(|column| column == "queues");
    for (record, line) in reader.records().zip(2..) {
        let mut row = Row::default();
        let cells = record.cannot("read a row")?;
        header.iter().zip(&cells).for_each(|(column, cell)| row.set(column, text::uncell(cell)));
        row.set_known("queues", row::untold_queues(row.get("source")).filter(|_| !tells_queues));
        visit(row).map_err(|error| error.at(format_args!("line {line}")))?;
    }
    Ok(header)
}

/// The rows of a run's `controls.csv`, if it has one.
pub fn read_controls(folder: &Path) -> Result<Vec<Row>> {
    let (path, mut rows) = (folder.join(CONTROLS), Vec::new());
    if path.exists() {
        let mut keep = |row| {
            rows.push(row);
            Ok(())
        };
        read_rows(whole_rows(&text::read(&path, 256 << 20)?), &mut keep).map_err(|error| error.at(path.display()))?;
    }
    Ok(rows)
}

fn csv_line(cells: Vec<String>) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    csv::Writer::from_writer(&mut line).write_record(cells).cannot("format a row")?;
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_row_is_cut_and_text_stays_text() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(SAMPLES);
        let mut row = Row::default();
        row.set("label", "=cmd|' /c calc'\n\"x\", y");
        Journal::open(path.clone(), &[], |_| unreachable!()).unwrap().append(&[row]).unwrap();
        let whole = std::fs::read_to_string(&path).unwrap();
        assert!(whole.contains("\"'=cmd") && whole.lines().count() == 2, "{whole}");
        std::fs::write(&path, format!("{whole}software,rxe0,loo")).unwrap();
        let mut labels = Vec::new();
        Journal::open(path.clone(), &[], |row| {
            labels.push(row.get("label").to_string());
            Ok(())
        })
        .unwrap();
        assert_eq!(labels, ["=cmd|' /c calc' \"x\", y"]);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), whole);
    }
}
