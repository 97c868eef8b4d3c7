//! One key with its values, and where they were given.

use serde_json::{Map, Value};

use super::list;
use crate::base::text::normal_name;
use crate::base::{Error, Result};
use crate::workload::{Keyed, Point};

/// A `[cluster.host.NAME]` table.
pub struct HostTable {
    pub name: String,
    pub place: String,
    pub entries: Vec<Entry>,
}

/// `key = values`, from a file or from `--set`.
#[derive(Clone)]
pub struct Entry {
    pub key: String,
    /// Values and ranges, not yet parsed.
    pub items: Vec<String>,
    pub place: String,
    /// `--set` reaches every workload table, so it may meet one where its key has no meaning.
    pub is_override: bool,
}

impl Entry {
    pub fn from_set(set: &str) -> Result<Self> {
        let place = format!("--set {set}");
        let (key, value) = set
            .split_once('=')
            .ok_or_else(|| Error::input("there is no `=`").help("write --set KEY=VALUE").at(&place))?;
        let key = normal_name(key);
        let items = match key.as_str() {
            "hosts" => list::items(value),
            _ if Point::has(&key) => list::split_override(value).map_err(|e| e.at(&place))?,
            _ => vec![value.into()],
        };
        Ok(Self { key, items, place, is_override: true })
    }

    /// The entries of one table that a JSON file records.
    pub fn from_record(table: &Map<String, Value>, file: &str) -> Vec<Self> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let entries = table.iter().filter(|(_, value)| !value.is_object());
        let entry = |(key, value): (&String, &Value)| {
            let items = value.as_array().map_or_else(|| vec![text(value)], |items| items.iter().map(text).collect());
            Self { key: key.clone(), items, place: file.into(), is_override: false }
        };
        entries.map(entry).collect()
    }

    pub fn single(&self) -> Result<String> {
        match self.items.as_slice() {
            [item] => Ok(item.clone()),
            items if self.key == "cores" && !items.is_empty() => Ok(items.join(",")),
            _ => Err(Error::input(format!("`{}` takes one value", self.key))
                .help("only workload keys take lists and ranges")
                .at(&self.place)),
        }
    }
}

/// Fills a struct of single-valued keys, passing over the entries of other structs.
pub fn settings<K: Keyed>(entries: &[Entry]) -> Result<K> {
    let mut keyed = K::default();
    for entry in entries.iter().filter(|entry| K::has(&entry.key)) {
        keyed.set(&entry.key, &entry.single()?).map_err(|error| error.at(&entry.place))?;
    }
    keyed.settle(&|name| entries.iter().any(|entry| entry.key == name));
    Ok(keyed)
}
