//! The columns that hold the rate and the latency of each part of a mix.

use crate::workload::mix::MOST_PARTS;
use crate::workload::{Column, Point, Summing};

macro_rules! columns_of_parts {
    ($($number:literal),*) => {
        [$([
            Column { name: concat!("part", $number, "_mops"), unit: "Mops", summing: Summing::Mean },
            Column { name: concat!("part", $number, "_p50_us"), unit: "µs", summing: Summing::Mean },
            Column { name: concat!("part", $number, "_p99_us"), unit: "µs", summing: Summing::Mean },
        ]),*]
    };
}

/// For each part, its throughput, its median and its p99.
pub static COLUMNS: [[Column; 3]; MOST_PARTS] = columns_of_parts!(1, 2, 3, 4, 5, 6);

/// Whether a column belongs to a part that none of these points has.
pub fn is_spare(column: &Column, points: &[Point]) -> bool {
    let most = points.iter().filter_map(|point| Some(point.mix.as_ref()?.parts().len())).max().unwrap_or(0);
    COLUMNS[most..].as_flattened().contains(column)
}
