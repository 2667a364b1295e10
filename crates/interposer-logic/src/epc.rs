//! The EPC, over the sampled pages, with the policy of Linux's SGX driver.
//!
//! The driver keeps one FIFO list. A pass takes 16 pages from its head: one that has been accessed
//! goes to the back with the mark cleared, and the rest are evicted. Here a fault sets the mark,
//! and a page that is still open counts as accessed.

use alloc::collections::{BTreeMap, VecDeque};

use crate::choice;

const BATCH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Accessed,
    Idle,
    Evicted,
}

pub struct Epc {
    /// Of the whole machine, and this process's part. Both are real pages, not sampled ones.
    all_pages: u64,
    share_pages: u64,

    /// Every sampled page that has been touched.
    states: BTreeMap<u64, State>,
    resident: VecDeque<u64>,
}

impl Epc {
    pub fn new(pages: u64) -> Self {
        Self {
            all_pages: pages,
            share_pages: pages,

            states: BTreeMap::new(),
            resident: VecDeque::new(),
        }
    }

    pub fn share_pages(&self) -> u64 {
        self.share_pages
    }

    pub fn is_overfull(&self) -> bool {
        self.states.len() > self.resident.len()
    }

    /// Gives the faults, evictions and load-backs that touching a page causes. `others` is told
    /// how many pages this process uses, and gives how many the others do, if it has looked.
    pub fn access(
        &mut self,
        page: u64,
        first: bool,
        level: u32,
        is_open: impl Fn(u64) -> bool,
        others: impl FnOnce(u64) -> Option<u64>,
    ) -> [u64; 3] {
        let before = self.states.insert(page, State::Accessed);
        if !matches!(before, Some(State::Accessed | State::Idle)) {
            self.resident.push_back(page);
        }
        self.update_share(level, others);
        let (room, mut evictions) = ((self.share_pages >> level) as usize, 0);
        // Two laps clear every mark. If that frees nothing, all that is left is open.
        for _ in 0..(2 * self.resident.len()).div_ceil(BATCH) {
            if self.resident.len() <= room {
                break;
            }
            evictions += self.reclaim(&is_open);
        }
        let load_back = !first && before == Some(State::Evicted);
        [
            (load_back || (first && self.is_overfull())).into(),
            evictions,
            load_back.into(),
        ]
    }

    fn reclaim(&mut self, is_open: impl Fn(u64) -> bool) -> u64 {
        let mut evictions = 0;
        for _ in 0..BATCH.min(self.resident.len()) {
            let Some(page) = self.resident.pop_front() else {
                break;
            };
            if self.states.insert(page, State::Idle) == Some(State::Accessed) || is_open(page) {
                self.resident.push_back(page);
            } else {
                self.states.insert(page, State::Evicted);
                evictions += 1;
            }
        }
        evictions
    }

    pub fn forget(&mut self, pages: impl Iterator<Item = u64>) {
        if pages
            .filter(|page| self.states.remove(page).is_some())
            .count()
            != 0
        {
            self.resident.retain(|page| self.states.contains_key(page));
        }
    }

    pub fn thin(&mut self, level: u32) {
        self.states
            .retain(|&page, _| choice::is_sampled(page, level));
        self.resident
            .retain(|&page| choice::is_sampled(page, level));
    }

    /// A process cannot evict another's pages, so each keeps to a share that follows its size.
    fn update_share(&mut self, level: u32, others: impl FnOnce(u64) -> Option<u64>) {
        let own = ((self.states.len() as u64) << level).min(u32::MAX.into());
        let Some(others) = others(own) else { return };
        self.share_pages = match own + others {
            total if total > self.all_pages => self.all_pages * own / total,
            _ => self.all_pages - others,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The faults, evictions and load-backs of a pass over `pages`, of which those below `open` are.
    fn sweep(epc: &mut Epc, pages: u64, first: bool, open: u64) -> [u64; 3] {
        (0..pages).fold([0; 3], |sum, page| {
            let counts = epc.access(page, first, 0, |page| page < open, |_| None);
            core::array::from_fn(|index| sum[index] + counts[index])
        })
    }

    #[test]
    fn what_fits_never_faults() {
        let mut epc = Epc::new(64);
        assert_eq!(sweep(&mut epc, 64, true, 0), [0; 3]);
        assert_eq!(sweep(&mut epc, 64, false, 0), [0; 3]);
        assert!(!epc.is_overfull());
    }

    #[test]
    fn a_cycle_far_larger_than_the_epc_faults_on_every_page() {
        let mut epc = Epc::new(64);
        let [_, evicted, loaded] = sweep(&mut epc, 256, true, 0);
        assert_eq!((loaded, evicted + epc.resident.len() as u64), (0, 256));
        let [faults, _, loaded] = sweep(&mut epc, 256, false, 0);
        assert_eq!((faults, loaded), (256, 256));
        assert!(epc.is_overfull() && epc.resident.len() <= 64);
    }

    #[test]
    fn an_open_page_is_never_evicted() {
        let mut epc = Epc::new(64);
        sweep(&mut epc, 256, true, 8);
        assert_eq!(sweep(&mut epc, 8, false, 8), [0; 3]);
    }

    #[test]
    fn unmapping_makes_room() {
        let mut epc = Epc::new(64);
        sweep(&mut epc, 256, true, 0);
        epc.forget(0..256);
        assert_eq!(sweep(&mut epc, 64, true, 0), [0; 3]);
    }

    #[test]
    fn a_process_has_what_the_others_leave_or_else_a_share_by_size() {
        let mut epc = Epc::new(1000);
        // At level 8 the one sampled page stands for 256.
        for (others, share) in [(0, 1000), (700, 300), (768, 250), (1792, 125)] {
            epc.access(0, false, 8, |_| true, |_| Some(others));
            assert_eq!(epc.share_pages(), share);
        }
    }
}
