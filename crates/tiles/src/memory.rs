//! The memory system as cores and engines see it.

use crate::controllers::Controllers;
use crate::l1::{Counts, L1, State};
use crate::l2::{Holder, Slices};
use crate::network::{Floor, Network, Place};
use crate::{Agent, Config, Error, L2Stats, Role, Stats, Time, period};

#[cfg(test)]
mod invariants;
mod protocol;

/// A tag keeps a byte for the way and the state, and its highest line for "invalid".
const LINE_MASK: u64 = u64::MAX >> 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Fetch,
    Read,
    Write,
}

pub struct Memory {
    /// Each agent's instruction cache, then its data cache.
    caches: Vec<L1>,
    l2: Slices,
    l2_cycles: u64,
    homes: Vec<Place>,
    network: Network,
    dram: Controllers,
    /// Of the L2 and the mesh, whose cycles the protocol counts.
    period: Time,
    l2_stats: L2Stats,
    since: Time,
    latest: Time,
}

impl Memory {
    pub fn new(config: &Config, agents: &[Agent]) -> Result<Memory, Error> {
        config.check(agents)?;
        let floor = Floor::new(config.cores);
        let caches = agents.iter().flat_map(|agent| {
            let place = floor.place(agent.tile);
            let cache = |bytes| L1::new(config, agent, bytes, place, 2 * agents.len());
            [agent.l1i_bytes, agent.l1d_bytes].map(cache)
        });
        Ok(Memory {
            caches: caches.collect(),
            l2: Slices::new(config),
            l2_cycles: config.l2.cycles.into(),
            homes: (0..config.cores).map(|tile| floor.place(tile)).collect(),
            network: Network::new(config, &floor, agents),
            dram: Controllers::new(config, &floor),
            period: period(config.clock_hz),
            l2_stats: L2Stats::default(),
            since: 0,
            latest: 0,
        })
    }

    /// When the access completes. `line` is an address divided by the line size.
    ///
    /// Calls need not come in order of time, within the 64,000 cycles that the links remember.
    #[inline]
    pub fn access(&mut self, agent: usize, kind: Kind, line: u64, now: Time) -> Time {
        let line = line & LINE_MASK;
        let holder = 2 * agent + usize::from(kind != Kind::Fetch);
        let cache = &mut self.caches[holder];
        cache.counts.accesses += 1;
        let looked_up = now + cache.latency;
        let front = cache.touch(line);
        let found = *front;
        let done = if found.line() != line || kind == Kind::Write && found.is(State::Shared) {
            let start = looked_up.div_ceil(self.period);
            let done = self.miss(holder as Holder, kind, line, found, start) * self.period;
            let counts = &mut self.caches[holder].counts;
            counts.miss_time = counts.miss_time.saturating_add(done - now);
            done
        } else {
            if kind == Kind::Write {
                *front = found.with(State::Modified);
            }
            looked_up
        };
        self.latest = self.latest.max(done);
        done
    }

    pub fn stats(&self) -> Stats {
        let elapsed = self.latest - self.since;
        let mut stats = Stats {
            elapsed_ps: elapsed,
            l2: self.l2_stats,
            mesh: self.network.stats(self.period, elapsed),
            dram: self.dram.stats(elapsed),
            ..Stats::default()
        };
        for pair in self.caches.chunks(2) {
            let total = match pair[0].role {
                Role::Core => &mut stats.cores,
                Role::Engine => &mut stats.engines,
            };
            pair[0].counts.add_to(&mut total.l1i);
            pair[1].counts.add_to(&mut total.l1d);
            stats.accesses += pair[0].counts.accesses + pair[1].counts.accesses;
        }
        stats
    }

    /// Starts counting afresh at `now`. The caches stay warm.
    pub fn reset_stats(&mut self, now: Time) {
        for cache in &mut self.caches {
            cache.counts = Counts::default();
        }
        self.l2_stats = L2Stats::default();
        self.network.reset_stats();
        self.dram.reset_stats();
        (self.since, self.latest) = (now, now);
    }
}
