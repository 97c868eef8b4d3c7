//! The one error type: what happened, what to try, and what it means for the run.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// The user asked for something that cannot be done. Nothing was measured.
    Input,
    /// An operation failed. A sweep records the point and goes on.
    Failed,
    /// Only this many connections of a worker, or of a host, could be made.
    Exhausted { made: u32 },
    /// An agent or the registry is gone, so no further point can be measured.
    Lost,
    /// Ctrl-C or SIGTERM.
    Interrupted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub help: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn lost(message: impl Into<String>) -> Self {
        Self::new(Kind::Lost, message)
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Says where it happened: a host, or a place in a file.
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn exit_code(&self) -> u8 {
        if self.kind == Kind::Input { 2 } else { 1 }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

/// Turns a library's error into ours, naming the operation.
pub trait Context<T> {
    /// Gives "cannot `action`: cause".
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("cannot {action}: {cause}")))
    }
}

/// Help for a name that is not among `known`: the closest one, or all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let closest = known.iter().map(|k| (strsim::damerau_levenshtein(name, k), k)).min();
    match closest {
        Some((distance, closest)) if distance <= name.len() / 3 => format!("did you mean `{closest}`?"),
        _ => format!("choose one of {}", known.join(", ")),
    }
}
