//! `/proc/self/exe`, which to the kernel is the interposer.

use enclavelab_events::Sysno;
use enclavelab_session::signature;
use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::AT_SYMLINK_NOFOLLOW;

use crate::base::os::{Raw, error, sys, user};
use crate::interception::process::Process;
use crate::observer::Request;

/// Makes `/proc/self/exe` mean the target. It gives a result if it has served the call itself.
pub fn redirect(request: &mut Request, letters: &[u8]) -> Option<Raw> {
    let process = request.record.text[0]
        .strip_suffix(b"/exe")?
        .strip_prefix(b"/proc/")?;
    let own_id = || alloc::format!("{}", sys!(getpid));
    if !matches!(process, b"self" | b"thread-self") && process != own_id().as_bytes() {
        return None;
    }
    let index = letters
        .iter()
        .position(|&letter| letter == signature::PATH)?;
    let executable = &Process::of(request.thread).executable;
    match request.sysno? {
        Sysno::readlink | Sysno::readlinkat => {
            let room @ 1.. = request.args[index + 2] as i32 else {
                return Some(error(EINVAL));
            };
            let length = executable.count_bytes().min(room as usize);
            let copied = user::copy(request.args[index + 1], executable.as_ptr() as u64, length);
            Some(copied.err().unwrap_or(length as Raw))
        }
        _ if follows_links(request) => {
            request.args[index] = executable.as_ptr() as u64;
            None
        }
        _ => None,
    }
}

fn follows_links(request: &Request) -> bool {
    use Sysno::*;
    match request.sysno {
        Some(newfstatat) => request.args[3] as u32 & AT_SYMLINK_NOFOLLOW == 0,
        Some(statx) => request.args[2] as u32 & AT_SYMLINK_NOFOLLOW == 0,
        sysno => matches!(
            sysno,
            Some(
                open | openat
                    | openat2
                    | stat
                    | access
                    | faccessat
                    | faccessat2
                    | execve
                    | execveat
            )
        ),
    }
}
