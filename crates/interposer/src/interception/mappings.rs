//! The calls that change the target's address space, which the rewriter follows.

use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::Sysno;
use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_TYPE, PROT_EXEC, PROT_READ,
};

use crate::base::os::{self, Raw, error, page_up, span};
use crate::base::untrapped::RESTART;
use crate::interception::ecalls;
use crate::interception::sites::{SITES, Sites};
use crate::observer::{Observer, Observers, Request};

/// The end of the heap, or 0 before the first `brk`.
static BREAK: AtomicU64 = AtomicU64::new(0);

/// The lock is held across the call, so that no page is patched while it changes.
pub fn change(request: &mut Request) -> Raw {
    let thread = request.thread;
    // Starting the clock may write a record, which is better done without any lock.
    Observers::start_clock(thread, &mut request.record);
    let mut sites = SITES.lock();
    let result = Observers::change_mappings(request);
    thread.overhead.slow(|| follow(&mut sites, request, result));
    result
}

/// Tells the rewriter about a mapping that the loader made.
pub fn loaded(range: Range<u64>, protection: u32) {
    mapped(&mut SITES.lock(), range, protection, MAP_PRIVATE);
}

fn follow(sites: &mut Sites, request: &Request, result: Raw) {
    let [address, bytes, third, flags, ..] = request.args;
    let given = span(address, bytes);
    match (request.sysno, os::checked(result)) {
        (Some(Sysno::mmap), Ok(start)) => {
            mapped(sites, span(start, bytes), third as u32, flags as u32);
            ecalls::libraries::mapped(request, start);
        }
        (Some(Sysno::munmap), Ok(_)) => sites.forget(&given),
        (Some(Sysno::brk), Ok(end)) => {
            let (old, new) = (BREAK.swap(page_up(end), Ordering::Relaxed), page_up(end));
            if new < old {
                sites.forget(&(new..old));
            }
        }
        (Some(Sysno::mremap), moved) => {
            sites.forget(&given);
            if let Ok(start) = moved {
                sites.forget(&span(start, third));
            }
        }
        // One that fails may still have changed the start of its range.
        (Some(Sysno::mprotect | Sysno::pkey_mprotect), _)
            if result != error(EINVAL) && result != RESTART =>
        {
            sites.forget(&given)
        }
        _ => {}
    }
}

fn mapped(sites: &mut Sites, range: Range<u64>, protection: u32, flags: u32) {
    if flags & MAP_FIXED != 0 {
        sites.forget(&range);
    }
    if flags & (MAP_TYPE | MAP_ANONYMOUS) == MAP_PRIVATE && protection == PROT_READ | PROT_EXEC {
        sites.add_code(range);
    }
}
