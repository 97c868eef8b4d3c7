//! A mix of verbs and sizes, as in `70% read 64 + 30% write 1K`.

use std::fmt;
use std::str::FromStr;

use super::Verb;
use super::key::{amount, fraction};
use crate::base::units::{GIB, compact, significant};
use crate::base::{Error, Result};

pub const MOST_PARTS: usize = 6;
/// Shares are kept to one in so many requests.
pub const SHARE_STEPS: u32 = 1000;
/// Three times 33.3% is a whole.
const ROUNDING: f64 = 0.0051;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub share: f64,
    pub verb: Verb,
    pub size: u32,
}

/// Never empty. The shares add up to 1, but for rounding.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix(Vec<Part>);

impl Mix {
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn largest_size(&self) -> u32 {
        self.0.iter().map(|part| part.size).max().unwrap_or(0)
    }

    /// The verb whose queues and buffers serve all the others.
    pub fn leading_verb(&self) -> Verb {
        self.0.iter().map(|part| part.verb).max_by_key(|verb| verb.demands()).unwrap_or_default()
    }
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (share, request) = text.split_once('%').ok_or_else(|| {
            Error::input(format!("`{}` has no share", text.trim())).help("write it like \"70% read 64 + 30% write 1K\"")
        })?;
        let share = fraction(1.0 / f64::from(SHARE_STEPS), 1.0)(&format!("{}%", share.trim()))
            .map_err(|error| error.help("give each part a share from 0.1% to 100%"))?;
        let (verb, size) = request.trim().split_once(char::is_whitespace).unwrap_or((request, ""));
        let verb: Verb = verb.parse()?;
        let size = if size.is_empty() { verb.default_size() } else { amount(0, GIB)(size.trim())? };
        Ok(Self { share, verb, size })
    }
}

impl FromStr for Mix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split('+').map(str::parse).collect::<Result<Vec<Part>>>()?;
        if parts.len() > MOST_PARTS {
            return Err(Error::input(format!("it has {} parts, and the limit is {MOST_PARTS}", parts.len()))
                .help("join the parts whose sizes are alike"));
        }
        let total: f64 = parts.iter().map(|part| part.share).sum();
        if (total - 1.0).abs() > ROUNDING {
            return Err(Error::input(format!("its shares add up to {}%", significant(100.0 * total, 4)))
                .help("make them add up to 100%"));
        }
        Ok(Self(parts))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}% {} {}", significant(100.0 * self.share, 6), self.verb, compact(self.size.into()))
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Part::to_string).collect::<Vec<_>>().join(" + "))
    }
}

written_as_displayed!(Mix);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mix_has_one_spelling() {
        let mix: Mix = "69.9 % READ 64B+30% write 1 KiB + 0.1% fetch_add".parse().unwrap();
        assert_eq!(mix.to_string(), "69.9% read 64 + 30% write 1K + 0.1% fetch-add 8");
        assert_eq!((mix.largest_size(), mix.leading_verb().is_atomic()), (1024, false));
    }

    #[test]
    fn a_wrong_mix_says_what_is_wrong() {
        let error = |text: &str| text.parse::<Mix>().unwrap_err().message;
        assert_eq!(error("70% read + 20% write"), "its shares add up to 90%");
        assert_eq!(error("70% read + write 1K"), "`write 1K` has no share");
        assert_eq!(error(&["10% read"; 10].join("+")), "it has 10 parts, and the limit is 6");
        assert!("33.3% read + 33.3% write + 33.3% send".parse::<Mix>().is_ok());
    }
}
