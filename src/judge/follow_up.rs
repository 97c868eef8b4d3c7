//! The two short experiments that follow a sample's timed part: a handicap for the CPU, and a narrowed window.

use std::time::Duration;

use super::limit::AMPLE_WAITING;
use super::{Timed, rate_of};
use crate::engine::dispatch;
use crate::worker::{Trial, handicap};
use crate::workload::{Layout, Point};

const SHORTEST_NARROWED: Duration = Duration::from_millis(5);
/// Completions come in bunches of up to a window, so a count over few windows would be too coarse.
const NARROWED_WINDOWS: f64 = 20.0;

/// Two thirds of the window that a worker can use, in whole doorbells. Gives `None` if it cannot be narrowed.
pub fn narrowed_window(point: &Point, layout: &Layout, rd_atomic: u32) -> Option<u32> {
    let engine = dispatch::engine(point);
    let narrowest = engine.narrowest_window(point)?;
    let usable = engine.usable_window(point, layout, rd_atomic);
    (usable > narrowest).then(|| (2 * usable / 3 / narrowest).max(1) * narrowest)
}

/// How long the workers try their handicap. It is zero where all of them plainly have time to spare.
pub fn handicap_time(trial: &Trial, timed: &[Timed]) -> Duration {
    let timed_part = trial.method.duration;
    let busy = timed.iter().filter(|host| host.timing.waiting.is_some_and(|waiting| waiting < AMPLE_WAITING));
    let wanted = busy.map(|host| handicap::duration(trial.point.window, host.timing.handled_per_second)).max();
    wanted.map_or(Duration::ZERO, |wanted| wanted.clamp(timed_part / 25, timed_part))
}

/// How long the windows take to empty, and how long the narrowed rate is then counted.
/// Gives `None` where the window cannot be narrowed, or requests are too slow to tell in the time of a sample.
pub fn narrowed_times(trial: &Trial, layout: &Layout, timed: &[Timed]) -> Option<(Duration, Duration)> {
    trial.narrowed_window?;
    let timed_part = trial.method.duration;
    let in_flight = f64::from(trial.point.window) * f64::from(layout.requesters());
    let one_window = Duration::try_from_secs_f64(in_flight / rate_of(timed)).ok()?;
    let emptying = one_window.mul_f64(1.5);
    let counting = one_window.mul_f64(NARROWED_WINDOWS).max(timed_part / 10).max(SHORTEST_NARROWED);
    (emptying <= timed_part).then(|| (emptying, counting.min(timed_part)))
}
