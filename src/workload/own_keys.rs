//! The keys that belong to an app. It declares them with `keys!`, and reads them back from a point as that struct.

use std::collections::BTreeMap;

use super::{Key, Keyed};
use crate::base::Result;

words! {
    enum AppName {
        Raw = "raw",
        Echo = "echo",
        Herd = "herd",
        Sequencer = "sequencer",
        Atomics = "atomics",
        Drtm = "drtm",
        WriteProbe = "write-probe",
    }
}

/// What a group of keys decides. It sets their place among the columns, and in the names of series.
#[derive(Clone, Copy, PartialEq)]
pub enum Concern {
    /// Which of its designs the app runs.
    Design,
    /// Which verbs carry its messages.
    Carriers,
    /// How much it does, and with what data.
    Load,
}

/// A `keys!` struct of an app, without its type.
pub struct KeyGroup {
    pub concern: Concern,
    pub keys: fn() -> &'static [Key],
    /// Checks a value of a key, and spells it as the samples do.
    pub spell: fn(key: &str, text: &str) -> Result<String>,
    pub default_of: fn(key: &str) -> String,
    /// The keys that may change from sample to sample on one set of connections.
    pub free_to_vary: &'static [&'static str],
}

impl KeyGroup {
    pub const fn of<K: Keyed>(concern: Concern) -> Self {
        Self {
            concern,
            keys: K::keys,
            spell: |key, text| Ok(K::from_pairs(&[(key, text)])?.get(key).unwrap_or_default()),
            default_of: |key| OwnKeys::default().read::<K>().get(key).unwrap_or_default(),
            free_to_vary: &[],
        }
    }

    pub fn key(&self, name: &str) -> Option<&'static Key> {
        (self.keys)().iter().find(|key| key.name == name)
    }
}

/// The values of an app's own keys. Each has passed its key's parser.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnKeys(BTreeMap<&'static str, String>);

impl OwnKeys {
    /// The values as the struct that declared them. It parses, so a measuring loop keeps the result.
    pub fn read<K: Keyed>(&self) -> K {
        let pairs: Vec<_> = self.0.iter().filter(|(key, _)| K::has(key)).collect();
        K::from_pairs(&pairs).expect("each value was checked when it was set")
    }

    pub fn get(&self, key: &str) -> Option<&String> {
        self.0.get(key)
    }

    pub fn set(&mut self, group: &KeyGroup, key: &'static Key, text: &str) -> Result<()> {
        self.0.insert(key.name, (group.spell)(key.name, text)?);
        Ok(())
    }

    pub fn reset(&mut self, group: &KeyGroup, key: &'static Key) {
        self.0.insert(key.name, (group.default_of)(key.name));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }
}
