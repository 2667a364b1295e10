//! The emulator's EPC: the sampler's pages under a paging policy, within this process's share.

use enclavelab_events::Touch;
use enclavelab_paging::PagingPolicy;

use crate::choice;

pub struct Epc {
    /// This process's part of the machine's EPC, in real pages.
    share_pages: u64,
    sample: enclavelab_paging::Epc,
}

/// The page that is sampled in a run.
fn sampled_in(run: u64, level: u8) -> u64 {
    let mut pages = choice::sampled(run << level..(run + 1) << level, level.into());
    pages.next().expect("each run has one")
}

impl Epc {
    pub fn new(pages: u64, policy: PagingPolicy, level: u32) -> Self {
        Self {
            share_pages: pages,
            sample: enclavelab_paging::Epc::new(policy, level as u8),
        }
    }

    pub fn share_pages(&self) -> u64 {
        self.share_pages
    }

    pub fn is_overfull(&self) -> bool {
        self.sample.touched_pages() > self.sample.resident_pages()
    }

    /// Gives the faults, evictions and load-backs that touching a page causes, in real pages.
    /// `share` is told how many pages this process uses, and gives its share, if it has looked.
    pub fn access(
        &mut self,
        page: u64,
        first: bool,
        in_scan: bool,
        is_open: impl Fn(u64) -> bool,
        share: impl FnOnce(u64) -> Option<u64>,
    ) -> [u64; 3] {
        let level = self.sample.level();
        let own = self.sample.touched_pages() + (u64::from(first) << level);
        self.share_pages = share(own.min(u32::MAX.into())).unwrap_or(self.share_pages);
        let touch = Touch {
            page: page >> level,
            level,
            first,
            in_scan,
        };
        let is_open = |run| is_open(sampled_in(run, level));
        let counts = self.sample.touch(&touch, self.share_pages, is_open);
        let first_faults = u64::from(first && self.is_overfull()) << level;
        [
            counts.faults + first_faults,
            counts.evictions,
            counts.load_backs,
        ]
    }

    pub fn forget(&mut self, pages: impl Iterator<Item = u64>) {
        let level = self.sample.level();
        pages.for_each(|page| self.sample.unmap(page >> level));
    }

    pub fn thin(&mut self, level: u32) {
        let before = self.sample.level();
        let stays = |run| choice::is_sampled(sampled_in(run, before), level);
        self.sample.thin(level as u8, stays);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVEL: u32 = 6;
    const PAGES: u64 = 64 << LEVEL;

    fn epc() -> Epc {
        Epc::new(PAGES, PagingPolicy::AUTO, LEVEL)
    }

    /// The faults, evictions and load-backs of a pass over `pages`, of which those below `open` are.
    fn sweep(epc: &mut Epc, pages: u64, first: bool, open: u64) -> [u64; 3] {
        choice::sampled(0..pages, epc.sample.level().into()).fold([0; 3], |sum, page| {
            let counts = epc.access(page, first, false, |page| page < open, |_| None);
            core::array::from_fn(|index| sum[index] + counts[index])
        })
    }

    #[test]
    fn what_fits_never_faults() {
        let mut epc = epc();
        assert_eq!(sweep(&mut epc, PAGES - 64, true, 0), [0; 3]);
        assert_eq!(sweep(&mut epc, PAGES - 64, false, 0), [0; 3]);
        assert!(!epc.is_overfull());
    }

    #[test]
    fn a_cycle_far_larger_than_the_epc_faults_on_every_page_however_thin_the_sample() {
        let (mut epc, all) = (epc(), 4 * PAGES);
        let [_, evicted, loaded] = sweep(&mut epc, all, true, 0);
        assert_eq!((loaded, evicted + epc.sample.resident_pages()), (0, all));
        for level in [LEVEL, LEVEL + 2] {
            epc.thin(level);
            let [faults, _, loaded] = sweep(&mut epc, all, false, 0);
            assert_eq!((faults, loaded), (all, all));
            assert!(epc.is_overfull() && epc.sample.resident_pages() <= PAGES);
        }
    }

    #[test]
    fn an_open_page_is_never_evicted() {
        let mut epc = epc();
        sweep(&mut epc, 4 * PAGES, true, 512);
        assert_eq!(sweep(&mut epc, 512, false, 512), [0; 3]);
    }

    #[test]
    fn unmapping_makes_room() {
        let mut epc = epc();
        sweep(&mut epc, 4 * PAGES, true, 0);
        epc.forget(choice::sampled(0..4 * PAGES, LEVEL));
        assert_eq!(sweep(&mut epc, PAGES - 64, true, 0), [0; 3]);
    }

    #[test]
    fn a_process_keeps_to_the_share_that_it_is_given() {
        let mut epc = epc();
        sweep(&mut epc, PAGES / 2, true, 0);
        epc.access(0, false, false, |_| false, |own| Some(own / 2));
        assert_eq!(epc.share_pages(), PAGES / 4);
        assert!(epc.is_overfull() && epc.sample.resident_pages() <= PAGES / 4);
    }
}
