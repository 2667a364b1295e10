//! Keeping the sampler's cost down: first by thinning the sample, then by resting between bursts.

use core::sync::atomic::{AtomicU64, Ordering};

/// The sampler may add this many percent to the target's time before it thins the sample.
const BUDGET_PERCENT: u64 = 2;
/// Reuse faults between decisions.
const EPOCH_FAULTS: u32 = 512;
/// Until it is measured: the kernel's share of a fault.
const ASSUMED_UNSEEN_US: u64 = 2;

#[derive(Clone, Copy)]
pub struct Policy {
    pub first_level: u32,
    /// Cost alone never thins the sample further.
    pub last_level: u32,
    /// A sample that cannot be thinned is kept up to this cost.
    rest_above_percent: u64,
    /// A rest lasts this many times what the burst before it cost.
    rest_factor: u64,
    /// The same for the first in a row. Each further one adds 1, up to `rest_factor`. A rest is
    /// filled in from the burst before it, so a long one would let a short phase stand for the next.
    first_rest_factor: u64,
}

impl Policy {
    /// The window stays within 32 MiB. The cost is subtracted afterwards, so much is bearable.
    pub const RECORDING: Self = Self {
        first_level: 6,
        last_level: 11,
        rest_above_percent: 100,
        rest_factor: 8,
        first_rest_factor: 1,
    };

    /// Nothing is subtracted afterwards. The EPC keeps 256 sampled pages, so that a fault's
    /// stall stays short and a batch of evictions small.
    pub fn emulating(epc_pages: u64) -> Self {
        let last_level = (epc_pages / 256)
            .max(1)
            .ilog2()
            .clamp(2, Self::RECORDING.last_level);
        let first_level = (last_level - 1).min(Self::RECORDING.first_level);
        Self {
            first_level,
            last_level,
            rest_above_percent: 2 * BUDGET_PERCENT,
            rest_factor: 30,
            first_rest_factor: 30,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Continue,
    Thin { levels: u32 },
    Rest { until: u64 },
}

/// When a fault began and ended, in ticks.
#[derive(Clone, Copy)]
pub struct Timing {
    pub start: u64,
    pub end: u64,
    pub ticks_per_us: u64,
}

pub struct Pacing {
    pub policy: Policy,
    epoch_start: u64,
    faults: u32,
    cost: u64,
    unseen: u64,
    rests_in_a_row: u64,
}

impl Pacing {
    pub const fn new(policy: Policy) -> Self {
        Self {
            policy,
            epoch_start: 0,
            faults: 0,
            cost: 0,
            unseen: 0,
            rests_in_a_row: 0,
        }
    }

    /// The time from the handler's return to its next start, with nothing run in between.
    pub fn note_unseen(&mut self, ticks: u64, ticks_per_us: u64) {
        // Capping a sample keeps a preemption from counting for much.
        self.unseen = match self.unseen {
            0 => ticks.min(10 * self.unseen_ticks(ticks_per_us)),
            mean => (7 * mean + ticks.min(2 * mean)) / 8,
        };
    }

    pub fn unseen_ticks(&self, ticks_per_us: u64) -> u64 {
        match self.unseen {
            0 => ASSUMED_UNSEEN_US * ticks_per_us,
            measured => measured,
        }
    }

    /// Counts a reuse fault, given how many levels the sample can spare. `hidden` adds up the
    /// ticks of this epoch's cost that do not show.
    pub fn after_fault(
        &mut self,
        timing: Timing,
        hidden: &AtomicU64,
        may_rest: bool,
        spare_levels: impl FnOnce() -> u32,
    ) -> Decision {
        let Timing {
            start,
            end: now,
            ticks_per_us,
        } = timing;
        if self.faults == 0 {
            (self.epoch_start, self.cost) = (start, 0);
            hidden.store(0, Ordering::Relaxed);
        }
        self.faults += 1;
        self.cost += now.saturating_sub(start) + self.unseen_ticks(ticks_per_us);
        if self.faults < EPOCH_FAULTS {
            return Decision::Continue;
        }
        self.faults = 0;
        self.cost = self.cost.saturating_sub(hidden.load(Ordering::Relaxed));
        let useful = now
            .saturating_sub(self.epoch_start)
            .saturating_sub(self.cost);
        let percent = 100 * self.cost / useful.max(self.cost / 1000).max(1);
        let wanted = percent.div_ceil(BUDGET_PERCENT).next_power_of_two().ilog2();
        let rests = core::mem::take(&mut self.rests_in_a_row);
        match wanted.min(spare_levels()) {
            0 if may_rest && percent > self.policy.rest_above_percent => {
                self.rests_in_a_row = rests + 1;
                let factor = (self.policy.first_rest_factor + rests).min(self.policy.rest_factor);
                Decision::Rest {
                    until: now + factor * self.cost,
                }
            }
            0 => Decision::Continue,
            levels => Decision::Thin { levels },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each fault costs 8 ticks in the handler and 2 unseen.
    const COST: u64 = 10;
    const FAULTS: u64 = EPOCH_FAULTS as u64;

    /// What follows an epoch in which the target works for `useful` ticks before each fault.
    fn decide(useful: u64, hidden_each: u64, may_rest: bool, spare: u32) -> Decision {
        let pacing = &mut Pacing::new(Policy::RECORDING);
        decide_next(pacing, useful, hidden_each, may_rest, spare)
    }

    fn decide_next(
        pacing: &mut Pacing,
        useful: u64,
        hidden_each: u64,
        may_rest: bool,
        spare: u32,
    ) -> Decision {
        let hidden = AtomicU64::new(0);
        let mut fault = |index| {
            let start = index * (useful + COST);
            let timing = Timing {
                start,
                end: start + 8,
                ticks_per_us: 1,
            };
            hidden.fetch_add(hidden_each, Ordering::Relaxed);
            pacing.after_fault(timing, &hidden, may_rest, || spare)
        };
        (0..FAULTS - 1).for_each(|index| assert_eq!(fault(index), Decision::Continue));
        fault(FAULTS - 1)
    }

    #[test]
    fn the_sample_is_halved_until_it_is_within_the_budget() {
        assert_eq!(decide(500, 0, true, 9), Decision::Continue);
        assert_eq!(decide(250, 0, true, 9), Decision::Thin { levels: 1 });
        assert_eq!(decide(100, 0, true, 9), Decision::Thin { levels: 3 });
        assert_eq!(decide(100, 0, true, 2), Decision::Thin { levels: 2 });
    }

    #[test]
    fn cost_that_the_emulator_hides_does_not_count() {
        assert_eq!(decide(100, 9, true, 9), Decision::Continue);
    }

    #[test]
    fn a_costly_sample_that_cannot_be_thinned_rests() {
        let end = (FAULTS - 1) * (5 + COST) + 8;
        assert_eq!(
            decide(5, 0, true, 0),
            Decision::Rest {
                until: end + FAULTS * COST
            }
        );
        assert_eq!(decide(5, 0, false, 0), Decision::Continue);
        assert_eq!(decide(20, 0, true, 0), Decision::Continue);
    }

    #[test]
    fn rests_lengthen_only_while_faults_stay_dense() {
        let pacing = &mut Pacing::new(Policy::RECORDING);
        let factor = |useful| match decide_next(pacing, useful, 0, true, 0) {
            Decision::Rest { until } => {
                (until - (FAULTS - 1) * (useful + COST) - 8) / (FAULTS * COST)
            }
            _ => 0,
        };
        let factors = [5, 5, 5, 5, 5, 5, 5, 5, 5, 20, 5].map(factor);
        assert_eq!(factors, [1, 2, 3, 4, 5, 6, 7, 8, 8, 0, 1]);
    }

    #[test]
    fn a_preemption_barely_moves_the_unseen_time() {
        let mut pacing = Pacing::new(Policy::RECORDING);
        pacing.note_unseen(800, 1000);
        pacing.note_unseen(1 << 40, 1000);
        assert_eq!(pacing.unseen_ticks(1000), 900);
    }

    #[test]
    fn thinning_leaves_the_epc_256_sampled_pages() {
        for pages in [1024, 23_936, 1 << 19, 1 << 24] {
            let policy = Policy::emulating(pages);
            assert!(pages >> policy.last_level >= 256 && policy.first_level < policy.last_level);
        }
    }
}
