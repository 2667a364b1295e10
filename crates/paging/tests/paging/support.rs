//! Known patterns, simulated whole and as a profile would have them.

use std::collections::BTreeMap;

use enclavelab_events::{Pages, Reuse, Touch};
use enclavelab_paging::{Counts, Epc, Paged, Pager, PagingPolicy, Scans};
use fastrand::Rng;

pub fn policy(name: &str) -> PagingPolicy {
    PagingPolicy::from_name(name).unwrap()
}

/// Every policy, with its name.
pub fn policies() -> impl Iterator<Item = (&'static str, PagingPolicy)> {
    PagingPolicy::NAMES.iter().map(|&name| (name, policy(name)))
}

/// Accesses to `pages` pages, after one touch of each in order.
pub struct Pattern {
    pub pages: u64,
    pub accesses: Vec<u64>,
}

impl Pattern {
    fn new(pages: u64, laps: u64, mut next: impl FnMut(u64, &mut Rng) -> u64) -> Self {
        let mut random = Rng::with_seed(7);
        let accesses = (0..laps * pages).map(|step| next(step, &mut random));
        let accesses = accesses.collect();
        Self { pages, accesses }
    }

    pub fn cycle(pages: u64, laps: u64) -> Self {
        Self::new(pages, laps, |step, _| step % pages)
    }

    pub fn uniform(pages: u64, laps: u64) -> Self {
        Self::new(pages, laps, |_, random| random.u64(..pages))
    }

    /// Three accesses in four are to the first `hot` pages, and the fourth scans the others.
    pub fn hot_and_scan(pages: u64, hot: u64, laps: u64) -> Self {
        Self::new(pages, laps, |step, random| match step % 4 {
            0 => hot + step / 4 % (pages - hot),
            _ => random.u64(..hot),
        })
    }

    /// The touches of one page, chosen at random, in each run of `2^level`.
    pub fn sampled(&self, level: u8) -> Vec<Touch> {
        let mut random = Rng::with_seed(3);
        let runs = 0..=self.pages >> level;
        let chosen: Vec<u64> = runs.map(|_| random.u64(..1 << level)).collect();
        let mut scans = Scans::default();
        let all = (0..self.pages).map(|page| (page, true));
        all.chain(self.accesses.iter().map(|&page| (page, false)))
            .filter(|(page, _)| page % (1 << level) == chosen[(page >> level) as usize])
            .map(|(page, first)| Touch {
                page: page >> level,
                level,
                first,
                in_scan: scans.continues(page, level.into()),
            })
            .collect()
    }

    /// With every page in the EPC.
    pub fn exact(&self, policy: PagingPolicy, capacity: u64) -> Counts {
        let (mut epc, mut counts) = (Epc::new(policy, 0), Counts::default());
        for touch in self.sampled(0) {
            counts += epc.touch(&touch, capacity, |_| false);
        }
        counts
    }

    /// The events of a recording, of which one in `traced_every` has its trace.
    pub fn recorded(&self, level: u8, traced_every: usize) -> Vec<Pages> {
        let (mut stack, one_in) = (Vec::new(), 1 << level);
        let mut event = |(number, touches): (usize, &[Touch])| {
            let (mut pages, mut counts) = (Pages::default(), BTreeMap::new());
            for touch in touches {
                match stack.iter().position(|&page| page == touch.page) {
                    Some(depth) => {
                        stack.remove(depth);
                        *counts.entry(depth as u64).or_insert(0) += one_in;
                    }
                    None => pages.first_touches += one_in,
                }
                stack.insert(0, touch.page);
                if touch.first || number % traced_every == 0 {
                    pages.trace.push(*touch);
                }
            }
            let reuses = counts.into_iter().map(|(depth, count)| Reuse {
                from_pages: depth * one_in,
                to_pages: (depth + 1) * one_in,
                count,
            });
            pages.reuses = reuses.collect();
            pages
        };
        let touches = self.sampled(level);
        touches.chunks(512).enumerate().map(&mut event).collect()
    }
}

/// What LRU misses, for a capacity that is a whole number of sampled pages.
pub fn lru_misses(pages: &Pages, capacity: u64) -> f64 {
    let beyond = pages.reuses.iter().filter(|at| at.from_pages >= capacity);
    beyond.map(|reuse| reuse.count as f64).sum()
}

pub fn replayed(mut pager: Pager, events: &[Pages], capacity: u64) -> Paged {
    events.iter().fold(Paged::default(), |sum, pages| {
        let paged = pager.follow(pages, capacity, lru_misses(pages, capacity));
        Paged {
            faults: sum.faults + paged.faults,
            read_aheads: sum.read_aheads + paged.read_aheads,
        }
    })
}
