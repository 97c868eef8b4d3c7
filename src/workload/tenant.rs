//! The columns of a `[tenant]`: a second workload that runs beside every point.

use super::{Column, Summing};

const fn mean(name: &'static str, unit: &'static str) -> Column {
    Column { name, unit, summing: Summing::Mean }
}

pub static MOPS: Column = mean("tenant_mops", "Mops");
pub static P50: Column = mean("tenant_p50_us", "µs");
pub static P99: Column = mean("tenant_p99_us", "µs");
/// Its rate over what it has alone.
pub static SHARE: Column = mean("tenant_share", "");
pub static ALONE_P50: Column = mean("tenant_alone_p50_us", "µs");

pub static COLUMNS: [&Column; 5] = [&MOPS, &P50, &P99, &SHARE, &ALONE_P50];
