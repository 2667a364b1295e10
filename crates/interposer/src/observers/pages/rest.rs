//! Whether the sampler is resting, which threads ask without its lock.

use core::sync::atomic::{AtomicU64, Ordering};

use crate::base::os;

/// When the rest ends, or 0 while sampling.
static REST_UNTIL: AtomicU64 = AtomicU64::new(0);

/// What the emulator has charged at faults in this epoch. That much of their cost does not show.
pub static HIDDEN_TICKS: AtomicU64 = AtomicU64::new(0);

pub fn hide(ticks: u64) {
    HIDDEN_TICKS.fetch_add(ticks, Ordering::Relaxed);
}

pub fn is_resting() -> bool {
    REST_UNTIL.load(Ordering::Relaxed) != 0
}

pub fn is_over() -> bool {
    is_resting() && os::ticks() > REST_UNTIL.load(Ordering::Relaxed)
}

pub fn begin(until: u64) {
    REST_UNTIL.store(until, Ordering::Relaxed);
}

/// Says whether it was resting.
pub fn end() -> bool {
    REST_UNTIL.swap(0, Ordering::Relaxed) != 0
}
