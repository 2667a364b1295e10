//! Under Gramine a child gets a copy of each handle, where Linux shares them with the parent.
//!
//! So the child's files, epoll sets and eventfds are replaced by new ones. Each is marked with
//! `F_SETSIG`, which lasts through `dup` and `exec`, and which the rules keep from the target.

use alloc::ffi::CString;
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use enclavelab_events::Kind;
use enclavelab_rules::{Case, Effect, Host, Inherited, Key};
use linux_raw_sys::general::{
    AT_FDCWD, EPOLL_CTL_ADD, F_GETFL, F_GETSIG, F_SETSIG, O_CLOEXEC, O_NOFOLLOW, O_NONBLOCK,
    O_PATH, SEEK_CUR, SEEK_SET, epoll_event,
};

use super::host::identity;
use super::{KNOWN, plan};
use crate::base::os::{self, Descriptor, Raw, sys};

/// The marks are the highest signals, in this order.
const MARKED: [Inherited; 3] = [Inherited::File, Inherited::Epoll, Inherited::EventFd];
const FIRST_MARK: Raw = 62;

/// The parent's handles just before it forks, since it may change them before the child looks.
pub struct Bequest {
    /// The parent, and the time.
    origin: u64,
    handles: Vec<Handle>,
}

struct Handle {
    kind: Inherited,
    /// The descriptors that seem to be duplicates of one another.
    fds: Vec<u64>,
    /// For a file: its device, inode, flags and position.
    state: [u64; 4],
    /// For an epoll set, its entry in `/proc/self/fdinfo`.
    members: Vec<u8>,
}

fn open(path: &str, flags: u32) -> Option<Descriptor> {
    let path = CString::new(path).ok()?;
    let opened = sys!(openat, AT_FDCWD, path.as_ptr(), flags | O_CLOEXEC);
    os::checked(opened).ok().map(Descriptor)
}

fn contents(path: &str) -> Vec<u8> {
    let (file, mut all, mut part) = (open(path, 0), Vec::new(), [0u8; 4096]);
    while let Some(file) = &file
        && let length @ 1.. = sys!(read, file.0, part.as_mut_ptr(), part.len())
    {
        all.extend(&part[..length as usize]);
    }
    all
}

fn lines(text: &[u8]) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.split(|&byte| byte == b'\n').flat_map(str::from_utf8);
    lines.map(|line| line.split_whitespace().collect())
}

/// Every number that may be open.
pub fn descriptors() -> Range<u64> {
    let table = lines(&contents("/proc/self/status")).find_map(|words| match words[..] {
        ["FDSize:", size] => size.parse().ok(),
        _ => None,
    });
    0..table.unwrap_or(0)
}

impl Bequest {
    pub fn of_parent(case: &Case) -> Self {
        let (host, mut handles) = (case.host, Vec::<Handle>::new());
        for fd in descriptors() {
            let flags = sys!(fcntl, fd, F_GETFL) as u64;
            let (mut state, mut members) = ([fd, 0, flags, 0], Vec::new());
            let kind = match host.kind(fd) {
                Kind::EventFd if !plan().waives("eventfd-fork", b"") => Inherited::EventFd,
                Kind::Epoll if !plan().waives("epoll-fork", b"") => {
                    members = contents(&format!("/proc/self/fdinfo/{fd}"));
                    Inherited::Epoll
                }
                Kind::File if flags as u32 & O_PATH == 0 => {
                    let (Ok(status), Some(path)) = (os::status(fd), host.path(fd, b"")) else {
                        continue;
                    };
                    let file = identity(&status);
                    if plan().mount(&path).is_private() {
                        let sizes = &mut KNOWN.lock().sizes_at_fork;
                        sizes.entry(file).or_insert(status.st_size as u64);
                    }
                    if path.starts_with(b"/memfd:") || plan().waives("file-offset-fork", &path) {
                        continue;
                    }
                    state = [file[0], file[1], flags, sys!(lseek, fd, 0, SEEK_CUR) as u64];
                    Inherited::File
                }
                _ => continue,
            };
            match handles.iter_mut().find(|handle| handle.state == state) {
                Some(handle) => handle.fds.push(fd),
                None => handles.push(Handle {
                    kind,
                    fds: alloc::vec![fd],
                    state,
                    members,
                }),
            }
        }
        note_shared_mappings(case);
        let origin = u64::from(host.process()) << 32 | u64::from(host.now());
        Self { origin, handles }
    }

    /// In the child. Epoll sets come last, so that they watch the new eventfds.
    pub fn receive(mut self, host: &dyn Host) {
        host.remember(Key::Parent(host.process()), self.origin);
        self.handles
            .sort_by_key(|handle| handle.kind == Inherited::Epoll);
        for handle in &self.handles {
            let Some(copy) = handle.copy() else { continue };
            sys!(fcntl, copy.0, F_SETSIG, FIRST_MARK + handle.kind as Raw);
            for &fd in &handle.fds {
                let flags = if host.closes_on_exec(fd) {
                    O_CLOEXEC
                } else {
                    0
                };
                sys!(dup3, copy.0, fd, flags);
            }
        }
    }
}

impl Handle {
    fn copy(&self) -> Option<Descriptor> {
        let [.., flags, position] = self.state;
        let made = |result| os::checked(result).ok().map(Descriptor);
        match self.kind {
            Inherited::File => {
                let link = format!("/proc/self/fd/{}", self.fds[0]);
                open(&link, flags as u32 & !O_NOFOLLOW)
                    .inspect(|file| _ = sys!(lseek, file.0, position, SEEK_SET))
            }
            Inherited::EventFd => made(sys!(eventfd2, 0, flags as u32 & O_NONBLOCK)),
            Inherited::Epoll => made(sys!(epoll_create1, 0)).inspect(|set| {
                for words in lines(&self.members) {
                    if let ["tfd:", fd, "events:", events, "data:", data, ..] = words[..] {
                        let number = |text, radix| u64::from_str_radix(text, radix).unwrap_or(0);
                        let (events, data) = (number(events, 16) as u32, number(data, 16));
                        let event = epoll_event { events, data };
                        sys!(
                            epoll_ctl,
                            set.0,
                            EPOLL_CTL_ADD,
                            number(fd, 10),
                            &raw const event
                        );
                    }
                }
            }),
        }
    }
}

/// The child would get a copy of these too. The session is the one `memfd` that is not the target's.
fn note_shared_mappings(case: &Case) {
    for words in lines(&contents("/proc/self/maps")) {
        if let [_, "rw-s", _, _, _, path, ..] = words[..]
            && !matches!(path, "/memfd:enclavelab" | "/dev/zero")
        {
            case.applies("shared-file-mapping", Effect::Noted, path.as_bytes());
        }
    }
}

pub fn inherited(fd: u64) -> Option<Inherited> {
    let index = usize::try_from(sys!(fcntl, fd, F_GETSIG) - FIRST_MARK).ok()?;
    MARKED.get(index).copied()
}

pub fn left_at_fork(fd: u64, offset: Option<u64>) -> Option<u64> {
    let sizes = &KNOWN.lock().sizes_at_fork;
    let status = (!sizes.is_empty()).then(|| os::status(fd).ok())??;
    let size = sizes
        .get(&identity(&status))
        .filter(|&&size| size < status.st_size as u64)?;
    Some(size.saturating_sub(offset.unwrap_or_else(|| sys!(lseek, fd, 0, SEEK_CUR) as u64)))
}

/// The process has opened or changed the file itself, so what it has is taken to be up to date.
pub fn refresh(fd: u64) {
    let sizes = &mut KNOWN.lock().sizes_at_fork;
    if !sizes.is_empty()
        && let Ok(status) = os::status(fd)
    {
        sizes.remove(&identity(&status));
    }
}
