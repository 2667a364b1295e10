//! One syscall, with its descriptors and paths resolved.

use syscalls::Sysno;

/// What a descriptor or path refers to. The numbers are part of the profile format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    /// The call names no object, or a descriptor that is not open. For `mmap`: anonymous memory.
    #[default]
    None = 0,
    /// A regular file, or a path that does not exist.
    File = 1,
    Directory = 2,
    /// A device that the program opened, such as `/dev/null` or `/dev/urandom`.
    Device = 3,
    /// A descriptor inherited from outside the job, such as standard output, whatever is behind it.
    Console = 4,
    /// Anything under `/proc` or `/sys`.
    Proc = 5,
    Pipe = 6,
    Unix = 7,
    Tcp = 8,
    Udp = 9,
    EventFd = 10,
    Epoll = 11,
    /// A timerfd, signalfd, netlink socket and the like.
    Other = 12,
}

impl Kind {
    /// Every kind, indexed by its number.
    pub const ALL: [Kind; 13] = {
        use Kind::*;
        [
            None, File, Directory, Device, Console, Proc, Pipe, Unix, Tcp, Udp, EventFd, Epoll,
            Other,
        ]
    };

    #[inline]
    pub fn is_network(self) -> bool {
        matches!(self, Kind::Tcp | Kind::Udp)
    }
}

/// Where a call's data goes. The numbers are part of the profile format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Route {
    /// To the page cache, or to a peer that is neither of the next two, such as the load.
    /// Every call of format 1 has this.
    #[default]
    Usual = 0,
    /// Over TCP, to a process of the job.
    Job = 1,
    /// To an address other than loopback, which the job connected to.
    Remote = 2,
    /// Past the page cache, by `O_DIRECT`.
    Direct = 3,
    /// A write that is also a sync, by `O_SYNC` or `O_DSYNC`.
    Synced = 4,
    /// To a file in `/dev/shm`.
    Memory = 5,
}

impl Route {
    /// Every route, indexed by its number.
    pub const ALL: [Route; 6] = {
        use Route::*;
        [Usual, Job, Remote, Direct, Synced, Memory]
    };
}

/// The thing that a call acts on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: Kind,
    /// The open file description, shared by `dup` and `fork`; 0 for a call on a path alone.
    /// Handles are small, and a number is used again once its last descriptor is closed.
    pub handle: u32,
    /// An index into the profile's files; 0 for none.
    pub path: u32,
}

bitflags::bitflags! {
    /// The bits are part of the profile format.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallFlags: u8 {
        /// The syscall instruction is outside a shared C library.
        const RAW = 1;
        /// The program did not make this call, but its effect happened: `exec` mapping the
        /// executable, or `exec`, `exit`, `dup2` and `close_range` closing a descriptor.
        const IMPLICIT = 1 << 1;
        /// `close` dropped this process's last descriptor for the handle.
        const LAST_REFERENCE = 1 << 2;
        /// `open` created the file.
        const CREATED = 1 << 3;
        /// `fcntl`, `ioctl` or `setsockopt` changed the setting, or may have.
        const CHANGED = 1 << 4;
        /// The descriptor is non-blocking, the call has `MSG_DONTWAIT` or `WNOHANG`, or its timeout is zero.
        const NONBLOCKING = 1 << 5;
        /// A poll or futex wait that has a timeout other than zero.
        const TIMEOUT = 1 << 6;
        /// glibc's dynamic linker made the call, to load a library.
        const LINKER = 1 << 7;
    }
}

/// One finished syscall. It never holds payload bytes or addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    /// The x86-64 syscall number.
    pub number: u16,
    pub flags: CallFlags,
    /// The descriptor or path acted on. For `open`, `socket`, `accept`, `pipe` and the like, the
    /// one created; for `sendfile`, the source; for `execve`, the executable.
    pub object: Object,
    /// `sendfile`'s destination, `rename`'s new name, `accept`'s listener, the descriptor that
    /// `epoll_ctl` adds, or the second end of `pipe` and `socketpair`.
    pub other: Object,
    /// The error number, or 0 on success.
    pub errno: u16,
    /// Bytes moved (reads, writes, `getdents`, `getrandom`) or covered (`mmap`, `munmap`,
    /// `mprotect`, `madvise`, the new size of `mremap`, the change made by `brk`). For `fork` and
    /// `clone` of a process, the parent's mapped memory. For `open` and `ftruncate`, the file's size.
    pub bytes: u64,
    /// Where in a regular file the bytes start. For `mremap`, the old size. For `lseek`, the result.
    pub offset: u64,
    /// Entries in the iovec; messages moved by `sendmmsg` and `recvmmsg`; descriptors watched by
    /// `poll`, `select` and `epoll_wait`, or in the set for `epoll_ctl`; directory entries returned;
    /// requests that `io_submit` took.
    pub count: u32,
    /// Descriptors that a poll found ready; threads that a futex call woke; other threads waiting
    /// on the set during `epoll_ctl`, or on a set that holds the eventfd during a write to it;
    /// completions that `io_getevents` returned.
    pub ready: u32,
    /// The argument that selects the call's behaviour:
    ///
    /// | Call | Detail |
    /// |---|---|
    /// | `open`, `clone`, `unlinkat`, the `send` and `recv` families | flags; `fork` and `vfork` have those of the equal `clone` |
    /// | `futex` | operation, without the private and clock bits |
    /// | `fcntl`, `ioctl`, `epoll_ctl`, `madvise`, `clock_gettime` | command, request, operation, advice, clock |
    /// | `getsockopt`, `setsockopt` | `level << 16 \| name` |
    /// | `socket`, `socketpair` | `family << 24 \| type << 16 \| protocol`, or 0 if they were not kept |
    /// | `mmap`, `mprotect` | `flags << 8 \| protection` |
    /// | `lseek` | whence plus 1, or 0 if neither it nor the result was kept |
    /// | `brk` | 1 if it shrank |
    /// | `kill`, `tkill`, `tgkill` | 1 if the receiver is another process |
    pub detail: u32,
    pub route: Route,
    /// Bytes to or from the disk; 0 in format 1. For a write to the page cache, the clean pages
    /// that it dirtied, which go later. For a sync, the file's dirty pages. For any other call, what
    /// went past the page cache or was missing from it, read-ahead included.
    pub disk_bytes: u32,
}

impl Call {
    /// A successful call on no object.
    pub fn new(sysno: Sysno) -> Self {
        Self {
            number: sysno.id() as u16,
            ..Self::default()
        }
    }

    /// Whether it is of a kind that maps or links a program. A job's first such calls are start-up.
    #[inline]
    pub fn loads_program(&self) -> bool {
        self.flags
            .intersects(CallFlags::IMPLICIT | CallFlags::LINKER)
            || self.number == Sysno::execve as u16
    }

    /// Whether it is a plain write, or copies bytes into a file.
    #[inline]
    pub fn writes(&self) -> bool {
        use Sysno::*;
        let into_file = self.other.kind == Kind::File;
        match self.sysno() {
            Some(write | writev | pwrite64 | pwritev | pwritev2) => true,
            Some(sendfile | splice | copy_file_range) => into_file,
            _ => false,
        }
    }

    /// More than the field holds is cut to that.
    #[inline]
    pub fn set_disk_bytes(&mut self, bytes: u64) {
        self.disk_bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
    }

    /// `None` for a number that this release does not know.
    pub fn sysno(&self) -> Option<Sysno> {
        Sysno::new(self.number.into())
    }
}
