//! Keeping a worker's calls away from responders that have other rights.
//!
//! The kernel keeps credentials for each thread, and even the C library changes them one thread at
//! a time. So a thread carries a digest of the changes that it and its ancestors have made, and a
//! pool serves only threads whose digest is its founder's. The others make their own calls.

use enclavelab_events::Sysno;
use linux_raw_sys::prctl::PR_SET_SECCOMP;

use crate::dispatch::Request;
use crate::emulator::Worker;

impl Worker {
    pub fn inherit_rights(&self, parent: &Self) {
        self.calls.rights.set(parent.calls.rights.get());
    }
}

/// The thread's digest once this call has succeeded, if it changes the thread's rights or view.
pub fn after(request: &Request) -> Option<u64> {
    use Sysno::*;
    let arguments = match request.sysno? {
        setuid | setgid | setfsuid | setfsgid | unshare => 1,
        setreuid | setregid | setgroups | capset | setns | landlock_restrict_self => 2,
        setresuid | setresgid | seccomp => 3,
        prctl if request.args[0] == PR_SET_SECCOMP.into() => 3,
        _ => return None,
    };
    let mix = |digest: u64, word: &u64| {
        (digest.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let before = request.thread.emulated.calls.rights.get();
    let call = mix(before, &request.number.into());
    Some(request.args[..arguments].iter().fold(call, mix))
}
