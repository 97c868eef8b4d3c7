//! Which point is measured next: probes, passes and bisection, and what a resumed run still lacks.

pub mod controls;
mod ledger;
mod measure;
pub mod plan;
mod progress;
pub mod resume;
mod runner;
mod saturation;

pub use ledger::Ledger;
pub use measure::Measure;
pub use plan::{Plan, Residency};
pub use runner::Sweep;

#[cfg(test)]
mod tests;
