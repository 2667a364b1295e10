//! This process's share of the EPC, from what the job's other processes are using.

use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::PAGE_BYTES;
use linux_raw_sys::errno::ESRCH;

use crate::base::os::{self, error, sys};
use crate::base::session;

/// How often a process looks at what the others are using.
const SHARE_INTERVAL_US: u64 = 20_000;

/// A process that has only just started grows much before it looks again.
const LEAST_PAGES: u64 = 256;

/// Used only under the sampler's lock.
static LOOKED_AT: AtomicU64 = AtomicU64::new(0);

/// What the files that this enclave holds take beside the program's pages.
static HELD_BYTES: AtomicU64 = AtomicU64::new(0);

pub fn hold(bytes: u64) {
    HELD_BYTES.store(bytes, Ordering::Relaxed);
}

/// Now and then, publishes this process's pages and gives its share by the cost model.
pub fn exchange(own: u64) -> Option<u64> {
    let now = os::ticks();
    if now.saturating_sub(LOOKED_AT.load(Ordering::Relaxed))
        < SHARE_INTERVAL_US * session::ticks_per_us()
    {
        return None;
    }
    LOOKED_AT.store(now, Ordering::Relaxed);
    let pid = sys!(getpid) as u64;
    let emulation = &session::session().emulation;
    let users = &emulation.epc_users;
    let pid_of = |user: &AtomicU64| user.load(Ordering::Relaxed) >> 32;
    let (mut others, mut enclaves) = (0, 1);
    for user in users
        .iter()
        .filter(|user| pid_of(user) != 0 && pid_of(user) != pid)
    {
        let entry = user.load(Ordering::Relaxed);
        if sys!(sched_getscheduler, entry >> 32) == error(ESRCH) {
            let _ = user.compare_exchange(entry, 0, Ordering::Relaxed, Ordering::Relaxed);
        } else {
            others += entry & u64::from(u32::MAX);
            enclaves += 1;
        }
    }
    let used = (own + HELD_BYTES.load(Ordering::Relaxed) / PAGE_BYTES).min(u32::MAX.into());
    let entry = pid << 32 | used;
    match users.iter().find(|user| pid_of(user) == pid) {
        Some(user) => user.store(entry, Ordering::Relaxed),
        None => drop(users.iter().any(|user| {
            user.compare_exchange(0, entry, Ordering::Relaxed, Ordering::Relaxed)
                .is_ok()
        })),
    }
    // SAFETY: the plan was written before the target started, and never is again.
    let settings = unsafe { &*emulation.plan.get() }.settings;
    let sized = settings.sized_for(emulation.peak_mapped_bytes.load(Ordering::Relaxed));
    let share = sized.epc_share_pages(own * PAGE_BYTES, (used + others) * PAGE_BYTES, enclaves);
    (sized.protection().has_epc && sized.epc_fault_ns > 0.0).then_some(share.max(LEAST_PAGES))
}
