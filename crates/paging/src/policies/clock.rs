//! The policy of Linux's SGX driver (`arch/x86/kernel/cpu/sgx/main.c`, Linux 6.12).
//!
//! The driver keeps one FIFO list. A pass takes 16 pages from its head: one that has been accessed
//! goes to the back with the mark cleared, and the rest are evicted.
//!
//! Eviction starts below 32 free pages and stops at 64. That keeps at most 64 of 23,552 pages free,
//! which barely shows, so the default prediction leaves it out. The second chance matters more:
//! where a scan competes with a hot set, this has up to 13% more faults than LRU.

use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

use crate::{Page, Policy, Watermarks};

const BATCH: u64 = 16;
const WATERMARKS: Watermarks = Watermarks { low: 32, high: 64 };

pub struct Clock {
    batch: usize,
    list: VecDeque<Page>,
    accessed: BTreeSet<Page>,
}

impl Policy for Clock {
    fn new(one_in: u64) -> Self {
        Self {
            batch: BATCH.div_ceil(one_in) as usize,
            list: VecDeque::new(),
            accessed: BTreeSet::new(),
        }
    }

    fn loaded(&mut self, page: Page) {
        self.list.push_back(page);
    }

    fn used(&mut self, page: Page) {
        self.accessed.insert(page);
    }

    fn unmapped(&mut self, page: Page) {
        self.accessed.remove(&page);
        if let Some(place) = self.list.iter().position(|&other| other == page) {
            self.list.remove(place);
        }
    }

    fn evict(&mut self, victims: &mut Vec<Page>) {
        let before = victims.len();
        while victims.len() == before {
            for _ in 0..self.batch.min(self.list.len()) {
                let page = self.list.pop_front().expect("the list has that many");
                if self.accessed.remove(&page) {
                    self.list.push_back(page);
                } else {
                    victims.push(page);
                }
            }
        }
    }

    fn watermarks(&self) -> Watermarks {
        WATERMARKS
    }
}
