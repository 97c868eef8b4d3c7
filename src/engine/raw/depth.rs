//! The type and the depth of a worker's queues. Its first links are the deepest, since at low counts they carry all the traffic.

use super::wiring::Sharing;
use crate::host::nic::Limits;
use crate::workload::queue::QpType;
use crate::workload::{Layout, Point, QueueTuning};

/// Receives that a worker keeps posted over its few busiest connections, or in its shared queue.
const DEEP_RECEIVES: u32 = 2048;

pub fn qp_type(point: &Point) -> QpType {
    point.transport.abilities().qp_type.expect("a transport without QPs has another engine")
}

/// The requests that the send queue of a worker's `link`-th QP holds, if no other link shares it.
///
/// That link carries traffic only when all before it do, so it gets at most one burst in `link + 1`, or in as many
/// of those as a sliding set holds. A tuned queue holds the mean of that share of the window and a margin, and is
/// full at about one pick in a thousand or fewer.
fn send_depth(point: &Point, link: usize) -> u32 {
    const DEVIATIONS: f64 = 3.5;
    const SPARE_BURSTS: f64 = 1.2;
    if point.queues == QueueTuning::Plain {
        return point.window;
    }
    let burst = f64::from(point.burst);
    let mean_bursts = f64::from(point.window) / burst / f64::from(point.order.in_play(link as u32 + 1));
    let bursts = (mean_bursts + DEVIATIONS * mean_bursts.sqrt() + SPARE_BURSTS).ceil();
    ((bursts * burst) as u32).min(point.window)
}

/// The same for a QP that several links may share. Each has an equal part of it, unless it holds a whole window.
pub fn shared_send_depth(point: &Point, first_link: usize) -> u32 {
    let links = u32::try_from(Sharing::of_senders(point).links_per_qp()).unwrap_or(u32::MAX);
    send_depth(point, first_link).saturating_mul(links).min(point.window)
}

/// The receives posted on a worker's `link`-th QP. Together they fit one completion queue.
pub fn receive_depth(point: &Point, links: usize, link: usize, limits: &Limits) -> u32 {
    /// The sum of `DEEP_RECEIVES / k` over all k is less than this.
    const DEEP_TOTAL: u32 = 9 * DEEP_RECEIVES;
    let fitting = limits.cq_entries.saturating_sub(DEEP_TOTAL) / links.max(1) as u32;
    (DEEP_RECEIVES / (link as u32 + 1)).max(fitting.min(2 * point.window)).min(limits.queue_depth).max(1)
}

pub fn shared_depth(point: &Point, layout: &Layout, limits: &Limits) -> u32 {
    DEEP_RECEIVES.max(point.window.saturating_mul(2 * layout.peers)).min(limits.srq_depth).min(limits.cq_entries)
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn a_random_pick_seldom_meets_a_full_queue() {
        let mut rng = fastrand::Rng::with_seed(6);
        for (window, burst, links) in
            [(32, 1, 2), (32, 1, 40), (32, 1, 4000), (512, 1, 300), (512, 16, 100), (64, 4, 30)]
        {
            let point = Point { window, burst, ..Point::default() };
            let mut in_flight = VecDeque::new();
            let mut queued = vec![0; links];
            let mut full = 0;
            for _ in 0..100_000 {
                if in_flight.len() as u32 == window / burst {
                    queued[in_flight.pop_front().unwrap()] -= burst;
                }
                let link = rng.usize(..links);
                queued[link] += burst;
                in_flight.push_back(link);
                full += u32::from(queued[link] > send_depth(&point, link));
            }
            assert!(full <= 100, "{full} full queues with a window of {window}, bursts of {burst}, {links} links");
        }
    }

    #[test]
    fn only_the_first_tuned_queues_hold_a_whole_window() {
        let tuned = Point { window: 32, burst: 1, ..Point::default() };
        assert_eq!([0, 1, 16_000].map(|link| send_depth(&tuned, link)), [32, 32, 2]);
        assert_eq!(send_depth(&Point { queues: QueueTuning::Plain, ..tuned }, 16_000), 32);
    }
}
