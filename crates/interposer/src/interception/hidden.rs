//! The two descriptors that the interposer needs at the next `exec`: its own file, and the session.
//!
//! Descriptors, unlike paths, survive `chroot` and dropped privileges. They sit side by side at a
//! high number, and to the target they look closed.

use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::Sysno;
use enclavelab_session::signature;
use linux_raw_sys::errno::EMFILE;
use linux_raw_sys::general::{F_DUPFD, F_SETFD, FD_CLOEXEC, RLIMIT_NOFILE};

use crate::base::os::{self, Raw, error, sys, user};
use crate::observer::Request;

/// Low enough to keep the kernel's table small, which every `fork` copies.
const PREFERRED_LIMIT: u64 = 1024;

/// No signature has a descriptor after this many arguments.
const DESCRIPTOR_ARGUMENTS: usize = 3;

/// Offsets in a `linux_dirent64`.
const ENTRY_LENGTH: u64 = 16;
const ENTRY_NAME: u64 = 19;

/// The number of the interposer's file. The session's is the next.
pub struct Hidden(AtomicU64);

impl Hidden {
    pub fn at(first: u64) -> Self {
        Self(AtomicU64::new(first))
    }

    pub fn duplicate(&self) -> Self {
        Self::at(self.interposer())
    }

    pub fn interposer(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn holds(&self, fd: u64) -> bool {
        u64::from(fd as u32).wrapping_sub(self.interposer()) < 2
    }

    pub fn set_inherited(&self, inherited: bool) {
        for fd in [self.interposer(), self.interposer() + 1] {
            sys!(fcntl, fd, F_SETFD, if inherited { 0 } else { FD_CLOEXEC });
        }
    }

    /// Whether the call would use one of the two.
    #[inline(always)]
    pub fn is_named(&self, request: &Request, letters: &[u8]) -> bool {
        let is_used = |index: usize| match letters.get(index) {
            Some(&signature::FD) => true,
            // An absolute path ignores its directory.
            Some(&signature::DIRECTORY) => user::read::<u8>(request.args[index + 1]) != Ok(b'/'),
            _ => false,
        };
        (0..DESCRIPTOR_ARGUMENTS).any(|index| self.holds(request.args[index]) && is_used(index))
    }

    /// `dup2` and `dup3`, which may want one of the two numbers.
    pub fn duplicate_onto(&self, request: &mut Request) -> Raw {
        if self.holds(request.args[1]) {
            let first = self.interposer();
            match place([first, first + 1], first) {
                Ok(moved) => self.0.store(moved, Ordering::Relaxed),
                Err(error) => return error,
            }
        }
        request.call()
    }

    pub fn close_range(&self, request: &mut Request) -> Raw {
        let first = self.interposer();
        let (low, high) = (
            u64::from(request.args[0] as u32),
            u64::from(request.args[1] as u32),
        );
        if low > high || high < first || low > first + 1 {
            return request.call();
        }
        request.timed(|request| {
            let sides = [(low, high.min(first - 1)), (low.max(first + 2), high)];
            let sides = sides.into_iter().filter(|(low, high)| low <= high);
            let close =
                |(low, high)| os::syscall(Sysno::close_range, &[low, high, request.args[2]]);
            sides.map(close).min().unwrap_or(0)
        })
    }

    /// `getdents64`, which leaves the two out of the process's list of its own descriptors.
    pub fn list_directory(&self, request: &mut Request) -> Raw {
        let [fd, buffer, ..] = request.args;
        loop {
            let result = request.call();
            if result <= 0 {
                return result;
            }
            let (mut entry, mut end) = (buffer, buffer + result as u64);
            while entry < end
                && let Ok(length @ 1..) = user::read::<u16>(entry + ENTRY_LENGTH)
            {
                let next = end.min(entry + u64::from(length));
                if entry_number(entry).is_some_and(|name| self.holds(name.into()))
                    && lists_own_descriptors(fd)
                {
                    let _ = user::copy(entry, next, (end - next) as usize);
                    end -= next - entry;
                } else {
                    entry = next;
                }
            }
            // An empty result would mean the end of the directory.
            if end != buffer {
                return (end - buffer) as Raw;
            }
        }
    }
}

/// Moves both descriptors to the highest free pair of numbers below `limit`, and gives the first.
pub fn place(descriptors: [u64; 2], limit: u64) -> Result<u64, Raw> {
    let mut limits = [0u64; 2];
    sys!(getrlimit, RLIMIT_NOFILE, &raw mut limits);
    for first in (3..limit.min(limits[0]).min(PREFERRED_LIMIT).saturating_sub(1)).rev() {
        let copies = descriptors.map(|fd| sys!(fcntl, fd, F_DUPFD, first));
        let placed = copies == [first as Raw, first as Raw + 1];
        for fd in if placed {
            descriptors
        } else {
            copies.map(|fd| fd as u64)
        } {
            sys!(close, fd);
        }
        if placed {
            return Ok(first);
        }
    }
    Err(error(EMFILE))
}

fn entry_number(entry: u64) -> Option<u32> {
    str::from_utf8(user::string(entry + ENTRY_NAME, &mut [0; 5]))
        .ok()?
        .parse()
        .ok()
}

fn lists_own_descriptors(directory: u64) -> bool {
    let mut buffer = [0; 64];
    let path = os::path_of(directory, &mut buffer);
    path.starts_with(alloc::format!("/proc/{}/", sys!(getpid)).as_bytes())
        && (path.ends_with(b"/fd") || path.ends_with(b"/fdinfo"))
}
