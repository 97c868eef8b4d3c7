//! Picking numbers out of terminal output, however it was pasted.

use crate::base::text::one_line;
use crate::base::units::{is_grouped, parse_amount};
use crate::base::{Error, Result};

/// Drops a terminal's escape sequences.
pub fn without_colours(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| match piece.strip_prefix('[') {
        Some(sequence) => sequence.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, after)| after),
        None => piece,
    });
    [first].into_iter().chain(rest).collect()
}

pub fn excerpt(line: &str) -> String {
    one_line(line.trim()).chars().take(100).collect()
}

/// The first line in which a tool says that it failed.
pub fn complaint(text: &str) -> Option<&str> {
    const SIGNS: [&str; 7] = ["unable to", "failed", "couldn't", "error", "cannot", "can't", "segmentation fault"];
    text.lines().find(|line| {
        let lower = line.to_lowercase();
        SIGNS.iter().any(|sign| lower.contains(sign)) && !lower.contains("warning")
    })
}

/// A figure with either decimal mark.
pub fn figure(word: &str) -> Result<f64> {
    let plain = match (word.rfind(','), word.rfind('.')) {
        (Some(comma), Some(point)) if comma < point => word.replace(',', ""),
        (Some(_), Some(_)) => word.replace('.', "").replace(',', "."),
        (Some(_), None) if is_grouped(word, ',') && word.matches(',').count() == 1 => {
            let fraction = word.replace(',', ".");
            let whole = word.replace(',', "");
            return Err(
                Error::input(format!("`{word}` may mean {fraction} or {whole}")).help("write it without a comma")
            );
        }
        _ => word.replace(',', "."),
    };
    let number = plain.parse().ok().filter(|number| (0.0..1e15).contains(number));
    number.ok_or_else(|| Error::input(format!("`{}` is not a figure", excerpt(word))).help("use the tool's own output"))
}

/// The words of a line of numbers, after any prefix such as `node1:` or `[12:00:01]`. A size keeps its unit.
pub fn numbers(line: &str) -> Option<Vec<String>> {
    let separates = |c: char| c.is_whitespace() || matches!(c, ';' | '|' | '"');
    let line = line.rsplit([':', ']', '>']).next().unwrap_or_default();
    let mut words: Vec<String> = line.split(separates).filter(|word| !word.is_empty()).map(String::from).collect();
    if words.len() > 1 && words[1].starts_with(char::is_alphabetic) && parse_amount(&words[..2].concat()).is_ok() {
        let unit = words.remove(1);
        words[0] += &unit;
    }
    let is_number = |word: &String| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || ["inf", "nan", "-nan", "pass"].contains(&word.to_lowercase().as_str())
    };
    (words.first()?.starts_with(|c: char| c.is_ascii_digit()) && words.iter().all(is_number)).then_some(words)
}

/// The number that follows `name`, past any `=` or `:`.
pub fn number_after<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let rest = line.split_once(name)?.1.trim_start_matches([' ', '\t', '=', ':']);
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',').unwrap_or(rest.len());
    Some(rest[..end].trim_end_matches(['.', ','])).filter(|number| !number.is_empty())
}

/// Letters and digits only, in lower case, so that `TX depth` and `TX_depth` are one name.
pub fn bare(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}
