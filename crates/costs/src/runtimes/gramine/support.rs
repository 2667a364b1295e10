//! The syscalls that Gramine 1.9 answers with ENOSYS, from its syscall table.

use enclavelab_events::{Call, Sysno};

use crate::class::{Class, NUMBERS, by_number};
use crate::{Support, abi};

/// The last entry of its table.
const HIGHEST: u16 = Sysno::set_mempolicy_home_node as u16;

static SUPPORT: [Support; NUMBERS] = by_number! {
    Support::Implemented;
    Support::Fallback => clone3 rseq statx faccessat2 mremap;
    Support::Missing =>
        _sysctl acct add_key adjtimex afs_syscall bpf capget capset clock_adjtime
        clock_settime copy_file_range create_module delete_module epoll_ctl_old epoll_pwait2
        epoll_wait_old execveat fanotify_init fanotify_mark finit_module flock fremovexattr
        fsconfig fsetxattr fsmount fsopen fspick futex_waitv futimesat get_kernel_syms
        get_mempolicy get_thread_area getpmsg getresgid getresuid getrusage init_module
        inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy
        io_getevents io_pgetevents io_setup io_submit io_uring_enter io_uring_register
        io_uring_setup ioperm iopl ioprio_get ioprio_set kcmp kexec_file_load kexec_load
        keyctl landlock_add_rule landlock_create_ruleset landlock_restrict_self lchown link
        linkat lookup_dcookie lremovexattr lsetxattr membarrier memfd_create memfd_secret
        migrate_pages modify_ldt mount mount_setattr move_mount move_pages mq_getsetattr
        mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd
        name_to_handle_at nfsservctl open_by_handle_at open_tree openat2 perf_event_open
        personality pidfd_getfd pidfd_open pidfd_send_signal pivot_root pkey_alloc pkey_free
        pkey_mprotect prctl preadv preadv2 process_madvise process_mrelease process_vm_readv
        process_vm_writev ptrace putpmsg pwritev pwritev2 query_module quotactl quotactl_fd
        readahead reboot remap_file_pages removexattr renameat2 request_key restart_syscall
        rt_sigqueueinfo rt_tgsigqueueinfo sched_getattr sched_setattr seccomp security
        semctl semget semop semtimedop set_mempolicy set_mempolicy_home_node set_thread_area
        setfsgid setfsuid setns setregid setresgid setresuid setreuid settimeofday setxattr
        shmat shmctl shmdt shmget signalfd signalfd4 splice swapoff swapon symlink symlinkat
        sync sync_file_range syncfs sysfs syslog tee timer_create timer_delete
        timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime
        timerfd_settime times tuxcall umount2 unshare uselib userfaultfd ustat utime
        utimensat utimes vhangup vmsplice vserver;
};

#[inline]
pub(crate) fn support(number: u16) -> Support {
    if number > HIGHEST {
        return Support::Missing;
    }
    SUPPORT[usize::from(number)]
}

/// Whether it answers an operation of `futex`, or an advice of `madvise`, with ENOSYS.
#[inline]
pub fn gramine_lacks_operation(sysno: Sysno, operation: u32) -> bool {
    match sysno {
        Sysno::futex => abi::FUTEX_PRIORITY_INHERITING.contains(&operation),
        Sysno::madvise => abi::MADV_BEYOND_GRAMINE.contains(&operation),
        _ => false,
    }
}

#[inline]
pub(super) fn answers_enosys(class: Class, call: &Call) -> bool {
    match class {
        Class::Futex => gramine_lacks_operation(Sysno::futex, call.detail),
        Class::Advise => gramine_lacks_operation(Sysno::madvise, call.detail),
        _ => support(call.number) != Support::Implemented,
    }
}
