//! An EPC over the sampled pages, which does what a policy says and counts it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::AddAssign;

use enclavelab_events::Touch;

use crate::{Page, PagingPolicy, Policy};

/// What touches caused, in real pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Pages that the program wanted while their sampled page was evicted.
    pub misses: u64,
    /// Those of the misses that stopped it. The others had been read ahead.
    pub faults: u64,
    /// Evicted pages that were loaded, wanted or not.
    pub load_backs: u64,
    pub evictions: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.misses += other.misses;
        self.faults += other.faults;
        self.load_backs += other.load_backs;
        self.evictions += other.evictions;
    }
}

#[derive(Clone, Copy)]
struct State {
    resident: bool,
    last_use: u64,
}

pub struct Epc {
    choice: PagingPolicy,
    policy: Box<dyn Policy>,
    level: u8,
    /// Every sampled page that has been touched.
    states: BTreeMap<Page, State>,
    resident: u64,
    now: u64,
    /// Pages of scans that have not yet made up a whole fault.
    scanned: u64,
    victims: Vec<Page>,
}

impl Epc {
    /// For a sample of one page in `2^level`.
    pub fn new(choice: PagingPolicy, level: u8) -> Self {
        Self {
            choice,
            policy: choice.make(1 << level),
            level,
            states: BTreeMap::new(),
            resident: 0,
            now: 0,
            scanned: 0,
            victims: Vec::new(),
        }
    }

    pub fn level(&self) -> u8 {
        self.level
    }

    /// The real pages that have been touched, and those of them that are in the EPC.
    pub fn touched_pages(&self) -> u64 {
        (self.states.len() as u64) << self.level
    }

    pub fn resident_pages(&self) -> u64 {
        self.resident << self.level
    }

    /// Follows a touch at this EPC's level, when it has room for `capacity` real pages. A page
    /// that `is_open` stays in, since its uses would not be seen.
    pub fn touch(
        &mut self,
        touch: &Touch,
        capacity: u64,
        is_open: impl Fn(Page) -> bool,
    ) -> Counts {
        let (page, one_in) = (touch.page, 1 << self.level);
        let was_resident = self.states.get(&page).map(|state| state.resident);
        let (mut counts, mut wanted) = (Counts::default(), Vec::new());
        if was_resident == Some(false) && !touch.first {
            let ahead = self.policy.read_ahead(touch).min(capacity / 2);
            (counts.misses, counts.faults) = (one_in, one_in);
            if touch.in_scan && self.level > 0 {
                // What is read ahead is the rest of the run that this page stands for.
                self.scanned += one_in;
                counts.faults = one_in.min(self.scanned / (ahead + 1));
                self.scanned %= ahead + 1;
            } else {
                // It stands for `one_in` faults, so as many sampled pages come with it.
                let ahead = ahead.min((capacity >> self.level) / 2);
                let next = self.states.range(page..=page.saturating_add(ahead)).skip(1);
                wanted.extend(next.filter(|(_, state)| !state.resident).map(|at| *at.0));
            }
            counts.load_backs = one_in * (1 + wanted.len() as u64);
        }
        let incoming = wanted.len() as u64 + u64::from(was_resident != Some(true));
        let stays = |other| other == page || is_open(other);
        counts.evictions = one_in * self.make_room(incoming, capacity, stays);
        if was_resident != Some(true) {
            self.load(page);
        }
        self.note(page, true);
        self.policy.used(page);
        wanted.into_iter().for_each(|page| self.load(page));
        counts
    }

    fn note(&mut self, page: Page, resident: bool) {
        self.now += 1;
        let last_use = self.now;
        self.states.insert(page, State { resident, last_use });
    }

    fn load(&mut self, page: Page) {
        self.note(page, true);
        self.resident += 1;
        self.policy.loaded(page);
    }

    /// Gives the sampled pages that it evicted.
    fn make_room(&mut self, incoming: u64, capacity: u64, stays: impl Fn(Page) -> bool) -> u64 {
        let marks = self.policy.watermarks();
        let [room, target] = [marks.low, marks.high].map(|free| {
            let free = (free.min(capacity / 4) + (1 << self.level) / 2) >> self.level;
            (capacity >> self.level).saturating_sub(free)
        });
        if self.resident + incoming <= room {
            return 0;
        }
        let (before, mut spared) = (self.resident, Vec::new());
        while self.resident + incoming > target && self.resident > spared.len() as u64 {
            self.policy.evict(&mut self.victims);
            assert!(!self.victims.is_empty(), "the policy evicted nothing");
            for page in self.victims.drain(..) {
                let state = self.states.get_mut(&page).filter(|state| state.resident);
                let state = state.expect("the policy evicted a page that is not in the EPC");
                if stays(page) {
                    spared.push(page);
                } else {
                    state.resident = false;
                    self.resident -= 1;
                }
            }
        }
        for page in spared {
            self.policy.loaded(page);
            self.policy.used(page);
        }
        before - self.resident
    }

    pub fn unmap(&mut self, page: Page) {
        if self.states.remove(&page).is_some_and(|gone| gone.resident) {
            self.resident -= 1;
            self.policy.unmapped(page);
        }
    }

    /// Goes to a higher level, with one page from each of its runs: the one that it `keeps`. The
    /// policy starts afresh, and is given the pages in the order of their last use.
    pub fn thin(&mut self, level: u8, keeps: impl Fn(Page) -> bool) {
        let old = core::mem::replace(self, Self::new(self.choice, level));
        let mut kept: Vec<_> = old.states.into_iter().filter(|at| keeps(at.0)).collect();
        kept.sort_unstable_by_key(|(_, state)| state.last_use);
        for (page, state) in kept {
            let page = page >> (level - old.level);
            if state.resident {
                self.load(page);
            } else {
                self.note(page, false);
            }
        }
    }
}
