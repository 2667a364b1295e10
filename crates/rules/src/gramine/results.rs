//! What it says in place of the kernel's results: `fs/libos_fs_util.c`, `sys/libos_{stat,uname}.c`
//! and the PAL's `pal_linux_error.h`.

use core::mem::offset_of;

use enclavelab_events::{Kind, Sysno};
use linux_raw_sys::errno::*;
use linux_raw_sys::general::{S_IFCHR, S_IFDIR, S_IFMT, stat, statfs};
use linux_raw_sys::net::AF_UNIX;

use crate::case::{Case, Ruled};
use crate::mounts::Mount;
use crate::unix;

/// The length of each field of a `utsname`.
const NAME_BYTES: u64 = 65;

pub(crate) fn review(case: &Case, result: i64) -> Ruled {
    if result < 0 {
        return host_error(case, -result as u32);
    }
    let put = |offset: usize, value: u64| {
        (case.host).write(case.args[1] + offset as u64, &value.to_le_bytes())
    };
    match case.sysno {
        Sysno::stat | Sysno::lstat | Sysno::fstat => status(case, case.args[1]),
        Sysno::newfstatat => status(case, case.args[2]),
        Sysno::statfs | Sysno::fstatfs if case.differs("file-system-status", "") => {
            case.host.write(case.args[1], &[0; size_of::<statfs>()]);
            put(offset_of!(statfs, f_bsize), 4096);
            put(offset_of!(statfs, f_blocks), 20_000_000);
            put(offset_of!(statfs, f_bfree), 10_000_000);
            put(offset_of!(statfs, f_bavail), 10_000_000);
        }
        Sysno::uname if case.differs("kernel-version", "") => {
            case.host.write(case.args[0] + 2 * NAME_BYTES, b"3.10.0\0");
            case.host.write(case.args[0] + 3 * NAME_BYTES, b"1\0");
        }
        Sysno::getsockname | Sysno::getpeername => address(case),
        _ => {}
    }
    Ok(())
}

/// The PAL knows few of the host's errors, and gives `EACCES` for the others.
fn host_error(case: &Case, errno: u32) -> Ruled {
    let path = || case.path(0).map(|(path, _)| path).unwrap_or_default();
    match errno {
        ENOTEMPTY if case.plan.mount(&path()) == Mount::Tmpfs => Ok(()),
        ENOTEMPTY | ELOOP | ENOSPC | EDQUOT | EROFS | ENETUNREACH | EHOSTUNREACH => {
            case.refuse("host-error", EACCES, path())
        }
        _ => Ok(()),
    }
}

fn address(case: &Case) {
    match case.host.socket(case.args[0]) {
        Some(socket) if socket.family == AF_UNIX => _ = unix::reveal(case),
        // Until it is bound or connected, its address is only `AF_UNSPEC`.
        Some(socket) if !socket.is_bound && case.differs("socket-unbound-name", "") => {
            case.host.write(case.args[1], &[0; 2]);
            case.host.write(case.args[2], &2u32.to_le_bytes());
        }
        _ => {}
    }
}

fn status(case: &Case, address: u64) {
    let at = |offset: usize| address + offset as u64;
    let put = |offset, bytes: &[u8]| case.host.write(at(offset), bytes);
    let mode = case.number::<4>(at(offset_of!(stat, st_mode))).unwrap_or(0) as u32;
    let is_descriptor = case.names[0].is_empty();
    if is_descriptor && case.host.kind(case.args[0]) == Kind::Console && case.differs("console", "")
    {
        put(offset_of!(stat, st_mode), &(S_IFCHR | 0o666).to_le_bytes());
        // It is /dev/tty, with major number 5.
        put(offset_of!(stat, st_rdev), &0x500u64.to_le_bytes());
        put(offset_of!(stat, st_size), &[0; 8]);
    }
    let path = match is_descriptor {
        true => case.host.path(case.args[0], b""),
        false => case.path(0).map(|(path, _)| path),
    };
    if case.differs("file-times", "") {
        // Only a tmpfs keeps times, in whole seconds.
        let keeps_seconds = path.is_some_and(|path| case.plan.mount(&path) == Mount::Tmpfs);
        for time in [
            offset_of!(stat, st_atime),
            offset_of!(stat, st_mtime),
            offset_of!(stat, st_ctime),
        ] {
            put(time + 8, &[0; 8]);
            if !keeps_seconds {
                put(time, &[0; 8]);
            }
        }
    }
    if case.differs("file-status", "") {
        let links = 1 + u64::from(mode & S_IFMT == S_IFDIR);
        put(offset_of!(stat, st_nlink), &links.to_le_bytes());
        put(offset_of!(stat, st_blocks), &[0; 8]);
    }
}
