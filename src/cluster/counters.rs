//! An agent's part in `--counter`: reading each command while the load runs.

use std::time::{Duration, Instant};

use crate::host::command::{Failure, number_from};
use crate::judge::CounterRate;
use crate::workload::counter::{Counter, SECONDS};

/// A command that has hung so many times in a row is given up, since each time holds the run up for its whole deadline.
const MOST_HANGS: u32 = 2;

pub struct Reader {
    counter: Counter,
    hangs: u32,
}

impl Reader {
    pub fn new(counter: &Counter) -> Self {
        Self { counter: counter.clone(), hangs: 0 }
    }

    fn number(&mut self, command: &str, deadline: Duration) -> Result<f64, String> {
        let number = if self.hangs < MOST_HANGS { number_from(command, deadline) } else { Err(Failure::Late) };
        self.hangs = if matches!(number, Err(Failure::Late)) { self.hangs + 1 } else { 0 };
        number.map_err(|failure| match failure {
            Failure::Late => format!("it did not end within {}", humantime::format_duration(deadline)),
            Failure::Other(cause) => cause,
        })
    }

    /// What it counts in a second, over `duration` from now. Each reading may take `patience` longer.
    fn rate(&mut self, duration: Duration, patience: Duration) -> CounterRate {
        let command = self.counter.command.clone();
        if command.contains(SECONDS) {
            let seconds = duration.as_secs_f64();
            return Ok(self.number(&command.replace(SECONDS, &seconds.to_string()), duration + patience)? / seconds);
        }
        // When within a slow reading the total is taken is not known, but it is at the same place in both.
        let start = Instant::now();
        let first = self.number(&command, patience)?;
        let first_at = start + start.elapsed() / 2;
        std::thread::sleep(duration.saturating_sub(start.elapsed()));
        let start = Instant::now();
        let second = self.number(&command, patience)?;
        let between = start + start.elapsed() / 2 - first_at;
        if second < first {
            return Err(format!("it counted backwards, from {first} to {second}"));
        }
        Ok((second - first) / between.as_secs_f64())
    }
}

/// Reads all counters during `work`, each on a core that is not `busy` if there is one. Returns when all have ended.
pub fn read_during<T>(
    readers: &mut [Reader],
    busy: &[usize],
    [duration, patience]: [Duration; 2],
    work: impl FnOnce() -> T,
) -> (T, Vec<CounterRate>) {
    let mut free = if readers.is_empty() { Vec::new() } else { core_affinity::get_core_ids().unwrap_or_default() };
    free.retain(|core| !busy.contains(&core.id));
    let mut cores = free.into_iter().rev().cycle();
    std::thread::scope(|scope| {
        let start = |reader: &'_ mut Reader, core: Option<_>| {
            core.map(core_affinity::set_for_current);
            reader.rate(duration, patience)
        };
        let threads = Vec::from_iter(readers.iter_mut().map(|reader| {
            let core = cores.next();
            scope.spawn(move || start(reader, core))
        }));
        let outcome = work();
        (
            outcome,
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| Err("its reader panicked".into())))
                .collect(),
        )
    })
}
