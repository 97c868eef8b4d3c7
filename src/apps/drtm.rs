//! The one-sided mix of DrTM-KV: a GET is a READ, and a PUT is two fetch-adds, as for taking and releasing a lock.

use super::App;
use super::app::SCALING_KEYS;
use super::key_space::{KEY_SPACE, KeySpace};
use super::onesided::{self, Mix, OneSided};
use crate::workload::{AppName, Keyed, Point};

pub static APP: App = App {
    name: AppName("drtm"),
    title: "The one-sided store of DrTM-KV",
    own_keys: &[KEY_SPACE],
    uses: |_, key| SCALING_KEYS.contains(&key) || KeySpace::has(key),
    defaults: |_| &[],
    columns: onesided::COLUMNS,
    engine: |_| &OneSided { mix },
    headline: None,
};

fn mix(point: &Point) -> Mix {
    let KeySpace { keys, key_order, put_share } = point.own.read();
    Mix {
        items: keys,
        item_bytes: 64,
        item_order: key_order,
        update_share: put_share as f32,
        adds_per_update: 2,
        ..Mix::ONE_WORD
    }
}
