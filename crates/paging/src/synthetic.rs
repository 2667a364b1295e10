//! A trace for a profile that has none, drawn so as to have its reuse distances.
//!
//! Each draw takes the page at that depth of an LRU stack. So a loop stays a loop, and uniform
//! accesses uniform, but no page is hotter than another for long.
//!
//! Only a loop that makes most of the reuses counts as a scan, whatever its real order. So where a
//! scan competes with a hot set, such a trace shows little of what `prefetch` would gain.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use enclavelab_events::{Pages, Touch};
use fastrand::Rng;

use crate::Page;

const SEED: u64 = 1;
/// The sample has at least this many pages in the working set, and in the EPC.
const WORKING_SET_PAGES: u64 = 512;
const EPC_PAGES: u64 = 64;
/// It never has many more than this in all.
const MOST_PAGES: u64 = 1 << 14;
const MOST_DRAWS: f64 = 2048.0;
/// A reuse is in a scan if half of this many before it were at about the same distance.
const RECENT: usize = 16;

pub struct Synthetic {
    pub level: u8,
    random: Rng,
    /// Latest first.
    stack: VecDeque<Page>,
    most_pages: usize,
    /// First touches, in real pages, that have not yet made up a sampled one.
    unsampled: u64,
    recent: VecDeque<usize>,
}

impl Synthetic {
    pub fn new(working_set: u64, capacity: u64) -> Self {
        let one_in = (working_set / WORKING_SET_PAGES).min(capacity / EPC_PAGES);
        let level = one_in.max(working_set / MOST_PAGES).max(1).ilog2() as u8;
        Self {
            level,
            random: Rng::with_seed(SEED),
            stack: VecDeque::new(),
            most_pages: (working_set >> level).max(1) as usize,
            unsampled: 0,
            recent: VecDeque::new(),
        }
    }

    pub fn trace(&mut self, pages: &Pages) -> Vec<Touch> {
        let mut trace = Vec::new();
        self.unsampled = self.unsampled.saturating_add(pages.first_touches);
        for _ in 0..(self.unsampled >> self.level).min(self.most_pages as u64) {
            trace.push(self.first_touch());
        }
        self.unsampled %= 1 << self.level;

        let mut total = 0.0;
        let sums = pages.reuses.iter().map(|reuse| {
            total += reuse.count as f64;
            total
        });
        let sums: Vec<f64> = sums.collect();
        let draws = (total / (1u64 << self.level) as f64 + self.random.f64()).min(MOST_DRAWS);
        for _ in 0..draws as u64 {
            let drawn = self.random.f64() * total;
            let index = sums.partition_point(|&sum| sum <= drawn);
            let reuse = pages.reuses[index.min(sums.len() - 1)];
            // Always the middle of the range: a loop whose distance wavered would be shuffled.
            let middle = reuse.from_pages.midpoint(reuse.to_pages);
            let depth = ((middle >> self.level) as usize).min(self.most_pages - 1);
            while self.stack.len() <= depth {
                trace.push(self.first_touch());
            }
            let page = self.stack.remove(depth).expect("the stack is that deep");
            let in_scan = self.is_steady(depth);
            trace.push(self.touch(page, false, in_scan));
        }
        trace
    }

    /// Once the working set is whole, a new page has taken the place of an unmapped one.
    fn first_touch(&mut self) -> Touch {
        let oldest = self.stack.remove(self.most_pages - 1);
        self.touch(oldest.unwrap_or(self.stack.len() as Page), true, false)
    }

    fn touch(&mut self, page: Page, first: bool, in_scan: bool) -> Touch {
        self.stack.push_front(page);
        Touch {
            page,
            level: self.level,
            first,
            in_scan,
        }
    }

    fn is_steady(&mut self, depth: usize) -> bool {
        let is_near = |other: &&usize| other.abs_diff(depth) <= depth / 16;
        let near = self.recent.iter().filter(is_near).count();
        self.recent.truncate(RECENT - 1);
        self.recent.push_front(depth);
        2 * near >= RECENT
    }
}
