//! The syscalls that Occlum refuses: those with `handle_unsupported` in `syscall/mod.rs`, `fork`,
//! and all after `rseq`, with which its table ends.

use enclavelab_events::{Call, Sysno};

use crate::Support;
use crate::class::{Class, NUMBERS, by_number};

/// `CLONE_VM` and `CLONE_VFORK`, as `vfork` and `posix_spawn` have them.
const SPAWN: u32 = 0x100 | 0x4000;

static SUPPORT: [Support; NUMBERS] = by_number! {
    Support::Implemented;
    Support::Fallback => clone3 rseq statx faccessat2;
    Support::Missing =>
        _sysctl acct add_key adjtimex afs_syscall alarm bpf capget capset chroot clock_adjtime
        clock_settime copy_file_range create_module delete_module epoll_ctl_old epoll_wait_old
        execveat fadvise64 fanotify_init fanotify_mark fgetxattr finit_module flistxattr fork
        fremovexattr fsetxattr get_kernel_syms get_mempolicy get_thread_area getitimer getpmsg
        getresgid getresuid getrusage getsid getxattr init_module inotify_add_watch inotify_init
        inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup
        io_submit ioperm iopl ioprio_get ioprio_set kcmp kexec_file_load kexec_load keyctl
        lgetxattr listxattr llistxattr lookup_dcookie lremovexattr lsetxattr mbind membarrier
        memfd_create migrate_pages mincore mknod mknodat mlock mlock2 mlockall modify_ldt
        move_pages mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl
        msgget msgrcv msgsnd munlock munlockall name_to_handle_at nfsservctl open_by_handle_at
        pause perf_event_open personality pivot_root pkey_alloc pkey_free pkey_mprotect preadv2
        process_vm_readv process_vm_writev ptrace putpmsg pwritev2 query_module quotactl
        readahead reboot recvmmsg remap_file_pages removexattr renameat2 request_key
        restart_syscall rt_sigqueueinfo rt_tgsigqueueinfo sched_get_priority_max
        sched_get_priority_min sched_getattr sched_getparam sched_getscheduler
        sched_rr_get_interval sched_setattr sched_setparam sched_setscheduler seccomp security
        semctl semget semop semtimedop set_mempolicy set_thread_area setdomainname setfsgid
        setfsuid setgid setgroups sethostname setitimer setns setregid setresgid setresuid
        setreuid setsid settimeofday setuid setxattr signalfd signalfd4 splice swapoff swapon
        sync_file_range syncfs sysfs syslog tee timer_create timer_delete timer_getoverrun
        timer_gettime timer_settime times tuxcall unshare uselib userfaultfd ustat vhangup
        vmsplice vserver waitid;
};

pub(super) fn support(number: u16) -> Support {
    match SUPPORT.get(usize::from(number)) {
        Some(&Support::Fallback) => Support::Fallback,
        Some(&support) if number <= Sysno::rseq as u16 => support,
        _ => Support::Missing,
    }
}

pub(super) fn refuses(class: Class, call: &Call) -> bool {
    support(call.number) != Support::Implemented
        || class == Class::Fork && call.detail & SPAWN != SPAWN
}
