//! What the samples say: series, their statistics, their cliffs, and how far to trust those.

pub mod attribution;
pub mod capacity;
pub mod cliff;
pub mod comparison;
pub mod design;
pub mod explanation;
pub mod finding;
pub mod gain;
pub mod latency;
pub mod levels;
pub mod likeness;
pub mod outliers;
pub mod ranking;
pub mod regression;
pub mod series;
pub mod set_up;
pub mod slowdown;
pub mod stats;
pub mod throughput;
