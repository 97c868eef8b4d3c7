//! A comparison that an experiment asks for: the best of some points against the best of others.

use crate::base::error::suggest;
use crate::base::text::normal_name;
use crate::base::{Error, Result};
use crate::workload::key::{fraction, line};
use crate::workload::{Keyed, Point};

keys! {
    /// One `[[gain]]` table.
    struct Gain as g {
        /// What is compared.
        title: String, line, "none" => String::new();
        /// The points without the change, such as "batch=1 workers=1".
        baseline: String, selector, "all" => String::new();
        /// The points with it.
        improved: String, selector, "all" => String::new();
        /// The ratio that a paper found.
        paper: f64, fraction(0.0, 1e6), "none" => 0.0;
        /// Whose ratio that is, and on what.
        paper_note: String, line, "none" => String::new();
    }
}

/// Spells each value as the samples do.
fn selector(text: &str) -> Result<String> {
    let term = |term: &str| {
        let (key, value) = term.split_once('=').map_or((String::new(), term), |(key, value)| (normal_name(key), value));
        if !Point::has(&key) {
            let help = if key.is_empty() {
                "write KEY=VALUE".into()
            } else {
                suggest(&key, Point::keys().iter().map(|key| key.name))
            };
            return Err(Error::input(format!("`{term}` names no workload key")).help(help));
        }
        Ok(format!("{key}={}", Point::spelled(&key, value)?))
    };
    Ok(text.split_whitespace().map(term).collect::<Result<Vec<_>>>()?.join(" "))
}

/// Whether a point, whose keys `value` gives, is among those of a selector.
pub fn selects(selector: &str, value: impl Fn(&str) -> String) -> bool {
    selector.split_whitespace().filter_map(|term| term.split_once('=')).all(|(key, wanted)| value(key) == wanted)
}
