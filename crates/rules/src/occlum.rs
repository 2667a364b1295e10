//! Occlum 0.31, from `src/libos/src`. These rules have not been compared with a running Occlum,
//! and cover only its syscall table and its main checks of arguments.

use alloc::format;

use enclavelab_costs::{Runtime, Support};
use enclavelab_events::Sysno::{self, *};
use linux_raw_sys::errno::{EINVAL, ENOSYS, ESOCKTNOSUPPORT};
use linux_raw_sys::general::{
    CLONE_FILES, CLONE_FS, CLONE_SETTLS, CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VFORK,
    CLONE_VM, F_DUPFD_CLOEXEC, F_SETLKW, FUTEX_REQUEUE, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE,
    FUTEX_WAKE_BITSET,
};
use linux_raw_sys::net::{AF_UNIX, SOCK_STREAM};
use linux_raw_sys::prctl::{PR_GET_NAME, PR_GET_TIMERSLACK, PR_SET_NAME};

use crate::case::{Case, Ruled};
use crate::mounts::upwards;
use crate::unix;

/// `fs/procfs` and `fs/dev_fs`. There is no `/sys`.
const PSEUDO: &str = "
    /proc/cpuinfo|meminfo|stat /proc/self|#/cmdline|comm|stat|maps|exe /proc/self|#/cwd|root|fd/*
    /dev/null|zero|random|urandom|arandom|sgx /dev/shm|fd/*";

/// What `process/do_clone.rs` requires.
const THREAD: u32 =
    CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_FS | CLONE_SETTLS | CLONE_SYSVSEM;
const SPAWN: u32 = CLONE_VM | CLONE_VFORK;

pub(crate) fn can_see(case: &Case, path: &[u8]) -> bool {
    case.is_mounted(path, PSEUDO)
}

pub(crate) fn lacks(sysno: Sysno) -> bool {
    Runtime::Occlum.support(sysno.id() as u16) != Support::Implemented
}

pub(crate) fn answer(case: &mut Case) -> Ruled {
    for (path, _) in [0, 1].into_iter().flat_map(|which| case.path(which)) {
        // A file that is yet to be made is missed only if its folder is.
        let there = upwards(&path)
            .take(2)
            .find(|path| case.host.mode(path, true).is_some());
        if there.is_some_and(|there| !can_see(case, there)) {
            case.lack_file(&path)?;
        }
    }
    let (first, second) = (case.int(0), case.int(1));
    match case.sysno {
        fork => case.refuse("fork", ENOSYS, ""),
        clone => spawn(case, first),
        clone3 => spawn(case, case.number::<4>(case.args[0]).unwrap_or(0) as u32),
        socket | socketpair if first == AF_UNIX && second & 0xf != SOCK_STREAM => {
            case.refuse("socket-unix-datagram", ESOCKTNOSUPPORT, "")
        }
        bind => {
            unix::bind(case, true);
            Ok(())
        }
        connect => unix::connect(case),
        fcntl if second > F_SETLKW && second != F_DUPFD_CLOEXEC => {
            case.refuse("fcntl-command", EINVAL, format!("command {second}"))
        }
        prctl if !matches!(first, PR_SET_NAME | PR_GET_NAME | PR_GET_TIMERSLACK) => {
            case.refuse("prctl-option", EINVAL, format!("option {first}"))
        }
        futex => match second & 0xf {
            FUTEX_WAIT | FUTEX_WAKE | FUTEX_REQUEUE | FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET => {
                Ok(())
            }
            other => case.refuse("futex-operation", ENOSYS, format!("operation {other}")),
        },
        _ => Ok(()),
    }
}

/// Its C libraries turn `posix_spawn` into a call of its own, where this machine's use `clone`.
fn spawn(case: &Case, flags: u32) -> Ruled {
    match flags & THREAD == THREAD || flags & SPAWN == SPAWN {
        true => Ok(()),
        false => case.refuse("fork", EINVAL, ""),
    }
}
