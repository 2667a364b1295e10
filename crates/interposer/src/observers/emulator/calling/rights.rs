//! Keeping a worker's calls away from responders that have other rights.
//!
//! The kernel keeps credentials for each thread, and even the C library changes them one thread at
//! a time. So a thread carries a digest of the changes that it and its ancestors have made, and a
//! pool serves only threads whose digest is its founder's. The others make their own calls.

use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::Sysno;
use linux_raw_sys::general::{CLONE_FILES, CLONE_FS};
use linux_raw_sys::prctl::PR_SET_SECCOMP;

use crate::observer::Request;
use crate::observers::emulator::Worker;

const CLOSE_RANGE_UNSHARE: u64 = 2;

/// A digest that no other thread has.
fn unique() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Worker {
    /// `flags` are those of the `clone` that makes this thread.
    pub fn inherit_rights(&self, parent: &Self, flags: u64) {
        let tables = u64::from(CLONE_FILES | CLONE_FS);
        let shares = flags & tables == tables;
        self.calls.rights.set(if shares {
            parent.calls.rights.get()
        } else {
            unique()
        });
    }
}

/// The thread's digest once this call has succeeded, if it changes the thread's rights or view.
pub fn after(request: &Request) -> Option<u64> {
    use Sysno::*;
    let arguments = match request.sysno? {
        // Equal arguments do not lead to the same tables or namespace here.
        unshare | setns => return Some(unique()),
        close_range if request.args[2] & CLOSE_RANGE_UNSHARE != 0 => return Some(unique()),
        setuid | setgid | setfsuid | setfsgid => 1,
        setreuid | setregid | setgroups | capset | landlock_restrict_self => 2,
        setresuid | setresgid | seccomp => 3,
        prctl if request.args[0] == PR_SET_SECCOMP.into() => 3,
        _ => return None,
    };
    let mix = |digest: u64, word: &u64| {
        (digest.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let before = request.thread.emulated().calls.rights.get();
    let call = mix(before, &request.number.into());
    Some(request.args[..arguments].iter().fold(call, mix))
}
