//! Occlum 0.31, from `src/libos/src`. These rules have not been compared with a running Occlum,
//! and cover only its syscall table and its main checks of arguments.

use alloc::format;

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

macro_rules! syscalls {
    ($($name:ident)*) => { &[$(Sysno::$name),*] };
}

/// `handle_unsupported` in `syscall/mod.rs`, but for `fork`. The table ends with `rseq`.
const MISSING: &[Sysno] = syscalls! {
    _sysctl acct add_key adjtimex afs_syscall alarm bpf capget capset chroot clock_adjtime
    clock_settime copy_file_range create_module delete_module epoll_ctl_old epoll_wait_old
    execveat fadvise64 fanotify_init fanotify_mark fgetxattr finit_module flistxattr fork
    fremovexattr fsetxattr get_kernel_syms get_mempolicy get_thread_area getitimer getpmsg
    getresgid getresuid getrusage getsid getxattr init_module inotify_add_watch inotify_init
    inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup
    io_submit ioperm iopl ioprio_get ioprio_set kcmp kexec_file_load kexec_load keyctl lgetxattr
    listxattr llistxattr lookup_dcookie lremovexattr lsetxattr mbind membarrier memfd_create
    migrate_pages mincore mknod mknodat mlock mlock2 mlockall modify_ldt move_pages
    mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv
    msgsnd munlock munlockall name_to_handle_at nfsservctl open_by_handle_at pause
    perf_event_open personality pivot_root pkey_alloc pkey_free pkey_mprotect preadv2
    process_vm_readv process_vm_writev ptrace putpmsg pwritev2 query_module quotactl readahead
    reboot recvmmsg remap_file_pages removexattr renameat2 request_key restart_syscall rseq
    rt_sigqueueinfo rt_tgsigqueueinfo sched_get_priority_max sched_get_priority_min
    sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setattr
    sched_setparam sched_setscheduler seccomp security semctl semget semop semtimedop
    set_mempolicy set_thread_area setdomainname setfsgid setfsuid setgid setgroups sethostname
    setitimer setns setregid setresgid setresuid setreuid setsid settimeofday setuid setxattr
    signalfd signalfd4 splice statx swapoff swapon sync_file_range syncfs sysfs syslog tee
    timer_create timer_delete timer_getoverrun timer_gettime timer_settime times tuxcall unshare
    uselib userfaultfd ustat vhangup vmsplice vserver waitid
};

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
    sysno.id() > rseq.id() || MISSING.contains(&sysno)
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
