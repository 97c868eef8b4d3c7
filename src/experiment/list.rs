//! Lists and ranges of values.

use crate::base::units::{grouped, is_grouped, parse_amount};
use crate::base::{Error, Result};

pub const MAX_POINTS: usize = 100_000;

pub fn too_many_points() -> Error {
    Error::input(format!("the grid is over the limit of {} points", grouped(MAX_POINTS as u64)))
        .help("take larger steps, as in \"1..16384 x2\", or sweep fewer keys")
}

/// Whether the commas of `text` can only be thousands separators, as in `1,024`.
fn is_one_number(text: &str) -> bool {
    is_grouped(text, ',') && text.split(',').any(|group| group.starts_with('0'))
}

/// Whether `text` reads both as one number and as a list, as `16,384` does.
pub fn is_ambiguous(text: &str) -> bool {
    is_grouped(text, ',') && !is_one_number(text)
}

/// The items between commas. TOML's brackets and quotes may be left on.
pub fn items(value: &str) -> Vec<String> {
    let value = value.trim();
    let value = value.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(value);
    value.split(',').map(|item| item.trim().trim_matches('"').into()).collect()
}

/// Splits the value of `--set`, where a comma always separates.
pub fn split_override(value: &str) -> Result<Vec<String>> {
    let items = items(value);
    if is_one_number(&items.join(",")) {
        return Ok(vec![items.join(",")]);
    }
    let is_group = |item: &&String| item.starts_with('0') && item.bytes().take_while(u8::is_ascii_digit).count() == 3;
    match items.iter().skip(1).find(is_group) {
        Some(item) => {
            Err(Error::input(format!("`{item}` looks like part of a number, but commas separate values here"))
                .help("write 1024, not 1,024"))
        }
        None => Ok(items),
    }
}

/// Splits a quoted value of a file, where a comma may also group thousands.
pub fn split_string(value: &str) -> Result<Vec<String>> {
    let value = value.trim();
    if value.matches("..").count() == 1 && Range::parse(value).is_ok() || value.to_lowercase().starts_with("zipf:0,") {
        return Ok(vec![value.into()]);
    }
    if is_ambiguous(value) {
        return Err(Error::input(format!("`{value}` may be one number or a list")).help(format!(
            "write {} or [{}]",
            value.replace(',', ""),
            value.replace(',', ", ")
        )));
    }
    split_override(value)
}

/// Replaces each range by its values.
pub fn expand(items: &[String]) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for item in items {
        if item.contains("..") {
            let unit = if item.contains('%') { "%" } else { "" };
            let range = Range::parse(&item.replace('%', ""))?;
            let spelled = |value: u64| match range.parts {
                1 => format!("{value}{unit}"),
                parts => format!("{}{unit}", value as f64 / parts as f64),
            };
            values.extend(range.values().take(MAX_POINTS + 1).map(spelled));
        } else {
            values.push(item.clone());
        }
        if values.len() > MAX_POINTS {
            return Err(too_many_points());
        }
    }
    if values.is_empty() {
        return Err(Error::input("the list is empty").help("give at least one value, or remove the key"));
    }
    Ok(values)
}

/// `1..16384 x2`, `100..1000 +100` or `10%..90% +20%`, with both ends included.
struct Range {
    first: u64,
    last: u64,
    step: Step,
    /// Its numbers count so many parts of one, which is 1 unless it has decimals.
    parts: u64,
}

enum Step {
    Times(f64),
    Plus(u64),
}

impl Range {
    fn parse(text: &str) -> Result<Self> {
        let wrong = |cause: &str| {
            Error::input(format!("the range `{text}` {cause}"))
                .help("write it like \"1..1024 x2\" or \"100..1000 +100\"")
        };
        let (first, rest) = text.split_once("..").ok_or_else(|| wrong("has no `..`"))?;
        let rest = rest.trim_start_matches('=');
        let decimal = |text: &str| {
            text.trim().parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number) && number.fract() != 0.0)
        };
        let ends = rest.split(['x', 'X', '*', '×']).take(1).flat_map(|part| part.split('+'));
        let parts = if ends.chain([first]).any(|text| decimal(text).is_some()) { 10_000 } else { 1 };
        let parse_amount = |text: &str| match decimal(text) {
            Some(number) => Ok((number * parts as f64).round() as u64),
            None => parse_amount(text).map(|amount| amount.saturating_mul(parts)),
        };
        let (last, step) = if let Some((last, factor)) = rest.split_once(['x', 'X', '*', '×']) {
            let factor = factor.trim().parse().ok().filter(|&factor: &f64| factor > 1.0);
            (last, Step::Times(factor.ok_or_else(|| wrong("needs a factor above 1"))?))
        } else {
            let (last, step) = rest.split_once('+').unwrap_or((rest, "1"));
            (last, Step::Plus(parse_amount(step)?))
        };
        let range = Self { first: parse_amount(first)?, last: parse_amount(last)?, step, parts };
        match range.step {
            _ if range.first > range.last => Err(wrong("runs backwards")),
            Step::Plus(0) => Err(wrong("has a step of 0")),
            _ => Ok(range),
        }
    }

    fn values(&self) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(self.first), |&value| {
            let next = match self.step {
                Step::Times(factor) => ((value as f64 * factor).round() as u64).max(value.saturating_add(1)),
                Step::Plus(step) => value.saturating_add(step),
            };
            (value < self.last).then_some(next.min(self.last))
        })
    }
}
