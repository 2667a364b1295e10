//! What each argument of a syscall is, as one letter. `_` is neither kept nor dereferenced.

use enclavelab_events::Sysno;

/// A descriptor.
pub const FD: u8 = b'f';
/// The directory that the path after it starts from.
pub const DIRECTORY: u8 = b'd';
/// A number worth keeping.
pub const INTEGER: u8 = b'i';
pub const PATH: u8 = b's';
/// A pointer to at most [`SMALL_BYTES`].
pub const SMALL: u8 = b'w';
/// Perhaps a pointer, to at most a page.
pub const POINTER: u8 = b'p';
/// The address of a futex word. It is kept.
pub const WORD: u8 = b'x';
/// Bytes, counted by the next argument.
pub const BUFFER: u8 = b'b';
/// Items of up to [`ITEM_BYTES`], counted by the next argument.
pub const ITEMS: u8 = b'e';
/// `iovec`s, counted by the next argument.
pub const IOVECS: u8 = b'v';
pub const MESSAGE: u8 = b'm';
/// `mmsghdr`s, counted by the next argument.
pub const MESSAGES: u8 = b'M';

pub const SMALL_BYTES: u64 = 256;
/// An `epoll_event`; a `pollfd` is smaller.
pub const ITEM_BYTES: u64 = 12;

/// For a call that is not listed, any argument may be a pointer.
#[inline(always)]
pub fn of(sysno: Option<Sysno>) -> &'static [u8] {
    use Sysno::*;
    let Some(sysno) = sysno else { return b"pppppp" };
    match sysno {
        read | write | getdents | getdents64 | flistxattr => b"fb_",
        pread64 | pwrite64 => b"fb_i",
        readv | writev => b"fvi",
        preadv | pwritev | preadv2 | pwritev2 => b"fvii",
        vmsplice => b"fv_",
        process_vm_readv | process_vm_writev => b"_v_v_",
        sendto | recvfrom => b"fb_iww",
        sendmsg | recvmsg => b"fmi",
        sendmmsg => b"fM_i",
        recvmmsg => b"fM_iw",
        sendfile => b"ffw",
        splice | copy_file_range => b"fwfw",

        open | creat | stat | lstat | statfs | utime | utimes => b"sw",
        openat | newfstatat | futimesat | utimensat => b"dsw",
        openat2 => b"dsb_",
        statx => b"ds__w",
        access | unlink | mkdir | rmdir | chdir | chroot | chmod | chown | lchown | mknod => b"s",
        truncate => b"si",
        unlinkat => b"dsi",
        faccessat | faccessat2 | mkdirat | mknodat | fchmodat | fchownat => b"ds",
        rename | link => b"ss",
        renameat | renameat2 | linkat => b"dsds",
        symlink => b"ps",
        symlinkat => b"pds",
        readlink | listxattr | llistxattr => b"sb_",
        readlinkat => b"dsb_",
        getxattr | lgetxattr | setxattr | lsetxattr => b"swb_",
        fgetxattr | fsetxattr => b"fwb_",
        execve => b"s",
        execveat => b"ds",
        getcwd | getrandom => b"b_",
        msgsnd | msgrcv => b"_b_",
        mq_timedsend | mq_timedreceive => b"fb_ww",
        semop | semtimedop => b"_e_w",

        close | dup | fsync | fdatasync | fchdir | fchmod | fchown | syncfs | fadvise64 => b"f",
        lseek => b"f_i",
        listen | shutdown | flock | sync_file_range | readahead => b"f",
        ftruncate => b"fi",
        fallocate => b"fiii",
        dup2 => b"fi",
        dup3 => b"fii",
        close_range => b"iii",
        fstat | fstatfs => b"fw",
        // Their last argument is a number or a pointer. The interposer keeps only a number.
        fcntl => b"fiw",
        ioctl => b"fip",
        pipe => b"w",
        pipe2 => b"wi",
        socket => b"ii",
        socketpair => b"ii_w",
        bind | connect => b"fw",
        accept | getsockname | getpeername => b"fww",
        accept4 => b"fwwi",
        setsockopt => b"fiib_",
        getsockopt => b"fiipw",
        eventfd | epoll_create => b"",
        eventfd2 => b"_i",
        epoll_create1 => b"i",
        epoll_ctl => b"fifw",
        epoll_wait => b"fe_",
        epoll_pwait => b"fe__w",
        epoll_pwait2 => b"fe_ww",
        poll => b"ei",
        ppoll => b"eiww",
        select | pselect6 => b"_pppww",

        io_submit => b"i_p",
        io_getevents | io_pgetevents => b"i__ppp",

        futex => b"xi_ww",
        nanosleep => b"ww",
        clock_nanosleep => b"__ww",
        clock_gettime | clock_getres => b"iw",
        gettimeofday => b"ww",
        time | times | sysinfo => b"w",
        getrusage | getrlimit | setrlimit => b"_w",
        prlimit64 => b"__ww",
        wait4 => b"_wiw",
        waitid => b"__wiw",
        kill | tkill => b"ii",
        tgkill => b"iii",
        setuid | setfsuid => b"i",
        setreuid | setresuid => b"_i",
        rt_sigaction | rt_sigprocmask => b"_ww",
        sigaltstack => b"ww",
        sched_getaffinity | sched_setaffinity => b"__p",

        mmap => b"iiiiii",
        munmap => b"ii",
        mprotect | pkey_mprotect | madvise => b"iii",
        mremap => b"iiii",
        brk => b"i",
        mlock | munlock | mlock2 => b"b_",
        mincore => b"_ip",
        msync | clone | clone3 | fork | vfork | exit | exit_group | rt_sigreturn => b"",
        getpid | getppid | gettid | getuid | geteuid | getgid | getegid | sched_yield => b"",
        _ => b"pppppp",
    }
}

/// Whether the letter's value is kept in a record.
#[inline]
pub fn is_kept(letter: u8) -> bool {
    matches!(letter, FD | DIRECTORY | INTEGER | WORD)
}
