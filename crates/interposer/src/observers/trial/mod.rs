//! The trial: answers the target's calls as a runtime would, by the rules of `enclavelab-rules`.
//!
//! Nothing is recorded, and only the refusals come out. The rules ask their questions of [`host`],
//! and what takes more than one call to imitate is in [`forking`] and [`edges`].

mod edges;
mod forking;
mod host;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use enclavelab_events::Sysno;
use enclavelab_rules::{Case, Host, Plan, Rules, join};
use enclavelab_session::Trial;
use linux_raw_sys::general::{AT_FDCWD, CLONE_VM, S_IFDIR, S_IFMT};

use host::Running;

use crate::base::os::lock::Mutex;
use crate::base::os::{self, Raw, user};
use crate::base::session::session;
use crate::base::thread::Thread;
use crate::observer::{Event, Request};
use crate::observers::pages;

/// Null unless this is a trial.
static PLAN: AtomicPtr<Plan> = AtomicPtr::new(ptr::null_mut());

/// What this program has learnt about its files and descriptors.
pub static KNOWN: Mutex<Known> = Mutex::new(Known {
    spellings: BTreeMap::new(),
    sizes_at_fork: BTreeMap::new(),
    has_changed_root: false,
    edges: edges::Edges::NONE,
});

pub struct Known {
    /// By a folder's real path, the one through links by which the program last entered it.
    spellings: BTreeMap<Vec<u8>, Vec<u8>>,
    /// By device and inode, for protected files that it has not written or opened since.
    sizes_at_fork: BTreeMap<[u64; 2], u64>,
    /// If so, its paths are no longer those of the plan.
    has_changed_root: bool,
    edges: edges::Edges,
}

/// All zeros is valid.
pub struct ThreadTrial {
    /// An address that the rules have put in place of the target's.
    lent: Cell<[u8; 128]>,
    /// For the child of the `fork` that is being made.
    bequest: Cell<Option<Box<forking::Bequest>>>,
}

#[inline(always)]
pub fn is_on() -> bool {
    !PLAN.load(Ordering::Relaxed).is_null()
}

fn plan() -> &'static Plan<'static> {
    // SAFETY: it is set before the target runs, and never freed.
    unsafe { PLAN.load(Ordering::Relaxed).as_ref() }.expect("this is a trial")
}

fn shared() -> &'static Trial {
    session().trial().expect("this is a trial")
}

pub fn start_program(first: bool) {
    let Some(trial) = session().trial() else {
        return;
    };
    PLAN.store(
        Box::leak(Box::new(Plan::decode(trial.plan()))),
        Ordering::Relaxed,
    );
    pages::emulate(None);
    for (fd, console) in trial.console.iter().enumerate().filter(|_| first) {
        let identity = os::status(fd as u64).map_or([0; 2], |status| host::identity(&status));
        console[0].store(identity[0], Ordering::Relaxed);
        console[1].store(identity[1], Ordering::Relaxed);
    }
}

fn case<'a>(request: &Request<'a>, host: &'a Running) -> Option<Case<'a>> {
    Some(Case {
        plan: plan(),
        host,
        sysno: request.sysno?,
        args: request.args,
        names: request.record.text,
    })
}

#[cold]
pub fn answer(request: &mut Request) -> Option<Raw> {
    let host = Running(request.thread);
    let mut case = case(request, &host)?;
    if let Some(answer) = case.answer() {
        return Some(answer);
    }
    let forks = match case.sysno {
        Sysno::fork => true,
        Sysno::clone => case.args[0] as u32 & CLONE_VM == 0,
        Sysno::clone3 => user::read(case.args[0]).is_ok_and(|flags: u32| flags & CLONE_VM == 0),
        _ => false,
    };
    if forks && plan().rules == Rules::Gramine {
        let bequest = Box::new(forking::Bequest::of_parent(&case));
        request
            .thread
            .part::<ThreadTrial>()
            .bequest
            .set(Some(bequest));
    }
    (request.sysno, request.number) = (Some(case.sysno), case.sysno.id() as u32);
    request.args = case.args;
    None
}

#[cold]
pub fn review(request: &mut Request, mut result: Raw, again: fn(&mut Request) -> Raw) -> Raw {
    use Sysno::*;
    let host = Running(request.thread);
    let Some(case) = case(request, &host) else {
        return result;
    };
    if plan().rules == Rules::Gramine {
        edges::follow(&case, result);
    }
    match case.sysno {
        getdents64 | epoll_wait | epoll_pwait => {
            let sift = if case.sysno == getdents64 {
                hide_entries
            } else {
                edges::sift
            };
            while result > 0 {
                match sift(&case, result as usize) {
                    // An empty result would mean the end of the folder, or of the time.
                    0 => {
                        request.args = case.args;
                        result = again(request)
                    }
                    kept => return kept as Raw,
                }
            }
        }
        open | openat | creat if result >= 0 => {
            let directory = if case.sysno == openat {
                case.args[0]
            } else {
                AT_FDCWD as u64
            };
            opened(result as u64, host.path(directory, case.names[0]));
        }
        chdir if result == 0 && case.names[0].starts_with(b"/") => {
            spelt(AT_FDCWD as u64, join(b"", case.names[0]))
        }
        chroot if result == 0 => KNOWN.lock().has_changed_root = true,
        write | writev | pwrite64 | ftruncate if result >= 0 => forking::refresh(case.args[0]),
        _ => {}
    }
    case.review(result)
}

fn opened(fd: u64, path: Option<Vec<u8>>) {
    forking::refresh(fd);
    if let Some(path) = path
        && os::status(fd).is_ok_and(|status| status.st_mode & S_IFMT == S_IFDIR)
    {
        spelt(fd, path);
    }
}

/// The runtime knows a folder by the path that led to it, and the kernel by its real one.
fn spelt(fd: u64, path: Vec<u8>) {
    if let Some(real) = host::real_path(fd) {
        let spellings = &mut KNOWN.lock().spellings;
        match real == path {
            true => spellings.remove(&real),
            false => spellings.insert(real, path),
        };
    }
}

/// Takes what the runtime does not have out of a listing, and gives the bytes that are left.
fn hide_entries(case: &Case, bytes: usize) -> usize {
    // Offsets in a `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let (mut entries, mut kept) = (alloc::vec![0; bytes], Vec::new());
    let folder = case.host.path(case.args[0], b"");
    let Some(folder) = folder.filter(|_| case.host.read(case.args[1], &mut entries)) else {
        return bytes;
    };
    let mut rest = &entries[..];
    while let Some(&[low, high]) = rest.get(LENGTH..LENGTH + 2)
        && let length @ NAME.. = usize::from(u16::from_le_bytes([low, high]))
        && let Some((entry, after)) = rest.split_at_checked(length)
    {
        let name = entry[NAME..].split(|&byte| byte == 0).next();
        if case.lists(&join(&folder, name.unwrap_or_default())) {
            kept.extend(entry);
        }
        rest = after;
    }
    case.host.write(case.args[1], &kept);
    kept.len()
}

#[cold]
pub fn notify(thread: &Thread, event: Event) {
    if let Event::Forked(_) = event
        && let Some(bequest) = thread.part::<ThreadTrial>().bequest.take()
    {
        bequest.receive(&Running(thread));
    }
}
