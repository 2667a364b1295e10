//! What the rules ask about a running process, answered by the kernel.

use alloc::vec::Vec;
use core::sync::atomic::Ordering;

use enclavelab_events::Kind;
use enclavelab_rules::{Effect, Host, Inherited, Key, Refusal, Socket, hash, join};
use enclavelab_session::MAX_TEXT_BYTES;
use linux_raw_sys::errno::ESRCH;
use linux_raw_sys::general::{
    AT_FDCWD, AT_SYMLINK_NOFOLLOW, F_GETFD, S_IFCHR, S_IFDIR, S_IFIFO, S_IFMT, S_IFSOCK, stat,
};
use linux_raw_sys::ioctl::TCGETS;
use linux_raw_sys::net::{AF_UNIX, SO_DOMAIN, SO_TYPE, SOCK_STREAM};

use super::{KNOWN, ThreadTrial, forking, shared};
use crate::base::descriptors::socket_option;
use crate::base::os::{self, error, sys, user};
use crate::base::thread::Thread;

pub struct Running<'a>(pub &'a Thread);

pub fn identity(status: &stat) -> [u64; 2] {
    [status.st_dev, status.st_ino]
}

/// Of a descriptor or of the working directory, if it has one.
pub fn real_path(fd: u64) -> Option<Vec<u8>> {
    let mut buffer = [0; MAX_TEXT_BYTES];
    let path = match fd as i32 {
        AT_FDCWD => os::working_directory(&mut buffer),
        _ => os::path_of(u64::from(fd as u32), &mut buffer),
    };
    path.starts_with(b"/").then(|| path.to_vec())
}

impl Host for Running<'_> {
    fn report(&self, mut refusal: Refusal) {
        if shared().is_crowded() {
            refusal.example = b"";
        }
        shared().tally(hash(refusal), |what| {
            what.number = refusal.sysno.id() as u32;
            what.is_imitated = refusal.effect != Effect::Noted;
            if let Effect::Error(errno) = refusal.effect {
                what.errno = errno;
            }
            what.set_text(refusal.id, refusal.example);
        });
    }

    fn process(&self) -> u32 {
        sys!(getpid) as u32
    }

    fn kind(&self, fd: u64) -> Kind {
        let Ok(status) = os::status(fd) else {
            return Kind::None;
        };
        let consoles = shared().console.each_ref();
        let consoles = consoles.map(|pair| pair.each_ref().map(|n| n.load(Ordering::Relaxed)));
        match status.st_mode & S_IFMT {
            // The job may open /dev/null, or the file that is its input, for itself too.
            format
                if consoles.contains(&identity(&status))
                    && (fd as u32 <= 2 || format == S_IFIFO) =>
            {
                Kind::Console
            }
            S_IFDIR => Kind::Directory,
            S_IFCHR => Kind::Device,
            S_IFIFO => Kind::Pipe,
            S_IFSOCK if socket_option(fd, SO_DOMAIN) == AF_UNIX.into() => Kind::Unix,
            S_IFSOCK if socket_option(fd, SO_TYPE) == SOCK_STREAM.into() => Kind::Tcp,
            S_IFSOCK => Kind::Udp,
            _ if status.st_nlink > 0 && status.st_size > 0 => Kind::File,
            _ => match os::path_of(u64::from(fd as u32), &mut [0; 32]) {
                b"anon_inode:[eventpoll]" => Kind::Epoll,
                b"anon_inode:[eventfd]" => Kind::EventFd,
                [b'/', ..] => Kind::File,
                _ => Kind::Other,
            },
        }
    }

    fn path(&self, directory: u64, name: &[u8]) -> Option<Vec<u8>> {
        let start = match name {
            [b'/', ..] => Vec::new(),
            _ => real_path(directory)?,
        };
        let known = KNOWN.lock();
        (!known.has_changed_root).then(|| join(known.spellings.get(&start).unwrap_or(&start), name))
    }

    fn mode(&self, path: &[u8], follows_link: bool) -> Option<u32> {
        let (path, mut status) = ([path, b"\0"].concat(), user::zeroed::<stat>());
        let flags = if follows_link { 0 } else { AT_SYMLINK_NOFOLLOW };
        let result = sys!(newfstatat, AT_FDCWD, path.as_ptr(), &raw mut status, flags);
        (result == 0).then_some(status.st_mode)
    }

    fn recall(&self, key: Key) -> u64 {
        shared().recall(hash(key))
    }

    fn remember(&self, key: Key, value: u64) {
        shared().remember(hash(key), value);
    }

    fn now(&self) -> u32 {
        shared().now()
    }

    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        user::copy(into.as_mut_ptr() as u64, address, into.len()).is_ok()
    }

    fn write(&self, address: u64, bytes: &[u8]) {
        _ = user::copy(address, bytes.as_ptr() as u64, bytes.len());
    }

    fn lend(&self, bytes: &[u8]) -> u64 {
        let lent = &self.0.part::<ThreadTrial>().lent;
        lent.set(core::array::from_fn(|index| {
            bytes.get(index).copied().unwrap_or(0)
        }));
        lent.as_ptr() as u64
    }

    fn job(&self) -> u32 {
        shared().job.load(Ordering::Relaxed)
    }

    fn socket(&self, fd: u64) -> Option<Socket> {
        // Only the family and the port are wanted.
        let (mut own, mut peer, mut lengths) = ([0u16; 2], [0u16; 2], [4u32; 2]);
        os::checked(sys!(getsockname, fd, &raw mut own, &raw mut lengths[0])).ok()?;
        Some(Socket {
            family: own[0].into(),
            is_stream: socket_option(fd, SO_TYPE) == SOCK_STREAM.into(),
            is_bound: lengths[0] > 2 && (own[1] != 0 || own[0] == AF_UNIX as u16),
            is_connected: sys!(getpeername, fd, &raw mut peer, &raw mut lengths[1]) == 0,
        })
    }

    fn closes_on_exec(&self, fd: u64) -> bool {
        sys!(fcntl, fd, F_GETFD) > 0
    }

    fn is_terminal(&self, fd: u64) -> bool {
        let mut settings = [0u8; 64];
        sys!(ioctl, fd, TCGETS, &raw mut settings) == 0
    }

    fn inherited(&self, fd: u64) -> Option<Inherited> {
        forking::inherited(fd)
    }

    fn left_at_fork(&self, fd: u64, offset: Option<u64>) -> Option<u64> {
        forking::left_at_fork(fd, offset)
    }

    fn holds_removed_file(&self, folder: &[u8]) -> bool {
        let mut paths = forking::descriptors().flat_map(real_path);
        paths.any(|path| path.ends_with(b" (deleted)") && join(&path, b"..") == folder)
    }

    fn has_thread(&self, id: u32) -> bool {
        sys!(tgkill, self.process(), id, 0) == 0
    }

    fn is_alive(&self, process: u32) -> bool {
        sys!(kill, process, 0) != error(ESRCH)
    }

    fn process_group(&self) -> u32 {
        sys!(getpgid, 0) as u32
    }
}
