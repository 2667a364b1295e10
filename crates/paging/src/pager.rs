//! What a policy makes of one process's page accesses in a profile.
//!
//! The trace has gaps, where the sampler rested, and the reuse distances do not. They say what LRU
//! misses in all. So the trace runs under both LRU and the policy, and gives only how they differ.

use alloc::vec::Vec;

use enclavelab_events::{Pages, Touch};

use crate::synthetic::Synthetic;
use crate::{Epc, PagingPolicy};

/// A stretch whose trace has less than this share of its reuses borrows from those before it.
const WHOLE_SHARE: f64 = 0.9;
/// About this many touches are remembered for that.
const RECENT_TOUCHES: f64 = 512.0;

/// Expected counts for the reuses, in real pages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Paged {
    pub faults: f64,
    /// Pages that were loaded back with no fault of their own.
    pub read_aheads: f64,
}

/// What some of the trace's reuses caused, in real pages.
#[derive(Clone, Copy, Default)]
struct Tally {
    reuses: f64,
    lru_misses: f64,
    misses: f64,
    faults: f64,
    load_backs: f64,
}

impl Tally {
    fn after(self, earlier: Self, kept: f64) -> Self {
        Self {
            reuses: self.reuses + kept * earlier.reuses,
            lru_misses: self.lru_misses + kept * earlier.lru_misses,
            misses: self.misses + kept * earlier.misses,
            faults: self.faults + kept * earlier.faults,
            load_backs: self.load_backs + kept * earlier.load_backs,
        }
    }

    /// The faults and load-backs of `reuses`, of which LRU misses `lru_misses`. The policy saves
    /// the same share of LRU's misses as in the trace, or loses the same share of its hits.
    fn scaled(&self, reuses: f64, lru_misses: f64) -> [f64; 2] {
        let lost = self.misses - self.lru_misses;
        let misses = if lost < 0.0 {
            lru_misses * self.misses / self.lru_misses
        } else if lost > 0.0 {
            let lru_hits = (self.reuses - self.lru_misses).max(lost);
            lru_misses + (reuses - lru_misses) * lost / lru_hits
        } else {
            lru_misses
        };
        if self.misses == 0.0 {
            return [misses; 2];
        }
        [self.faults, self.load_backs].map(|count| misses * (count / self.misses))
    }
}

pub struct Pager {
    policy: PagingPolicy,
    working_set: u64,
    is_traced: bool,
    synthetic: Option<Synthetic>,
    /// Under the policy, and under LRU.
    epcs: [Epc; 2],
    recent: Tally,
}

impl Pager {
    /// For a process that uses at most `working_set` pages. Unless the profile `is_traced`, a
    /// trace is made up.
    pub fn new(policy: PagingPolicy, working_set: u64, is_traced: bool) -> Self {
        Self {
            policy,
            working_set,
            is_traced,
            synthetic: None,
            epcs: epcs(policy, 0),
            recent: Tally::default(),
        }
    }

    /// Follows a stretch with `capacity` pages of EPC, in which LRU would miss `lru_misses`.
    pub fn follow(&mut self, pages: &Pages, capacity: u64, lru_misses: f64) -> Paged {
        let made_up = self.made_up(pages, capacity);
        let trace = made_up.as_ref().unwrap_or(&pages.trace);
        let (mut tally, mut touches) = (Tally::default(), 0.0);
        // A trace does not show unmapping, so pages that are gone could fill an EPC that is not.
        let room = match self.working_set <= capacity {
            true => u64::MAX / 2,
            false => capacity,
        };
        for touch in trace {
            let touch = self.at_level(touch);
            let [own, lru] = (self.epcs.each_mut()).map(|epc| epc.touch(&touch, room, |_| false));
            if touch.first {
                continue;
            }
            touches += 1.0;
            tally.reuses += (1u64 << touch.level) as f64;
            tally.lru_misses += lru.misses as f64;
            tally.misses += own.misses as f64;
            tally.faults += own.faults as f64;
            tally.load_backs += own.load_backs as f64;
        }
        self.recent = tally.after(self.recent, f64::max(1.0 - touches / RECENT_TOUCHES, 0.0));

        let reuses: f64 = pages.reuses.iter().map(|reuse| reuse.count as f64).sum();
        if tally.reuses < WHOLE_SHARE * reuses {
            tally = self.recent;
        }
        let [faults, load_backs] = tally.scaled(reuses, lru_misses);
        Paged {
            faults,
            read_aheads: load_backs - faults,
        }
    }

    fn made_up(&mut self, pages: &Pages, capacity: u64) -> Option<Vec<Touch>> {
        if self.is_traced {
            return None;
        }
        let new = || Synthetic::new(self.working_set, capacity);
        Some(self.synthetic.get_or_insert_with(new).trace(pages))
    }

    /// Brings the touch and the EPCs to one level.
    fn at_level(&mut self, touch: &Touch) -> Touch {
        let level = self.epcs[0].level();
        if touch.level > level {
            // Which page of each run stayed in the sample is not known, and one is like another.
            let is_first_of_run = |page: u64| page.trailing_zeros() >= (touch.level - level).into();
            (self.epcs.iter_mut()).for_each(|epc| epc.thin(touch.level, is_first_of_run));
        } else if touch.level < level && touch.first && touch.page == Touch::origin(touch.level) {
            // Only a new program starts its numbers again.
            self.epcs = epcs(self.policy, touch.level);
        }
        // Another thread's touches may be from before the sample was thinned.
        let level = self.epcs[0].level();
        Touch {
            page: touch.page >> (level - touch.level),
            level,
            ..*touch
        }
    }
}

fn epcs(policy: PagingPolicy, level: u8) -> [Epc; 2] {
    [policy, PagingPolicy::LRU].map(|policy| Epc::new(policy, level))
}
