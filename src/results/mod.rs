//! Run folders, and the other files that hold measurements.

mod cell;
pub mod counter_log;
pub mod dataset;
pub mod folder;
mod gather;
pub mod import;
pub mod journal;
pub mod load;
mod parting;
pub mod published;
pub mod record;
pub mod renames;
pub mod sample;
mod sheet;
mod spaced;
pub mod suite;
