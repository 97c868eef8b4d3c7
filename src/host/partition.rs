//! Which InfiniBand partition the hosts' QPs join.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

const FULL_MEMBER: u16 = 0x8000;

/// An entry of a port's table of partition keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionKey {
    pub index: u16,
    pub value: u16,
}

impl PartitionKey {
    /// `None` for an empty entry.
    pub fn new(index: u16, value: u16) -> Option<Self> {
        (value & !FULL_MEMBER != 0).then_some(Self { index, value })
    }

    /// Two limited members of a partition cannot reach each other.
    pub fn is_full_member(self) -> bool {
        self.value & FULL_MEMBER != 0
    }
}

impl std::fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#06x}", self.value)
    }
}

/// Each NIC's key of a partition, if all are in it and can reach each other there.
fn keys_in(partition: u16, tables: &[&[PartitionKey]]) -> Option<Vec<PartitionKey>> {
    let key_of = |table: &&[PartitionKey]| {
        let members = table.iter().copied().filter(|key| (key.value ^ partition) & !FULL_MEMBER == 0);
        members.min_by_key(|key| !key.is_full_member())
    };
    tables.iter().map(key_of).collect::<Option<Vec<_>>>().filter(|keys| limited_members(keys) <= 1)
}

fn limited_members(keys: &[PartitionKey]) -> usize {
    keys.iter().filter(|key| !key.is_full_member()).count()
}

/// A key from each NIC's table: of the `wanted` partition, or else of the first in which all are full members.
/// There are none where a table cannot be read, and QPs then take its first entry.
pub fn choose(tables: &[&[PartitionKey]], wanted: Option<u16>) -> Result<Vec<PartitionKey>> {
    if tables.is_empty() || wanted.is_none() && tables.iter().any(|table| table.is_empty()) {
        return Ok(Vec::new());
    }
    let candidates = wanted.map_or_else(|| tables[0].iter().map(|key| key.value).collect(), |key| vec![key]);
    let usable = candidates.into_iter().filter_map(|partition| keys_in(partition, tables));
    usable.min_by_key(|keys| limited_members(keys)).ok_or_else(|| {
        let mut tables: Vec<String> = tables.iter().map(|table| listed(table)).collect();
        tables.dedup();
        let place = wanted.map_or("any partition".into(), |key| format!("the partition {key:#06x}"));
        Error::input(format!("the hosts cannot reach each other in {place}; their keys are {}", tables.join(", and ")))
            .help("set `pkey` to a partition that all hosts are full members of, or ask the fabric's administrator")
    })
}

pub fn listed(keys: &[PartitionKey]) -> String {
    keys.iter().map(PartitionKey::to_string).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(tables: &[&[u16]], wanted: Option<u16>) -> Option<Vec<u16>> {
        let keys = |table: &&[u16]| {
            table.iter().zip(0..).filter_map(|(&value, index)| PartitionKey::new(index, value)).collect()
        };
        let tables: Vec<Vec<PartitionKey>> = tables.iter().map(keys).collect();
        let keys = choose(&tables.iter().map(Vec::as_slice).collect::<Vec<_>>(), wanted).ok()?;
        Some(keys.iter().map(|key| key.index).collect())
    }

    #[test]
    fn hosts_meet_where_they_are_full_members() {
        assert_eq!(indices(&[&[0xffff, 0x8001], &[0xffff, 0x8001]], None), Some(vec![0, 0]));
        assert_eq!(indices(&[&[0xffff, 0x8001], &[0x7fff, 0, 0x8001]], None), Some(vec![1, 2]));
        assert_eq!(indices(&[&[0xffff], &[0x7fff]], None), Some(vec![0, 0]));
        assert_eq!(indices(&[&[0xffff, 0x8001], &[0x8001, 0xffff]], Some(1)), Some(vec![1, 0]));
        assert_eq!(indices(&[&[0x7fff], &[0x7fff]], None), None);
        assert_eq!(indices(&[&[0xffff], &[0xffff]], Some(0x8002)), None);
    }
}
