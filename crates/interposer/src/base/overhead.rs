//! The time that the interposer takes from a thread, which must not count as the target's.

use core::cell::Cell;

use crate::base::os;

pub struct Overhead {
    ticks: Cell<u64>,
    traps: Cell<u64>,
}

impl Overhead {
    /// Books the time since `start` as the interposer's own.
    #[inline]
    pub fn book_since(&self, start: u64) {
        self.book(os::ticks().saturating_sub(start));
    }

    #[inline]
    pub fn book(&self, ticks: u64) {
        self.ticks.set(self.ticks.get() + ticks);
    }

    /// Runs `work`, and books its time as the interposer's own, faults within it included once.
    pub fn slow<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, booked) = (os::ticks(), self.ticks.get());
        let result = work();
        self.ticks.set(booked);
        self.book_since(start);
        result
    }

    /// The ticks and the traps that have been booked since this was last asked.
    #[inline(always)]
    pub fn take_booked(&self) -> (u64, u64) {
        (self.ticks.replace(0), self.traps.replace(0))
    }

    pub fn count_trap(&self) {
        self.traps.set(self.traps.get() + 1);
    }
}
