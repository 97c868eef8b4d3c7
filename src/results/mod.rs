//! Run folders, and the other files that hold measurements.

mod cell;
pub mod counter_log;
pub mod dataset;
pub mod folder;
mod gather;
pub mod import;
pub mod journal;
mod load;
pub mod published;
pub mod record;
pub mod sample;
mod sheet;
pub mod suite;
