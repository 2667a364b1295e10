//! The DRAM controllers. Each moves one line in each slot of time, and keeps a calendar of its
//! slots, since requests are not booked in order of time.

use crate::config::SECOND;
use crate::network::{Floor, Place};
use crate::stats::{DramStats, load};
use crate::{Config, Time, period};

/// A calendar remembers this many words of 64 slots.
const WORDS: u64 = 1 << 12;

struct Controller {
    place: Place,
    taken: Vec<u64>,
    /// The first word that the calendar does not yet cover.
    horizon: u64,
    /// Words known to be full. Saves searching a long queue again.
    full: std::ops::Range<u64>,
    lines: u64,
}

impl Controller {
    /// Takes the first free slot from `slot` on, unless that is too long ago to know.
    fn take(&mut self, slot: u64) -> Option<u64> {
        let (mut word, mut allowed) = (slot / 64, u64::MAX << (slot % 64));
        if word + WORDS < self.horizon {
            return None;
        }
        let mut full_from = word + 1;
        loop {
            if self.full.contains(&word) {
                full_from = full_from.min(self.full.start);
                (word, allowed) = (self.full.end, u64::MAX);
            }
            if word >= self.horizon {
                for stale in self.horizon.max(word + 1 - WORDS)..=word {
                    self.taken[(stale % WORDS) as usize] = 0;
                }
                self.horizon = word + 1;
            }
            let taken = &mut self.taken[(word % WORDS) as usize];
            let free = !*taken & allowed;
            if free != 0 {
                *taken |= 1 << free.trailing_zeros();
                if full_from < word {
                    self.full = full_from..word;
                }
                return Some(word * 64 + u64::from(free.trailing_zeros()));
            }
            (word, allowed) = (word + 1, u64::MAX);
        }
    }
}

pub(crate) struct Controllers {
    all: Vec<Controller>,
    line_bytes: u64,
    period: Time,
    slot: Time,
    /// From the start of a transfer until the line is decrypted.
    latency: Time,
    stats: DramStats,
}

impl Controllers {
    pub fn new(config: &Config, floor: &Floor) -> Controllers {
        let dram = &config.dram;
        let period = period(config.clock_hz);
        let slot = (f64::from(config.line_bytes) * SECOND / dram.bytes_per_second).round() as Time;
        let encryption = u64::from(dram.encryption_cycles) * period;
        let controller = |place| Controller {
            place,
            taken: vec![0; WORDS as usize],
            horizon: WORDS,
            full: 0..0,
            lines: 0,
        };
        Controllers {
            all: floor
                .around(dram.controllers)
                .into_iter()
                .map(controller)
                .collect(),
            line_bytes: config.line_bytes.into(),
            period,
            slot,
            latency: slot + (dram.latency_ns * 1e3).round() as Time + encryption,
            stats: DramStats::default(),
        }
    }

    /// The controller of a line, and where it is.
    #[inline]
    pub fn of(&self, line: u64) -> (usize, Place) {
        let index = (line % self.all.len() as u64) as usize;
        (index, self.all[index].place)
    }

    /// The cycle at which a line asked for at `cycle` is ready to leave.
    pub fn read(&mut self, controller: usize, cycle: u64) -> u64 {
        self.stats.reads += 1;
        (self.transfer(controller, cycle) + self.latency).div_ceil(self.period)
    }

    pub fn write(&mut self, controller: usize, cycle: u64) {
        self.stats.writes += 1;
        self.transfer(controller, cycle);
    }

    /// When the transfer starts.
    fn transfer(&mut self, controller: usize, cycle: u64) -> Time {
        let controller = &mut self.all[controller];
        controller.lines += 1;
        let arrival = cycle * self.period;
        let Some(slot) = controller.take(arrival / self.slot) else {
            self.stats.untimed += 1;
            return arrival;
        };
        let start = arrival.max(slot * self.slot);
        self.stats.queueing_ps = self.stats.queueing_ps.saturating_add(start - arrival);
        start
    }

    pub fn stats(&self, elapsed: Time) -> DramStats {
        let lines = self.stats.reads + self.stats.writes;
        let most = self.all.iter().map(|each| each.lines).max().unwrap_or(0);
        let slot = self.slot as f64;
        DramStats {
            bytes: lines * self.line_bytes,
            load: load(lines as f64 * slot / self.all.len() as f64, elapsed),
            busiest_controller_load: load(most as f64 * slot, elapsed),
            ..self.stats
        }
    }

    pub fn reset_stats(&mut self) {
        self.stats = DramStats::default();
        self.all.iter_mut().for_each(|each| each.lines = 0);
    }
}
