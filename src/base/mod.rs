//! What every other module uses: errors, units, text files and the interrupt flag.

pub mod error;
pub mod interrupt;
pub mod log;
mod prefetch;
pub mod text;
pub mod units;

pub use error::{Context, Error, Kind, Result};
pub use prefetch::prefetch;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Prints a line of progress or a warning. A closed standard error must not stop a run.
macro_rules! note {
    ($($arg:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($arg)*);
    }};
}
pub(crate) use note;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($source).expect("the pattern is valid"));
        &*COMPILED
    }};
}
pub(crate) use pattern;
