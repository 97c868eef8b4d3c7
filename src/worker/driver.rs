//! The one loop that loads a NIC, and the one that serves peers. An app supplies what a turn of each does.

use std::time::Duration;

use super::{Pace, Phase, Window, Work};
use crate::base::Result;

/// An app's requests. They tell the [`Window`] what they issue and retire, and ask it which of them to time.
pub trait Traffic {
    /// What a worker that makes no progress has been waiting for, such as "completion".
    const AWAITED: &'static str;

    /// Issues as many requests as the window has room for.
    fn issue(&mut self, window: &mut Window, pace: &mut Pace) -> Result<()>;

    /// Polls once. Gives `None` if there was nothing to do.
    fn reap(&mut self, window: &mut Window, pace: &mut Pace) -> Result<Option<Work>>;

    /// Whether there is anything left to issue. Verification comes to an end, and load does not.
    fn has_more(&self) -> bool {
        true
    }

    /// Whether it is waiting for anything. An open loop is not, between one request's end and the time of the next.
    fn is_owed_something(&self, _window: &Window) -> bool {
        true
    }

    /// Issues what those in flight still need in order to finish, and says whether all have finished.
    fn wind_down(&mut self, window: &mut Window) -> Result<bool> {
        Ok(window.in_flight() == 0)
    }
}

/// Keeps the window full until the drain, and then empties it.
pub fn drive<T: Traffic>(traffic: &mut T, window: &mut Window, pace: &mut Pace) -> Result<()> {
    pace.running();
    loop {
        window.narrow(pace.is_narrowed());
        if traffic.has_more() && !pace.reached(Phase::Drain) {
            traffic.issue(window, pace)?;
        } else if traffic.wind_down(window)? {
            return Ok(());
        }
        match traffic.reap(window, pace)? {
            Some(work) => pace.worked(work),
            None if traffic.is_owed_something(window) => pace.waiting_for(T::AWAITED)?,
            None => pace.rest(),
        }
    }
}

/// Serves peers until every host has drained, and `serve` has then found nothing to do for `linger`.
pub fn serve_until_halt(
    pace: &mut Pace,
    linger: Duration,
    mut serve: impl FnMut(&mut Pace) -> Result<Option<Work>>,
) -> Result<()> {
    pace.quiet();
    while !pace.reached(Phase::Abort) {
        // Read before the poll, which then finds all that was sent before the halt.
        let has_halted = pace.reached(Phase::Halt);
        match serve(pace)? {
            Some(work) => pace.worked(work),
            None if pace.idle() >= linger && has_halted => break,
            None => {}
        }
    }
    Ok(())
}
