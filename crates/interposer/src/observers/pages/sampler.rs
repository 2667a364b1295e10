//! The sampled pages, and the reuse distance of each fault on one.
//!
//! A small window of recently touched pages stays open. A fault on any other gives one sample of
//! the LRU stack distance: the number of sampled pages touched since this one was.
//!
//! Reuse within the window is not seen, nor are accesses to code and stacks. With 32 sampled pages,
//! a miss ratio is good to about 0.03.
//!
//! Where random accesses come every few nanoseconds, the sampler's own faults blur their rate. Over
//! 48 MiB a prediction counts three to four fifths of them, and the emulator charges about a third
//! of their cost. Such accesses are sampled in bursts, which blur a phase of some tens of
//! milliseconds into the next: eight recordings of a small hash join counted from 0.45 to 1.5 times
//! its writes.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering;

use enclavelab_events::PAGE_BYTES;
use enclavelab_interposer_logic::choice;
use enclavelab_interposer_logic::epc::Epc;
use enclavelab_interposer_logic::pacing::{Decision, Pacing, Policy, Timing};
use enclavelab_paging::PagingPolicy;
use enclavelab_session::{Record, note};
use linux_raw_sys::general::{PROT_READ, PROT_WRITE};

use super::table::{self, Page};
use super::visit::{Visit, WAS_FETCH, WAS_WRITE};
use super::{LEVEL, STOPPED, rest, share};
use crate::base::os::lock::Mutex;
use crate::base::os::{self, sys};
use crate::base::session;
use crate::base::thread::{THREADS, Thread};
use crate::observer::{Event, Observer, Observers};

/// Cost alone never thins the sample below this many touched pages.
const FEWEST_TOUCHED: usize = 32;
/// Each closed page splits a mapping in three, and a process may have 65,530.
const MOST_PAGES: usize = 8192;
/// The window stands for this many pages, 8 MiB.
const WINDOW_PAGES: usize = 2048;
/// One instruction can need this many pages at once.
const SMALLEST_WINDOW: usize = 4;

pub static SAMPLER: Mutex<Sampler> = Mutex::new(Sampler {
    pages: Vec::new(),
    window: VecDeque::new(),
    clock: 0,
    generation: 0,
    epc: None,
    enclave_only: false,
    pacing: Pacing::new(Policy::RECORDING),
});

/// What was known about a mapping before `mremap` moved it.
pub struct Released {
    pub protection: Option<u32>,
    /// The end of its last touched page.
    touched_to: u64,
}

pub struct Sampler {
    /// In order of address.
    pages: Vec<Page>,
    /// Open pages, oldest first. It may still name pages that have left the sample.
    window: VecDeque<u64>,
    clock: u64,
    /// Counts the times that a closed page has left the sample.
    pub generation: u64,
    /// Only the emulator has one.
    epc: Option<Epc>,
    /// Mappings are left alone, but for those given to [`Sampler::watch_enclave`].
    pub enclave_only: bool,
    pub pacing: Pacing,
}

fn level() -> u32 {
    LEVEL.load(Ordering::Relaxed)
}

fn is_data(protection: u32) -> bool {
    protection == PROT_READ || protection == PROT_READ | PROT_WRITE
}

fn is_pinned(page: u64) -> bool {
    // A thread that is gone may have left pins behind.
    let holds =
        |thread: &&Thread| thread.in_use.load(Ordering::Relaxed) && thread.pages().holds(page);
    THREADS.lock().iter().any(holds)
}

impl Sampler {
    fn indices(&self, pages: Range<u64>) -> Range<usize> {
        let index = |number| self.pages.partition_point(|page| page.number < number);
        index(pages.start)..index(pages.end.max(pages.start))
    }

    fn indices_of(&self, addresses: &Range<u64>) -> Range<usize> {
        self.indices(addresses.start / PAGE_BYTES..addresses.end / PAGE_BYTES)
    }

    fn find(&self, number: u64) -> Option<usize> {
        self.pages
            .binary_search_by_key(&number, |page| page.number)
            .ok()
    }

    /// Samples a new mapping.
    pub fn watch(&mut self, addresses: Range<u64>, protection: u32) {
        self.reprotect(addresses, protection, true);
    }

    /// Samples part of a ported program's enclave.
    pub fn watch_enclave(&mut self, addresses: Range<u64>, protection: u32) {
        self.sample(addresses, protection, true);
    }

    /// The target has given `addresses` this protection, which opened any closed page in them.
    pub fn reprotect(&mut self, addresses: Range<u64>, protection: u32, wanted: bool) {
        self.sample(addresses, protection, wanted && !self.enclave_only);
    }

    fn sample(&mut self, addresses: Range<u64>, protection: u32, wanted: bool) {
        if level() == STOPPED || !wanted || !is_data(protection) {
            return self.forget(&addresses);
        }
        let numbers = addresses.start / PAGE_BYTES..addresses.end / PAGE_BYTES;
        // Thinning opens pages, and must not give them their old protection.
        let changed = self.indices(numbers.clone());
        self.pages[changed]
            .iter_mut()
            .for_each(|page| page.protection = protection);
        while self.pages.len() + ((numbers.end - numbers.start) >> level()) as usize > MOST_PAGES {
            self.thin(1);
        }
        table::withdraw();
        let known = self.indices(numbers.clone());
        let pages: Vec<Page> = choice::sampled(numbers, level())
            .map(|number| {
                let old = self.find(number).map(|index| self.pages[index]);
                let mut page = Page {
                    number,
                    used: old.map_or(0, |old| old.used),
                    protection,
                    open: true,
                    watched: old.is_some_and(|old| old.watched),
                    visit: 0,
                };
                page.set_open(old.is_some_and(|old| old.open) || is_pinned(number));
                page
            })
            .collect();
        self.pages.splice(known, pages);
        table::publish(&self.pages);
    }

    /// Drops pages whose mapping is gone or has been changed by the target.
    pub fn forget(&mut self, addresses: &Range<u64>) {
        let indices = self.indices_of(addresses);
        self.generation += u64::from(!indices.is_empty());
        table::withdraw();
        let gone = self.pages.drain(indices);
        match &mut self.epc {
            Some(epc) => epc.forget(gone.map(|page| page.number)),
            None => drop(gone),
        }
        table::publish(&self.pages);
    }

    /// Opens and drops pages whose mapping stays.
    pub fn release(&mut self, addresses: &Range<u64>) -> Released {
        let indices = self.indices_of(addresses);
        let pages = &mut self.pages[indices];
        pages.iter_mut().for_each(|page| page.set_open(true));
        let last_touched = pages.iter().rfind(|page| page.used != 0);
        let released = Released {
            protection: pages.first().map(|page| page.protection),
            touched_to: last_touched.map_or(0, |page| ((page.number >> level()) + 1) << level())
                * PAGE_BYTES,
        };
        self.forget(addresses);
        released
    }

    /// Samples a mapping that `mremap` has moved from `old_start`. Other pages are chosen there,
    /// and those in the part that had been used count as touched.
    pub fn adopt(&mut self, addresses: Range<u64>, old_start: u64, released: Released) {
        if level() == STOPPED || self.enclave_only {
            return;
        }
        // A mapping too small to have held a sampled page is most likely `realloc`'s.
        let Some(protection) = released.protection.or_else(|| writable(addresses.start)) else {
            return;
        };
        self.watch(addresses.clone(), protection);
        let used_end = addresses
            .end
            .min(addresses.start + released.touched_to.saturating_sub(old_start));
        for index in self.indices_of(&(addresses.start..used_end)) {
            self.clock += 1;
            self.pages[index].used = self.clock;
            if let Some(epc) = &mut self.epc {
                let window = &self.window;
                let is_open = |page| window.contains(&page);
                epc.access(
                    self.pages[index].number,
                    true,
                    false,
                    is_open,
                    share::exchange,
                );
            }
        }
    }

    /// Says whether it was still running.
    pub fn stop(&mut self) -> bool {
        table::withdraw();
        self.pages
            .drain(..)
            .for_each(|mut page| page.set_open(true));
        table::publish(&self.pages);
        self.generation += 1;
        LEVEL.swap(STOPPED, Ordering::Release) != STOPPED
    }

    pub fn emulate(&mut self, epc_pages: u64, paging: PagingPolicy) {
        self.pacing.policy = Policy::emulating(epc_pages);
        self.epc = Some(Epc::new(epc_pages, paging, self.pacing.policy.first_level));
        LEVEL.store(self.pacing.policy.first_level, Ordering::Relaxed);
    }

    /// Whether the target's own protection would have allowed this faulting access.
    pub fn is_mine(&self, number: u64, error_code: u64) -> bool {
        self.find(number).is_some_and(|index| {
            let writable = self.pages[index].protection & PROT_WRITE != 0;
            error_code & WAS_FETCH == 0 && (writable || error_code & WAS_WRITE == 0)
        })
    }

    /// Runs `read` while a sampled page can be read, and leaves the page as it was. `None` if it is not sampled.
    pub fn while_open(&mut self, number: u64, read: impl FnOnce() -> bool) -> Option<bool> {
        let index = self.find(number)?;
        let page = &mut self.pages[index];
        if page.open {
            return Some(read());
        }
        page.set_open(true);
        let result = page.open && read();
        page.set_open(false);
        Some(result)
    }

    /// The kernel is about to use these pages for the target.
    pub fn touch_all(&mut self, thread: &Thread, numbers: Range<u64>) {
        let mut next = numbers.start;
        let visit = Visit::of_buffer(numbers.end - numbers.start);
        while let Some(index) = self.indices(next..numbers.end).next() {
            next = self.pages[index].number + 1;
            self.touch(thread, next - 1, visit, os::ticks());
        }
    }

    /// Opens a page, and records how long ago it was last used. `start` is when the work began.
    pub fn touch(&mut self, thread: &Thread, number: u64, visit: Visit, start: u64) {
        let Some(index) = self.find(number) else {
            return;
        };
        if self.pages[index].open {
            if let Some(written) = self.pages[index].go_on(visit, 1 << level()) {
                Observers::notify(thread, Event::Note(written));
                if !rest::is_resting() {
                    self.pace(thread, start);
                }
            }
            return;
        }
        self.clock += 1;
        let previous = core::mem::replace(&mut self.pages[index].used, self.clock);
        let (first, resting) = (previous == 0, rest::is_resting());
        self.pages[index].begin(visit, !first && !resting);
        self.window.push_back(number);
        if !resting {
            self.close_oldest();
        }
        // The count includes the page itself, whose time is now the latest.
        let newer = self
            .pages
            .iter()
            .filter(|page| page.used > previous)
            .count() as u64;
        let in_scan = thread.pages().continues_scan(number, level());
        let mut facts = [0; 3];
        if let Some(epc) = &mut self.epc {
            let window = &self.window;
            let is_open = |page| window.contains(&page);
            facts = epc.access(number, first, in_scan, is_open, share::exchange);
        }
        // A rest that began while everything fitted would hide the paging.
        if resting && self.epc.as_ref().is_some_and(Epc::is_overfull) {
            self.resume();
        }
        if first || !resting {
            let (distance, touched) = if first { (0, newer) } else { (newer, 0) };
            let args = [
                1 << level(),
                distance,
                first.into(),
                touched,
                self.window_pages() as u64,
                visit.flags.into(),
            ];
            Observers::notify(
                thread,
                Event::Note(Record {
                    number: note::FAULT,
                    result: (number << 1 | u64::from(in_scan)) as i64,
                    args,
                    facts,
                    ..Record::default()
                }),
            );
        }
        if !first && !resting {
            self.pace(thread, start);
        }
    }

    fn pace(&mut self, thread: &Thread, start: u64) {
        let (pages, last_level) = (&self.pages, self.pacing.policy.last_level);
        let may_rest = !self.epc.as_ref().is_some_and(Epc::is_overfull);
        let spare_levels = || {
            let touched = pages.iter().filter(|page| page.used != 0).count();
            (touched / FEWEST_TOUCHED)
                .max(1)
                .ilog2()
                .min(last_level.saturating_sub(level()))
        };
        let timing = Timing {
            start,
            end: os::ticks(),
            ticks_per_us: session::ticks_per_us(),
        };
        match self
            .pacing
            .after_fault(timing, &rest::HIDDEN_TICKS, may_rest, spare_levels)
        {
            Decision::Continue => {}
            Decision::Thin { levels } => self.thin(levels),
            Decision::Rest { until } => {
                rest::begin(until);
                let args = [os::ticks(), 0, 0, 0, 0, 0];
                Observers::notify(
                    thread,
                    Event::Note(Record {
                        number: note::REST,
                        args,
                        ..Record::default()
                    }),
                );
            }
        }
    }

    /// Ends a rest, and says whether there was one.
    pub fn resume(&mut self) -> bool {
        self.close_oldest();
        rest::end()
    }

    /// An open page cannot be evicted, so the window keeps well within the EPC.
    fn window_pages(&self) -> usize {
        let most = self
            .epc
            .as_ref()
            .map_or(usize::MAX, |epc| epc.share_pages() as usize / 4);
        SMALLEST_WINDOW.max(WINDOW_PAGES.min(most) >> level())
    }

    fn close_oldest(&mut self) {
        // Pinned pages go round to the back, so each page is looked at once at most.
        for _ in self.window_pages()..self.window.len() {
            let Some(number) = self.window.pop_front() else {
                return;
            };
            match self.find(number) {
                Some(_) if is_pinned(number) => self.window.push_back(number),
                Some(index) => self.pages[index].set_open(false),
                None => {}
            }
        }
    }

    fn thin(&mut self, levels: u32) {
        let level = level() + levels;
        table::withdraw();
        self.pages.retain_mut(|page| {
            let stays = choice::is_sampled(page.number, level);
            if !stays {
                page.set_open(true);
            }
            stays
        });
        table::publish(&self.pages);
        self.window
            .retain(|&number| choice::is_sampled(number, level));
        if let Some(epc) = &mut self.epc {
            epc.thin(level);
        }
        self.generation += 1;
        // Only now: a thread that sees the new level no longer pins the pages that have left.
        LEVEL.store(level, Ordering::Release);
    }
}

/// Read and write, if the kernel can write to the page at `address`. Its contents stay the same.
fn writable(address: u64) -> Option<u32> {
    use linux_raw_sys::general::MADV_POPULATE_WRITE;
    (sys!(madvise, address, PAGE_BYTES, MADV_POPULATE_WRITE) == 0).then_some(PROT_READ | PROT_WRITE)
}
