//! The driver's clock, with sequential prefetch: a fault in a scan loads a whole batch.

use alloc::vec::Vec;

use enclavelab_events::Touch;

use super::clock::Clock;
use crate::{Page, Policy, Watermarks};

/// With the faulting page, as many as one of the driver's passes can evict.
const READ_AHEAD: u64 = 15;

pub struct Prefetch(Clock);

impl Policy for Prefetch {
    fn new(one_in: u64) -> Self {
        Self(Clock::new(one_in))
    }

    /// A page that was read ahead gets the same second chance as one that was asked for.
    fn loaded(&mut self, page: Page) {
        self.0.loaded(page);
        self.0.used(page);
    }

    fn used(&mut self, page: Page) {
        self.0.used(page);
    }

    fn unmapped(&mut self, page: Page) {
        self.0.unmapped(page);
    }

    fn evict(&mut self, victims: &mut Vec<Page>) {
        self.0.evict(victims);
    }

    fn watermarks(&self) -> Watermarks {
        self.0.watermarks()
    }

    fn read_ahead(&mut self, fault: &Touch) -> u64 {
        if fault.in_scan { READ_AHEAD } else { 0 }
    }
}
