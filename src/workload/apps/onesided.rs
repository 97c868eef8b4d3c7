//! The columns of the apps that add to counters.

use crate::workload::Column;

/// What the server counts.
pub const ISSUED: Column = Column::count("issued");
/// How many numbers were proved to be unique.
pub const UNIQUE: Column = Column::count("unique");
/// What the clients added, by their own count.
pub const FETCH_ADDS: Column = Column::count("fetch_adds");
pub const COLUMNS: &[Column] = &[FETCH_ADDS, ISSUED, UNIQUE];
