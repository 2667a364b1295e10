//! The outer end of each OCALL.

use std::io;

use enclavelab_workloads::host::{Access, Host, Ocall, STAT_BYTES};

const _: () = assert!(size_of::<libc::stat>() == STAT_BYTES);
const PATH_BYTES: usize = libc::PATH_MAX as usize;

/// Makes the syscalls, through the C library.
pub struct System;

impl Host for System {
    fn ocall(&self, ocall: Ocall, argument: u64, input: &[u8], output: &mut [u8]) -> i64 {
        let file = argument as libc::c_int;
        let to = output.as_mut_ptr();
        // SAFETY: each buffer goes with its length, a path is terminated, and a `stat` has room.
        let result = unsafe {
            match ocall {
                Ocall::Stat | Ocall::Fstat if output.len() < STAT_BYTES => {
                    return -i64::from(libc::EINVAL);
                }
                Ocall::Open | Ocall::Stat if input.len() >= PATH_BYTES => {
                    return -i64::from(libc::ENAMETOOLONG);
                }
                Ocall::Open => with_path(input, |path| libc::open(path, flags(argument), 0o600)),
                Ocall::Read => libc::read(file, to.cast(), output.len()) as i64,
                Ocall::Write => libc::write(file, input.as_ptr().cast(), input.len()) as i64,
                Ocall::Close => libc::close(file).into(),
                Ocall::Stat => with_path(input, |path| libc::stat(path, to.cast())),
                Ocall::Fstat => libc::fstat(file, to.cast()).into(),
                Ocall::Getppid => libc::getppid().into(),
            }
        };
        match result {
            ..0 => -i64::from(
                io::Error::last_os_error()
                    .raw_os_error()
                    .unwrap_or(libc::EIO),
            ),
            _ => result,
        }
    }
}

fn flags(access: u64) -> libc::c_int {
    if access == Access::Write as u64 {
        libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC
    } else {
        libc::O_RDONLY
    }
}

/// Terminates a path on the stack, since an allocation would show in a syscall's latency.
fn with_path(path: &[u8], call: impl FnOnce(*const libc::c_char) -> libc::c_int) -> i64 {
    let mut room = [std::mem::MaybeUninit::<u8>::uninit(); PATH_BYTES];
    for (slot, &byte) in room.iter_mut().zip(path) {
        slot.write(byte);
    }
    room[path.len()].write(0);
    call(room.as_ptr().cast()).into()
}
