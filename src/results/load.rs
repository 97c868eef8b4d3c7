//! From the inputs that a user names to a dataset.

use std::path::Path;

use super::dataset::{Dataset, Input};
use super::folder::{FILE_LIMIT, RECORD, SAMPLES};
use super::record::RunRecord;
use super::{gather, published};
use crate::base::text::{self, one_line};
use crate::base::{Error, Result, note};

/// How many of a file's oddities are spelled out.
const MOST_REMARKS: usize = 5;

impl Dataset {
    /// Reads a run folder, `published`, or any CSV file with the columns `connections` and `mops`.
    pub fn load(input: &str) -> Result<Self> {
        Self::load_all(&[input])
    }

    /// Reads several inputs, whose series stay apart. One that is given twice counts once.
    pub fn load_all(inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let mut dataset = Self::empty();
        let mut paths: Vec<&Path> = Vec::new();
        let mut series = Vec::new();
        for path in inputs.iter().map(AsRef::as_ref) {
            match published::select(&path.to_string_lossy()) {
                Some(selected) => series.extend(selected?),
                None if paths.contains(&path) => {}
                None => paths.push(path),
            }
        }
        for path in &paths {
            let unique = paths.iter().filter(|other| short_name(other) == short_name(path)).count() == 1;
            dataset.add_path(path, &if unique { short_name(path) } else { path.display().to_string() })?;
        }
        if !series.is_empty() {
            dataset.add_csv(published::NAME, &published::csv(&series))?;
        }
        Ok(dataset)
    }

    fn add_path(&mut self, path: &Path, name: &str) -> Result<()> {
        let file = if path.is_dir() { path.join(SAMPLES) } else { path.to_path_buf() };
        if path.is_dir() && !file.exists() {
            return Err(Error::input(format!("{} holds no {SAMPLES}", path.display()))
                .help("give a folder that `qpcliff run` wrote, or a CSV file"));
        }
        let record = (path.is_dir() && path.join(RECORD).exists()).then(|| RunRecord::read(path)).transpose()?;
        let input = Input {
            name: one_line(name),
            given: path.display().to_string(),
            file: file.clone(),
            record,
            ..Input::default()
        };
        let remarks = self.add(input, &text::read(&file, FILE_LIMIT)?).map_err(|error| error.at(file.display()))?;
        remarks.iter().take(MOST_REMARKS).for_each(|remark| note!("warning: {}: {remark}", file.display()));
        if remarks.len() > MOST_REMARKS {
            note!("warning: {}: and {} more like these", file.display(), remarks.len() - MOST_REMARKS);
        }
        Ok(())
    }

    /// Adds the rows of a CSV text, with `name` as their `input`. Returns what the user should be told about them.
    pub fn add_csv(&mut self, name: &str, text: &str) -> Result<Vec<String>> {
        self.add(Input { name: name.into(), given: name.into(), ..Input::default() }, text)
    }

    fn add(&mut self, mut input: Input, text: &str) -> Result<Vec<String>> {
        let remarks = gather::read(self, &mut input, text)?;
        self.points.sort_by_key(|point| (point.setting, point.connections));
        self.inputs.push(input);
        Ok(remarks)
    }
}

/// A folder's name, or a file's without its extension.
fn short_name(path: &Path) -> String {
    let whole = path.canonicalize().ok().filter(|_| path.is_dir());
    let name = whole.as_deref().map_or(path.file_stem(), Path::file_name);
    name.unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
