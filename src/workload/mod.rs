//! The vocabulary of a measurement: its keys, their values, and who is connected to whom.

#[macro_use]
pub mod key;
pub mod gain;
pub mod layout;
mod limit;
pub mod measure;
pub mod point;
pub mod queue;
pub mod values;
pub mod warning;
pub mod wire;

pub use gain::Gain;
pub use key::{Key, Keyed};
pub use layout::{Layout, Link, WorkerId};
pub use limit::Limit;
pub use measure::Method;
pub use point::Point;
pub use values::*;
pub use warning::{Warning, Warnings};
