//! Keeping the sampler's cost down: first by thinning the sample, then by resting between bursts.

use core::sync::atomic::{AtomicU64, Ordering};

use crate::{os, stream};

/// The sampler may add this many percent to the target's time before it thins the sample.
const BUDGET_PERCENT: u64 = 2;
/// Reuse faults between decisions.
const EPOCH_FAULTS: u32 = 512;
/// Until it is measured: the kernel's share of a fault.
const ASSUMED_UNSEEN_US: u64 = 2;

/// When the rest ends, or 0 while sampling.
static REST_UNTIL: AtomicU64 = AtomicU64::new(0);

/// What the emulator has charged at faults in this epoch. That much of their cost does not show.
static HIDDEN_TICKS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Policy {
    pub first_level: u32,
    /// Cost alone never thins the sample further.
    pub last_level: u32,
    /// A sample that cannot be thinned is kept up to this cost.
    rest_above_percent: u64,
    /// A rest lasts this many times what the burst before it cost.
    rest_factor: u64,
}

impl Policy {
    /// The window stays within 32 MiB. The cost is subtracted afterwards, so much is bearable.
    pub const RECORDING: Self = Self {
        first_level: 6,
        last_level: 11,
        rest_above_percent: 100,
        rest_factor: 8,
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
        }
    }
}

pub fn hide(ticks: u64) {
    HIDDEN_TICKS.fetch_add(ticks, Ordering::Relaxed);
}

pub fn is_resting() -> bool {
    REST_UNTIL.load(Ordering::Relaxed) != 0
}

pub fn rest_is_over() -> bool {
    is_resting() && os::ticks() > REST_UNTIL.load(Ordering::Relaxed)
}

pub enum Decision {
    Continue,
    Thin { levels: u32 },
    Rest,
}

pub struct Pacing {
    pub policy: Policy,
    epoch_start: u64,
    faults: u32,
    cost: u64,
    unseen: u64,
}

impl Pacing {
    pub const fn new() -> Self {
        Self {
            policy: Policy::RECORDING,
            epoch_start: 0,
            faults: 0,
            cost: 0,
            unseen: 0,
        }
    }

    /// The time from the handler's return to its next start, with nothing run in between.
    pub fn note_unseen(&mut self, ticks: u64) {
        // Capping a sample keeps a preemption from counting for much.
        self.unseen = match self.unseen {
            0 => ticks.min(10 * self.unseen_ticks()),
            mean => (7 * mean + ticks.min(2 * mean)) / 8,
        };
    }

    pub fn unseen_ticks(&self) -> u64 {
        match self.unseen {
            0 => ASSUMED_UNSEEN_US * stream::ticks_per_us(),
            measured => measured,
        }
    }

    /// Counts a reuse fault that began at `start`, given how many levels the sample can spare.
    pub fn after_fault(
        &mut self,
        start: u64,
        may_rest: bool,
        spare_levels: impl FnOnce() -> u32,
    ) -> Decision {
        let now = os::ticks();
        if self.faults == 0 {
            (self.epoch_start, self.cost) = (start, 0);
            HIDDEN_TICKS.store(0, Ordering::Relaxed);
        }
        self.faults += 1;
        self.cost += now.saturating_sub(start) + self.unseen_ticks();
        if self.faults < EPOCH_FAULTS {
            return Decision::Continue;
        }
        self.faults = 0;
        self.cost = self
            .cost
            .saturating_sub(HIDDEN_TICKS.load(Ordering::Relaxed));
        let useful = now
            .saturating_sub(self.epoch_start)
            .saturating_sub(self.cost);
        let percent = 100 * self.cost / useful.max(self.cost / 1000).max(1);
        let wanted = percent.div_ceil(BUDGET_PERCENT).next_power_of_two().ilog2();
        match wanted.min(spare_levels()) {
            0 if may_rest && percent > self.policy.rest_above_percent => {
                REST_UNTIL.store(now + self.policy.rest_factor * self.cost, Ordering::Relaxed);
                Decision::Rest
            }
            0 => Decision::Continue,
            levels => Decision::Thin { levels },
        }
    }

    /// Says whether it was resting.
    pub fn resume(&mut self) -> bool {
        REST_UNTIL.swap(0, Ordering::Relaxed) != 0
    }
}
