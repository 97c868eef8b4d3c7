//! Pinned threads, and what every measuring loop needs: a driver, pacing, a clock, picks and latency samples.

mod contract;
mod driver;
pub mod handicap;
mod latency;
mod pace;
mod picker;
pub mod pool;
mod schedule;
mod tally;
mod trial;
mod window;

pub use contract::{Granted, Offer, Worker};
pub use driver::{Traffic, drive, serve_until_halt};
pub use handicap::HANDICAP;
pub use latency::{Distribution, Sampler};
pub use pace::{Pace, Phase, Work};
pub use picker::{LinkSource, Picker, Rng};
pub use schedule::Schedule;
pub use tally::{PartTally, Shares, Tally};
pub use trial::Trial;
pub use window::Window;
