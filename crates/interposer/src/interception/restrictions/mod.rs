//! The calls by which a program restricts or inspects itself, and so the interposer too.

pub mod address_space;

pub mod seccomp;

use enclavelab_session::Failure;

use crate::base::os::{self, Raw};
use crate::base::peer;
use crate::interception::signals::ThreadSignals;
use crate::observer::Request;

const PTRACE_TRACEME: u64 = 0;
const PTRACE_ATTACH: u64 = 16;
const PTRACE_SEIZE: u64 = 0x4206;

/// A tracer would see the interposer's calls, signals and registers in place of the target's.
#[cold]
pub fn trace(request: &mut Request) -> Raw {
    let thread = request.thread;
    // A helper that stops the threads whose memory it shares, as LeakSanitizer's does, is harmless.
    let is_helper = thread.guest.get() && !thread.part::<ThreadSignals>().is_vfork_child();
    let sees_interposer = match request.args[0] {
        PTRACE_TRACEME => true,
        PTRACE_ATTACH | PTRACE_SEIZE => !is_helper && peer::is_interposed(request.args[1] as u32),
        _ => false,
    };
    let result = request.call();
    if result == 0 && sees_interposer {
        os::fail(Failure::Traced);
    }
    result
}
