//! Picking numbers out of terminal output, however it was pasted.

use crate::base::text::one_line;
use crate::base::units::{is_grouped, parse_amount};
use crate::base::{Error, Result, pattern};

pub fn excerpt(line: &str) -> String {
    one_line(line.trim()).chars().take(100).collect()
}

/// The first line in which a tool says that it failed.
pub fn complaint(text: &str) -> Option<&str> {
    let sign = pattern!(r"(?i)\b(unable to|failed|couldn't|error|cannot|can't|segmentation fault)\b");
    let harmless = pattern!(r"(?i)warning|^\s*(\S*[$#]|\++) |\b(no|0|without) (error|failed)|(error|failed)\W+0\b");
    text.lines().find(|line| sign.is_match(line) && !harmless.is_match(line))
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

/// A line of a table.
pub struct Row {
    /// The first is a size, which keeps its unit.
    pub numbers: Vec<String>,
    /// What someone has written after them.
    pub note: Vec<String>,
}

impl Row {
    /// Reads a line that starts with numbers, unless it goes on as a sentence does.
    pub fn of(line: &str) -> Option<Self> {
        let separates = |c: char| c.is_whitespace() || matches!(c, ';' | '|' | '"' | '*' | '`');
        let mut words: Vec<String> = line.split(separates).filter(|word| !word.is_empty()).map(String::from).collect();
        words.first().filter(|size| size.starts_with(|c: char| c.is_ascii_digit()))?;
        if words.len() > 1 && words[1].starts_with(char::is_alphabetic) && parse_amount(&words[..2].concat()).is_ok() {
            let unit = words.remove(1);
            words[0] += &unit;
        }
        let is_number = |word: &&String| {
            word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains(':')
                || ["inf", "nan", "-nan"].contains(&word.to_lowercase().as_str())
        };
        let note = words.split_off(words.iter().take_while(is_number).count());
        (words.len() > 1 || words.len() == 1 && note.len() < 2).then_some(Self { numbers: words, note })
    }

    /// Whether the note holds further figures, which are not read.
    pub fn hides_results(&self) -> bool {
        looks_like_result(&self.note.join(" "))
    }
}

/// Whether a line holds a size with a figure beside it, or a rate of iperf3.
pub fn looks_like_result(line: &str) -> bool {
    pattern!(r"(^|[\s:\]>|;])\d+[KkMm]?([\s|;]+\d+)?[\s|;]+\d+[.,]\d+([\s|;]|$)|\d [KMGT]?(bits|Bytes)/sec")
        .is_match(line)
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
