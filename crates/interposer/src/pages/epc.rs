//! The EPC, over the sampled pages, with the policy of Linux's SGX driver.
//!
//! The driver keeps one FIFO list. A pass takes 16 pages from its head: one that has been accessed
//! goes to the back with the mark cleared, and the rest are evicted. Here a fault sets the mark,
//! and a page that is still open counts as accessed.

use alloc::collections::{BTreeMap, VecDeque};
use core::sync::atomic::{AtomicU64, Ordering};

use linux_raw_sys::errno::ESRCH;

use super::choice;
use crate::os::{self, error, sys};
use crate::stream;

const BATCH: usize = 16;
/// How often a process looks at what the others are using.
const SHARE_INTERVAL_US: u64 = 20_000;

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
    shared_at: u64,
    /// Every sampled page that has been touched.
    states: BTreeMap<u64, State>,
    resident: VecDeque<u64>,
}

impl Epc {
    pub fn new(pages: u64) -> Self {
        Self {
            all_pages: pages,
            share_pages: pages,
            shared_at: 0,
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

    /// Gives the faults, evictions and load-backs that touching a page causes.
    pub fn access(
        &mut self,
        page: u64,
        first: bool,
        level: u32,
        is_open: impl Fn(u64) -> bool,
    ) -> [u64; 3] {
        let before = self.states.insert(page, State::Accessed);
        if !matches!(before, Some(State::Accessed | State::Idle)) {
            self.resident.push_back(page);
        }
        self.update_share(level);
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
    fn update_share(&mut self, level: u32) {
        let now = os::ticks();
        if now.saturating_sub(self.shared_at) < SHARE_INTERVAL_US * stream::ticks_per_us() {
            return;
        }
        self.shared_at = now;
        let (pid, own) = (
            sys!(getpid) as u64,
            ((self.states.len() as u64) << level).min(u32::MAX.into()),
        );
        let users = &stream::session().emulation.epc_users;
        let pid_of = |user: &AtomicU64| user.load(Ordering::Relaxed) >> 32;
        let mut others = 0;
        for user in users
            .iter()
            .filter(|user| pid_of(user) != 0 && pid_of(user) != pid)
        {
            let entry = user.load(Ordering::Relaxed);
            if sys!(sched_getscheduler, entry >> 32) == error(ESRCH) {
                let _ = user.compare_exchange(entry, 0, Ordering::Relaxed, Ordering::Relaxed);
            } else {
                others += entry & u64::from(u32::MAX);
            }
        }
        let entry = pid << 32 | own;
        match users.iter().find(|user| pid_of(user) == pid) {
            Some(user) => user.store(entry, Ordering::Relaxed),
            None => drop(users.iter().any(|user| {
                user.compare_exchange(0, entry, Ordering::Relaxed, Ordering::Relaxed)
                    .is_ok()
            })),
        }
        self.share_pages = match own + others {
            total if total > self.all_pages => self.all_pages * own / total,
            _ => self.all_pages - others,
        };
    }
}
