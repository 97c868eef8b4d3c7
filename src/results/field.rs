//! What describes a curve: where its figures came from, and its workload keys. A misspelt field does not compile.

use crate::base::error::suggest;
use crate::base::text::normal_name;
use crate::base::{Error, Result};
use crate::workload::{Keyed, Point};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field(&'static str);

/// Declares the fields that are members of [`Point`].
macro_rules! point_fields {
    ($($constant:ident = $member:ident),* $(,)?) => {$(
        pub const $constant: Self = {
            let _ = std::mem::offset_of!(Point, $member);
            Self(stringify!($member))
        };
    )*};
}

impl Field {
    /// The name that another tool's table gives a curve.
    pub const SERIES: Self = Self("series");
    /// The folder or the file that the rows were read from.
    pub const INPUT: Self = Self("input");
    pub const LABEL: Self = Self("label");
    pub const SOURCE: Self = Self("source");
    pub const NIC: Self = Self("nic");
    pub const PATH: Self = Self("path");
    /// No column: in figures, it stands for `input`, `label` and `nic` together, under the set-up's one name.
    pub const SET_UP: Self = Self("set-up");

    /// No column either: a figure whose x axis has words, such as `control`.
    pub const fn of_words(name: &'static str) -> Self {
        Self(name)
    }

    point_fields! {
        APP = app, VERB = verb, TRANSPORT = transport, MULTIPLEX = multiplex, INITIATORS = initiators, RECEIVERS = receivers,
        TOPOLOGY = topology, PEERS = peers, CONNECTIONS = connections, RESIDENT = resident, SIZE = size, MIX = mix,
        RATE = rate, WORKERS = workers, WINDOW = window, BATCH = batch, BURST = burst, INLINE = inline, MEMORY = memory,
        REGIONS = regions, PAGES = pages, QUEUES = queues, SRQ = srq, MTU = mtu, RELAXED_ORDERING = relaxed_ordering,
        TCLASS = tclass, SERVICE_LEVEL = service_level,
    }

    /// Those that say where a figure came from. Rows that differ in one are never merged.
    pub const ORIGIN: [Self; 6] = [Self::SERIES, Self::INPUT, Self::LABEL, Self::SOURCE, Self::NIC, Self::PATH];

    /// Every workload key.
    pub fn keys() -> impl Iterator<Item = Self> + Clone {
        Point::keys().iter().map(|key| Self(key.name))
    }

    /// The workload keys that the points of a curve against connections share.
    pub fn of_workload() -> impl Iterator<Item = Self> + Clone {
        Self::keys().filter(|&key| key != Self::CONNECTIONS)
    }

    /// All that describes such a curve.
    pub fn of_curve() -> impl Iterator<Item = Self> + Clone {
        Self::ORIGIN.into_iter().chain(Self::of_workload())
    }

    /// The one of some fields that a user has named.
    pub fn named(name: &str, among: impl Iterator<Item = Self> + Clone) -> Result<Self> {
        let name = normal_name(name);
        let unknown =
            || Error::input(format!("unknown key `{name}`")).help(suggest(&name, among.clone().map(Self::name)));
        among.clone().find(|field| normal_name(field.0) == name).ok_or_else(unknown)
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn names(fields: &[Self]) -> Vec<&'static str> {
        fields.iter().map(|field| field.0).collect()
    }

    pub fn is_origin(self) -> bool {
        Self::ORIGIN.contains(&self)
    }
}

impl AsRef<str> for Field {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.0)
    }
}
