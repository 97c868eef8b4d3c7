//! The simulated testbed: hosts that answer the real coordinator in virtual time. docs/simulation.md has the formulas.
//!
//! They report only what an agent can: counts, times, polls and counters. No code that decides sees their profile.

mod agents;
mod flow;
mod host;
mod reports;

pub use agents::SimulatedAgents;
