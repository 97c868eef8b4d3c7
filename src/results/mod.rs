//! Run folders, and the other files that hold measurements.

pub mod dataset;
pub mod folder;
pub mod import;
pub mod published;
pub mod row;
mod samples;
mod sheet;
