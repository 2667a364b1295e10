//! Sorts syscalls into the classes that the runtimes tell apart.

use enclavelab_events::{Call, CallFlags, Kind, Sysno};

use crate::abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Read,
    Write,
    /// From one descriptor to another.
    Transfer,
    Open,
    Close,
    /// Looks a path up and changes nothing.
    Stat,
    /// Changes the attributes of a path or an open file.
    SetAttribute,
    Truncate,
    Sync,
    List,
    Rename,
    Unlink,
    MakeDirectory,
    RemoveDirectory,
    /// Asks about a descriptor or duplicates it.
    Descriptor,
    Control,
    Socket,
    Connect,
    SetOption,
    GetOption,
    Pipe,
    EventFd,
    Poll,
    EpollControl,
    Futex,
    Sleep,
    WaitForChild,
    Yield,
    Clock,
    Timer,
    Signal,
    Affinity,
    Random,
    Map,
    Unmap,
    Remap,
    Brk,
    Protect,
    Advise,
    Thread,
    Fork,
    Exec,
    Exit,
    /// Concerns only the process's own state, or is unknown.
    Local,
}

/// More than the highest syscall number.
pub(crate) const NUMBERS: usize = 512;

/// A table by syscall number, from lists of names.
macro_rules! by_number {
    ($default:expr; $($value:expr => $($name:ident)*;)*) => {{
        let mut table = [$default; $crate::class::NUMBERS];
        $($(table[enclavelab_events::Sysno::$name as usize] = $value;)*)*
        table
    }};
}
pub(crate) use by_number;

static CLASSES: [Class; NUMBERS] = by_number! {
    Class::Local;
    Class::Read => read pread64 readv preadv preadv2 recvfrom recvmsg recvmmsg;
    Class::Write => write pwrite64 writev pwritev pwritev2 sendto sendmsg sendmmsg;
    Class::Transfer => sendfile splice copy_file_range;
    Class::Open => open openat openat2 creat;
    Class::Close => close;
    Class::Stat => stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat
        statfs chdir chroot chown fchownat getxattr lgetxattr listxattr llistxattr;
    Class::SetAttribute => chmod fchmod fchmodat;
    Class::Truncate => truncate ftruncate fallocate;
    Class::Sync => fsync fdatasync msync;
    Class::List => getdents getdents64;
    Class::Rename => rename renameat renameat2;
    Class::Unlink => unlink unlinkat;
    Class::MakeDirectory => mkdir mkdirat;
    Class::RemoveDirectory => rmdir;
    Class::Descriptor => fstat fstatfs lseek dup dup2 dup3 getsockname getpeername fchdir fchown
        fadvise64 epoll_create epoll_create1 close_range fgetxattr flistxattr flock;
    Class::Control => fcntl ioctl;
    Class::Socket => socket bind listen shutdown;
    Class::Connect => connect accept accept4;
    Class::SetOption => setsockopt;
    Class::GetOption => getsockopt;
    Class::Pipe => pipe pipe2 socketpair mknod mknodat;
    Class::EventFd => eventfd eventfd2;
    Class::Poll => poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2;
    Class::EpollControl => epoll_ctl;
    Class::Futex => futex;
    Class::Sleep => nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait;
    Class::WaitForChild => wait4 waitid;
    Class::Yield => sched_yield;
    Class::Clock => clock_gettime gettimeofday time;
    Class::Timer => alarm setitimer;
    Class::Signal => kill tkill tgkill;
    Class::Affinity => sched_setaffinity;
    Class::Random => getrandom;
    Class::Map => mmap;
    Class::Unmap => munmap;
    Class::Remap => mremap;
    Class::Brk => brk;
    Class::Protect => mprotect;
    Class::Advise => madvise;
    Class::Fork => fork vfork clone clone3;
    Class::Exec => execve execveat;
    Class::Exit => exit exit_group;
};

impl Class {
    #[inline]
    pub fn of(call: &Call) -> Class {
        let class = CLASSES.get(usize::from(call.number));
        match class.copied().unwrap_or(Class::Local) {
            Class::Fork if call.detail & abi::CLONE_THREAD != 0 => Class::Thread,
            Class::Unlink if call.detail & abi::AT_REMOVEDIR != 0 => Class::RemoveDirectory,
            // libc's fstat is one of these with an empty path.
            Class::Stat if call.object.handle != 0 => Class::Descriptor,
            class => class,
        }
    }
}

/// Which way a call's bytes go, as the program sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    In,
    Out,
    /// From one descriptor to another.
    Between,
}

/// `None` for a call whose `bytes` are not moved, such as `mmap`.
pub fn transfer(call: &Call) -> Option<Transfer> {
    match Class::of(call) {
        Class::Read | Class::List | Class::Random => Some(Transfer::In),
        Class::Write => Some(Transfer::Out),
        Class::Transfer => Some(Transfer::Between),
        _ => None,
    }
}

/// Whether this syscall waits for any of a set of descriptors.
#[inline]
pub fn is_poll(number: u16) -> bool {
    CLASSES.get(usize::from(number)) == Some(&Class::Poll)
}

/// Questions about a call that more than one runtime asks.
pub(crate) trait Facts {
    fn is(&self, sysno: Sysno) -> bool;
    fn has(&self, flag: CallFlags) -> bool;
    fn on_file(&self) -> bool;
    /// Entries in the iovec, or 1 for a call that takes a plain buffer.
    fn buffers(&self) -> u64;
    /// Messages moved, or 1 for a call that moves one.
    fn messages(&self) -> u64;
    /// The threads that a futex call woke, or `None` if it is a wait.
    fn woken(&self) -> Option<u32>;
}

impl Facts for Call {
    #[inline]
    fn is(&self, sysno: Sysno) -> bool {
        self.number == sysno as u16
    }

    #[inline]
    fn has(&self, flag: CallFlags) -> bool {
        self.flags.contains(flag)
    }

    #[inline]
    fn on_file(&self) -> bool {
        matches!(self.object.kind, Kind::File | Kind::Directory)
    }

    #[inline]
    fn buffers(&self) -> u64 {
        self.count.max(1).into()
    }

    #[inline]
    fn messages(&self) -> u64 {
        if self.is(Sysno::sendmmsg) || self.is(Sysno::recvmmsg) {
            self.count.max(1).into()
        } else {
            1
        }
    }

    #[inline]
    fn woken(&self) -> Option<u32> {
        (!abi::FUTEX_WAITS.contains(&self.detail)).then_some(self.ready)
    }
}
