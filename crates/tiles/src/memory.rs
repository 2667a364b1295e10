//! The interface. The model behind it follows.
use crate::{Agent, Config, Error, Stats, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Fetch,
    Read,
    Write,
}

pub struct Memory(Stats);

impl Memory {
    pub fn new(config: &Config, agents: &[Agent]) -> Result<Memory, Error> {
        config.check(agents)?;
        Ok(Memory(Stats::default()))
    }
    /// When the access completes. `line` is an address divided by the line size.
    pub fn access(&mut self, _agent: usize, _kind: Kind, _line: u64, now: Time) -> Time {
        now + 1000
    }
    pub fn stats(&self) -> Stats {
        self.0.clone()
    }
    /// Starts counting afresh at `now`. The caches stay warm.
    pub fn reset_stats(&mut self, _now: Time) {}
}
