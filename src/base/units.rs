//! Counts, sizes and times, as people type and read them.

use std::time::Duration;

use super::{Error, Result};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Whether `text` is digits in groups of three, such as `16,384`.
pub fn is_grouped(text: &str, separator: char) -> bool {
    let digits = |group: &str| group.bytes().all(|b| b.is_ascii_digit());
    text.split_once(separator).is_some_and(|(head, rest)| {
        (1..=3).contains(&head.len())
            && digits(head)
            && !head.starts_with('0')
            && rest.split(separator).all(|group| group.len() == 3 && digits(group))
    })
}

/// Reads `4096`, `4,096`, `4k`, `4 KiB` or `1.5M`. K, M and G are powers of 1024.
pub fn parse_amount(text: &str) -> Result<u64> {
    let wrong =
        || Error::input(format!("`{text}` is not a whole number")).help("write it like 64, 4096 or 4K (K is 1024)");
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_alphabetic()).unwrap_or(lower.len()));
    let scale = match unit {
        "" | "b" | "byte" | "bytes" => 1,
        "k" | "kb" | "ki" | "kib" => KIB,
        "m" | "mb" | "mi" | "mib" => MIB,
        "g" | "gb" | "gi" | "gib" => GIB,
        _ => return Err(wrong()),
    };
    let number = number.trim();
    let separator = [',', '_', ' ', '\'', '\u{a0}', '\u{202f}'].into_iter().find(|&c| is_grouped(number, c));
    let digits = separator.map_or_else(|| number.to_string(), |c| number.replace(c, ""));
    if let Ok(whole) = digits.parse::<u64>() {
        return Ok(whole.saturating_mul(scale));
    }
    // `1.000` may be one or a thousand.
    if scale == 1 && is_grouped(&digits, '.') {
        return Err(wrong());
    }
    let value = digits.parse::<f64>().map_err(|_| wrong())? * scale as f64;
    if value >= 0.0 && value.fract() == 0.0 { Ok(value as u64) } else { Err(wrong()) }
}

/// Reads `300ms`, `1.5s` or `2 min`. Only zero needs no unit.
pub fn parse_duration(text: &str) -> Result<Duration> {
    humantime::parse_duration(&text.trim().to_lowercase().replace(['µ', 'μ'], "u"))
        .map_err(|_| Error::input(format!("`{text}` is not a time")).help("give it a unit, as in \"300ms\" or \"2s\""))
}

/// `16,384`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 connection` or `16,384 connections`.
pub fn connections(count: u32) -> String {
    format!("{} connection{}", grouped(count.into()), if count == 1 { "" } else { "s" })
}

/// `4K` where that is exact, else the plain number. [`parse_amount`] reads it back.
pub fn compact(number: u64) -> String {
    [(GIB, "G"), (MIB, "M"), (KIB, "K")]
        .into_iter()
        .find(|(scale, _)| number >= *scale && number.is_multiple_of(*scale))
        .map_or_else(|| number.to_string(), |(scale, unit)| format!("{}{unit}", number / scale))
}

/// `64 B` or `1.5 MiB`, for messages.
pub fn bytes(number: u64) -> String {
    let fitting = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")].into_iter().find(|(scale, _)| number >= *scale);
    let (scale, unit) = fitting.unwrap_or((1, "B"));
    format!("{} {unit}", significant(number as f64 / scale as f64, 3))
}

/// A number to so many significant digits, with no exponent and no trailing zeros.
pub fn significant(number: f64, digits: i32) -> String {
    if number == 0.0 || !number.is_finite() {
        return number.abs().to_string();
    }
    let decimals = (digits - 1 - number.abs().log10().floor() as i32).clamp(0, 20) as usize;
    let text = format!("{number:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_string() }
}

/// A share as `37%`.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0).round() + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_however_they_are_typed() {
        for text in ["4096", "4,096", "4_096", "4 096", "4k", "4K", "4 KiB", "4KB", " 4096 B ", "4096.0"] {
            assert_eq!(parse_amount(text).unwrap(), 4096, "{text}");
        }
        assert_eq!(parse_amount("1.5M").unwrap(), 3 * MIB / 2);
        for text in ["", "-1", "1.5", "1.000", "4,09", "K", "4 kilos", "nan", "1e3"] {
            assert!(parse_amount(text).is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_print_for_people() {
        assert_eq!(grouped(1_048_576), "1,048,576");
        assert_eq!([compact(0), compact(4096), compact(1536)], ["0", "4K", "1536"]);
        assert_eq!(bytes(3 * MIB / 2), "1.5 MiB");
        assert_eq!([significant(0.24996, 3), significant(1200.4, 3)], ["0.25", "1200"]);
        assert_eq!(percent(-0.001), "0%");
    }
}
