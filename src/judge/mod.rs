//! Turns what agents report into a sample, with its limit and its warnings. Real and simulated agents are judged alike.

mod events;
mod evidence;
pub mod follow_up;
mod limit;
mod outcome;

pub use evidence::{Conditions, CounterRate, Halted, Timed, rate_of, steady_rate_of};
pub use outcome::Outcome;
