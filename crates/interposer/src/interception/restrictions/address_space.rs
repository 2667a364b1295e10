//! `ulimit -v`, of which the interposer's own memory must take nothing from the target.
//!
//! Where the job starts with no hard limit, the real limits are kept higher than the target's by
//! [`ALLOWANCE`]. Otherwise a mapping that fails only for lack of that stops the job.

use core::sync::atomic::Ordering;

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_session::{Failure, Session};
use linux_raw_sys::errno::ENOMEM;
use linux_raw_sys::general::{AT_FDCWD, O_CLOEXEC, RLIMIT_AS};

use crate::base::os::{self, Descriptor, Raw, error, sys, user};
use crate::base::{peer, session};
use crate::observer::Request;

const UNLIMITED: u64 = u64::MAX;
/// The interposer's code, and the stubs for rewritten calls, with room to spare.
const CODE_BYTES: u64 = 4 << 20;
/// The session, and enough for the code, a heap and some dozens of threads.
const ALLOWANCE: u64 = size_of::<Session>() as u64 + (16 << 20);

fn real_limits() -> [u64; 2] {
    let mut limits = [UNLIMITED; 2];
    sys!(prlimit64, 0, RLIMIT_AS, 0, &raw mut limits);
    limits
}

/// Before the job's first process maps the session. Gives the allowance for the whole job.
pub fn make_room() -> u64 {
    let [soft, UNLIMITED] = real_limits() else {
        return 0;
    };
    let raised = [soft.saturating_add(ALLOWANCE), UNLIMITED];
    sys!(prlimit64, 0, RLIMIT_AS, &raw const raised, 0);
    ALLOWANCE
}

fn allowance() -> u64 {
    session::session().address_allowance.load(Ordering::Relaxed)
}

fn as_target_sees(limit: u64) -> u64 {
    match limit {
        UNLIMITED => limit,
        _ => limit.saturating_sub(allowance()),
    }
}

/// `getrlimit`, `setrlimit` and `prlimit64`.
pub fn limit(request: &mut Request) -> Raw {
    let given = request.args;
    let (pid, resource, new, old) = match request.sysno {
        Some(Sysno::getrlimit) => (0, given[0], None, Some(1)),
        Some(Sysno::setrlimit) => (0, given[0], Some(1), None),
        _ => (given[0] as u32, given[1], Some(2), Some(3)),
    };
    if resource as u32 != RLIMIT_AS || (pid != 0 && !peer::is_interposed(pid)) {
        return request.call();
    }
    let raised: [u64; 2];
    if let Some(index) = new
        && let Ok(limits) = user::read::<[u64; 2]>(given[index])
    {
        raised = limits.map(|limit| limit.saturating_add(allowance()));
        request.args[index] = &raw const raised as u64;
    }
    let result = request.call();
    request.args = given;
    if let (0, Some(index)) = (result, old)
        && let Ok(limits) = user::read::<[u64; 2]>(given[index])
    {
        let _ = user::write(given[index], &limits.map(as_target_sees));
    }
    result
}

/// After a call that changes the address space.
#[inline]
pub fn check(request: &Request, result: Raw) {
    let [address, bytes, new_bytes, ..] = request.args;
    let refused = match request.sysno {
        Some(Sysno::mmap) if result == error(ENOMEM) => bytes,
        Some(Sysno::mremap) if result == error(ENOMEM) => new_bytes.saturating_sub(bytes),
        Some(Sysno::brk) if result > 0 => address.saturating_sub(result as u64),
        _ => 0,
    };
    if refused != 0 && would_have_fitted(refused) == Some(true) {
        os::fail(Failure::OutOfMemory);
    }
}

#[cold]
fn would_have_fitted(bytes: u64) -> Option<bool> {
    let limit = Some(real_limits()[0]).filter(|&limit| limit != UNLIMITED)?;
    let path = c"/proc/self/statm".as_ptr();
    let file = Descriptor(os::checked(sys!(openat, AT_FDCWD, path, O_CLOEXEC)).ok()?);
    let mut text = [0u8; 32];
    sys!(pread64, file.0, &raw mut text, text.len(), 0);
    let pages = str::from_utf8(text.split(|&byte| byte == b' ').next()?).ok()?;
    let wanted = (pages.parse::<u64>().ok()? * PAGE_BYTES).saturating_add(os::page_up(bytes));
    let own = size_of::<Session>() as u64 + CODE_BYTES + os::MAPPED.load(Ordering::Relaxed);
    Some(wanted > limit && wanted.saturating_sub(own) <= as_target_sees(limit))
}
