//! The flag of every command that measures, and of the agents that it starts.

use crate::base::{Error, Result};
use crate::workload::counter::Counter;

#[derive(clap::Args)]
pub struct CounterArgs {
    /// Runs a shell command on each host that prints a running total, or with {seconds} what it counts in that time, and
    /// records that for each request
    #[arg(long = "counter", value_name = "NAME=COMMAND")]
    counters: Vec<String>,
}

impl CounterArgs {
    pub fn parse(&self) -> Result<Vec<Counter>> {
        let mut counters: Vec<Counter> = Vec::new();
        for text in &self.counters {
            let counter: Counter = text.parse().map_err(|error: Error| error.at("--counter"))?;
            if counters.iter().any(|earlier| earlier.name == counter.name) {
                return Err(Error::input(format!("two counters are named `{}`", counter.name)).help("rename one"));
            }
            counters.push(counter);
        }
        Ok(counters)
    }
}
