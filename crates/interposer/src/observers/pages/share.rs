//! How much of the EPC the job's other processes are using.

use core::sync::atomic::{AtomicU64, Ordering};

use linux_raw_sys::errno::ESRCH;

use crate::base::os::{self, error, sys};
use crate::base::session;

/// How often a process looks at what the others are using.
const SHARE_INTERVAL_US: u64 = 20_000;

/// Used only under the sampler's lock.
static LOOKED_AT: AtomicU64 = AtomicU64::new(0);

/// Now and then, publishes this process's pages and gives the sum of the others'.
pub fn exchange(own: u64) -> Option<u64> {
    let now = os::ticks();
    if now.saturating_sub(LOOKED_AT.load(Ordering::Relaxed))
        < SHARE_INTERVAL_US * session::ticks_per_us()
    {
        return None;
    }
    LOOKED_AT.store(now, Ordering::Relaxed);
    let pid = sys!(getpid) as u64;
    let users = &session::session().emulation.epc_users;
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
    Some(others)
}
