//! The values that workload keys take.

use std::fmt;
use std::str::FromStr;

use super::key::{Written, amount, choose, fraction};
use crate::base::{Error, Result};

pub const MAX_CONNECTIONS: u64 = 1 << 20;
pub const MAX_HOSTS: u64 = 1024;
pub const MAX_WORKERS: u64 = 1024;

words! {
    enum Verb {
        Read = "read",
        Write = "write",
        WriteImm = "write-imm",
        Send = "send",
        FetchAdd = "fetch-add",
        CompareSwap = "compare-swap",
    }
}

impl Verb {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::FetchAdd | Self::CompareSwap)
    }

    /// Whether data comes back, so that `rd_atomic` bounds it and it cannot be inlined.
    pub fn fetches(self) -> bool {
        self == Self::Read || self.is_atomic()
    }

    /// Whether it consumes a receive at the responder.
    pub fn is_two_sided(self) -> bool {
        matches!(self, Self::Send | Self::WriteImm)
    }

    pub fn default_size(self) -> u32 {
        if self.is_atomic() { 8 } else { 64 }
    }

    /// Ranks verbs so that the queues and buffers of one serve all those below it. Atomics cut memory more finely
    /// than other verbs, and two-sided ones need receives.
    pub fn demands(self) -> impl Ord {
        (self.is_two_sided(), !self.is_atomic())
    }
}

words! {
    /// The role of the NIC under test.
    enum Topology { Outbound = "outbound", Inbound = "inbound", AllToAll = "all-to-all" }
}

words! {
    enum Inline { Auto = "auto", On = "on", Off = "off" }
}

impl Inline {
    pub fn parse(text: &str) -> Result<Self> {
        text.parse()
            .or_else(|error| super::key::flag(text).map(|on| if on { Self::On } else { Self::Off }).or(Err(error)))
    }
}

words! {
    /// Whether QPs get a thread domain and rings of our own, or the provider's locks and allocation.
    enum QueueTuning { Tuned = "tuned", Plain = "plain" }
}

words! {
    enum Pages { Auto = "auto", Small = "4K", Huge = "2M" }
}

impl Pages {
    pub fn parse(text: &str) -> Result<Self> {
        crate::base::units::parse_amount(text).map_or_else(|_| text.parse(), |n| crate::base::units::compact(n).parse())
    }
}

/// A number, or a word for "choose it for me".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chosen {
    Word(&'static str),
    Number(u32),
}

impl Chosen {
    pub const AUTO: Self = Self::Word("auto");
    pub const ALL: Self = Self::Word("all");
    pub const MAX: Self = Self::Word("max");
    pub const EXACT: Self = Self::Word("exact");

    pub fn parser(words: &'static [&'static str], least: u64, most: u64) -> impl Fn(&str) -> Result<Self> {
        move |text| {
            if !text.starts_with(|c: char| c.is_alphabetic()) {
                return amount(least, most)(text).map(Self::Number);
            }
            let help = || format!("give a number or {}", words.join(" or "));
            choose(text, words).map(|index| Self::Word(words[index])).map_err(|error| error.help(help()))
        }
    }

    pub fn number(self) -> Option<u32> {
        match self {
            Self::Number(number) => Some(number),
            Self::Word(_) => None,
        }
    }
}

impl Default for Chosen {
    fn default() -> Self {
        Self::AUTO
    }
}

impl Written for Chosen {
    fn written(&self) -> String {
        match self {
            Self::Word(word) => word.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

pub fn mtu(text: &str) -> Result<Chosen> {
    let mtu = Chosen::parser(&["auto"], 256, 4096)(text)?;
    match mtu.number() {
        Some(bytes) if !bytes.is_power_of_two() => {
            Err(Error::input(format!("{bytes} is no path MTU")).help("choose 256, 512, 1024, 2048 or 4096"))
        }
        _ => Ok(mtu),
    }
}

/// How the next of several things is picked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PickOrder {
    #[default]
    Random,
    RoundRobin,
    /// The k-th is picked in proportion to 1 / k^exponent.
    Zipf(f64),
    /// At random from a set that holds this share of them, and slides slowly over all.
    Sliding(f64),
}

impl PickOrder {
    /// How many of `count` things the picks of one moment are drawn from.
    pub fn in_play(self, count: u32) -> u32 {
        match self {
            Self::Sliding(share) => ((share * f64::from(count)).round() as u32).max(1),
            _ => count,
        }
    }
}

impl FromStr for PickOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (word, number) = text.split_once(':').map_or((text, None), |(word, number)| (word, Some(number)));
        match choose(word, &["random", "uniform", "round-robin", "zipf", "sliding"])? {
            3 => fraction(0.0, 10.0)(number.unwrap_or("0.99")).map(Self::Zipf),
            4 => fraction(0.0, 1.0)(number.unwrap_or("0.1")).map(Self::Sliding),
            _ if number.is_some() => {
                Err(Error::input(format!("`{word}` takes no number")).help("write zipf:0.99 or sliding:0.1"))
            }
            2 => Ok(Self::RoundRobin),
            _ => Ok(Self::Random),
        }
    }
}

impl fmt::Display for PickOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random => f.write_str("random"),
            Self::RoundRobin => f.write_str("round-robin"),
            Self::Zipf(exponent) => write!(f, "zipf:{exponent}"),
            Self::Sliding(share) => write!(f, "sliding:{share}"),
        }
    }
}

written_as_displayed!(PickOrder);
