//! `--counter NAME=COMMAND`: a figure from outside qpcliff, such as the NIC's cache misses, for each request.

use std::str::FromStr;

use super::Column;
use crate::base::text::one_line;
use crate::base::{Error, Result};

/// In a command, this stands for the length of the timed part.
pub const SECONDS: &str = "{seconds}";
const PER_OP: &str = "_per_op";
const PEER: &str = "peer_";

/// It is never written to or read from a file, since people pass those around.
#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    pub command: String,
}

impl FromStr for Counter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |cause: String| Error::input(cause).help("write it like --counter 'misses=cat /some/file'");
        let (name, command) =
            text.split_once('=').ok_or_else(|| invalid(format!("`{}` has no `=`", one_line(text))))?;
        let name = name.trim().to_lowercase().replace('-', "_");
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || name.starts_with(PEER) {
            return Err(invalid(format!(
                "`{}` cannot name a counter: a name has letters, digits and `_`, and does not begin with {PEER}",
                one_line(&name)
            )));
        }
        if command.trim().is_empty() {
            return Err(invalid(format!("the counter `{name}` has no command")));
        }
        Ok(Self { name, command: command.into() })
    }
}

impl Counter {
    /// The column of the host under test, and that of its peers together.
    pub fn columns(&self) -> [&'static Column; 2] {
        ["", PEER].map(|whose| Column::of_user(&format!("{whose}{}{PER_OP}", self.name)))
    }
}

/// The counter that a column holds, and whether it is the peers'.
pub fn of_column(column: &str) -> Option<(&str, bool)> {
    let name = column.strip_suffix(PER_OP)?;
    Some(name.strip_prefix(PEER).map_or((name, false), |name| (name, true)))
}
