//! What is known of the tenant, and how that goes into a sample.

use std::collections::HashMap;

use crate::results::sample::Sample;
use crate::workload::tenant;

#[derive(Default)]
pub struct TenantState {
    /// Whether it has workers beside the present connections.
    pub is_connected: bool,
    /// What it does alone, which is measured once for each repeat.
    pub alone: HashMap<u32, Figures>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub mops: f64,
    /// The median and the 99th percentile.
    pub latency_us: Option<[f64; 2]>,
}

pub fn fill(sample: &mut Sample, beside: Figures, alone: Figures) {
    let figures = [
        (&tenant::MOPS, Some(beside.mops)),
        (&tenant::SHARE, Some(beside.mops / alone.mops)),
        (&tenant::P50, beside.latency_us.map(|[median, _]| median)),
        (&tenant::P99, beside.latency_us.map(|[_, p99]| p99)),
        (&tenant::ALONE_P50, alone.latency_us.map(|[median, _]| median)),
    ];
    sample.app_figures.extend(figures.into_iter().filter_map(|(column, figure)| Some((column.name, figure?))));
}
