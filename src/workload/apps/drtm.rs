//! The one-sided mix of DrTM-KV: a GET is a READ, and a PUT is two fetch-adds, as for taking and releasing a lock.

use super::app::{App, SCALING_KEYS};
use super::key_space::{KEY_SPACE, KeySpace};
use super::onesided;
use crate::workload::Keyed;

pub static APP: App = App {
    title: "The one-sided store of DrTM-KV",
    own_keys: &[KEY_SPACE],
    uses: |_, key| SCALING_KEYS.contains(&key) || KeySpace::has(key),
    defaults: |_| &[],
    columns: onesided::COLUMNS,
    check: |_| Ok(()),
    headline: None,
};
