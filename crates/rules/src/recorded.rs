//! Putting the calls of a profile before the rules, as far as their arguments were kept.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};
use enclavelab_session::signature;
use linux_raw_sys::errno::ENOENT;
use linux_raw_sys::general::{__O_TMPFILE, MAP_ANONYMOUS, S_IFDIR, S_IFREG};
use linux_raw_sys::net::{AF_INET, AF_INET6, AF_UNIX, SOL_IPV6};

use crate::case::Case;
use crate::host::{Effect, Host, Key, Refusal, Socket, hash};
use crate::plan::Plan;

/// The descriptors that stand for a call's two objects. No path in `/dev/fd` names them.
const OBJECT: u64 = 1 << 30;
const OTHER: u64 = OBJECT + 1;

/// How often each refusal came, and its place in the order when it last did.
type Found = BTreeMap<(String, u16, Effect, Vec<u8>), (u64, u32)>;

#[derive(Default)]
pub struct Recorded<'a> {
    /// The profile's paths, and whether each is a folder.
    files: Vec<(&'a [u8], bool)>,
    process: u32,
    call: Call,
    clock: Cell<u32>,
    memory: RefCell<BTreeMap<u64, u64>>,
    found: RefCell<Found>,
    /// The processes that may have one of the job's own pipes as a standard stream.
    redirected: RefCell<BTreeSet<u32>>,
}

impl<'a> Recorded<'a> {
    pub fn new(files: Vec<(&'a [u8], bool)>) -> Self {
        Self {
            files,
            ..Self::default()
        }
    }

    /// Processes have the profile's numbers.
    pub fn fork(&self, parent: u32, child: u32) {
        let forked = u64::from(parent + 1) << 32 | u64::from(self.now());
        self.remember(Key::Parent(child + 1), forked);
        let mut redirected = self.redirected.borrow_mut();
        if redirected.contains(&(parent + 1)) {
            redirected.insert(child + 1);
        }
    }

    /// A call that failed natively too is no evidence, and is left out.
    pub fn judge(&mut self, plan: &Plan, process: u32, call: &Call) {
        let made = call.errno == 0 && !call.flags.contains(CallFlags::IMPLICIT);
        let Some(sysno) = call.sysno().filter(|_| made) else {
            return;
        };
        (self.process, self.call) = (process + 1, *call);
        let mut case = Case {
            plan,
            host: self,
            sysno,
            args: [0; 6],
            names: [b""; 2],
        };
        let answered = case.by_name().is_err();
        match (sysno, call.object.kind) {
            (Sysno::dup | Sysno::dup2 | Sysno::dup3, Kind::Pipe) if call.object.path == 0 => {
                self.redirected.borrow_mut().insert(self.process);
            }
            (Sysno::socket | Sysno::socketpair, Kind::Unix | Kind::Other) if call.detail == 0 => {
                case.note("socket-unknown", "")
            }
            // A profile has no socket's name, so any name that the job bound may be the one.
            (Sysno::bind, Kind::Unix) => self.remember(Key::UnixName(b""), 1),
            (Sysno::connect, Kind::Unix) if self.recall(Key::UnixName(b"")) == 0 => {
                _ = case.refuse("unix-socket-outside", ENOENT, "");
            }
            _ => {}
        }
        // Where `clone3` is missing, the C library makes the same request of `clone`.
        if let Some(args) = self
            .arguments(sysno)
            .filter(|_| !answered || sysno == Sysno::clone3)
        {
            case.sysno = if sysno == Sysno::clone3 {
                Sysno::clone
            } else {
                sysno
            };
            case.args = args;
            case.names = [call.object, call.other].map(|object| self.file(object).0);
            _ = case.by_arguments();
        }
    }

    /// Each with its count and its order.
    pub fn each_refusal(&self, mut take: impl FnMut(Refusal, u64, u32)) {
        for ((id, number, effect, example), &(count, order)) in self.found.borrow().iter() {
            let refusal = Refusal {
                id,
                sysno: Sysno::from(u32::from(*number)),
                effect: *effect,
                example,
            };
            take(refusal, count, order);
        }
    }

    /// `None` if zeros in place of those that were not kept would mislead the rules.
    fn arguments(&self, sysno: Sysno) -> Option<[u64; 6]> {
        use Sysno::*;
        let detail = u64::from(self.call.detail);
        let is_file = self.call.object.kind != Kind::None;
        Some(match sysno {
            open | futex | fcntl | ioctl => [OBJECT, detail, 0, 0, 0, 0],
            openat | madvise | sendmsg | recvmsg => [OBJECT, 0, detail, 0, 0, 0],
            sendto | recvfrom | sendmmsg | recvmmsg => [OBJECT, 0, 0, detail, 0, 0],
            getsockopt | setsockopt => [OBJECT, detail >> 16, detail & 0xffff, 0, 0, 0],
            epoll_ctl => [OBJECT, detail, OTHER, 0, 0, 0],
            lseek if detail != 0 => [OBJECT, 0, detail - 1, 0, 0, 0],
            mmap if is_file => [0, 0, detail & 0xff, detail >> 8, OBJECT, 0],
            mmap => [0, 0, 0, detail >> 8 | u64::from(MAP_ANONYMOUS), 0, 0],
            clone | clone3 | fork | vfork | clock_gettime => [detail, 0, 0, 0, 0, 0],
            socket | socketpair if detail != 0 => {
                [detail >> 24, detail >> 16 & 0xff, detail & 0xffff, 0, 0, 0]
            }
            mknod | mknodat => return None,
            _ if signature::of(Some(sysno)).contains(&signature::PATH) => [0; 6],
            _ => return None,
        })
    }

    fn file(&self, object: Object) -> (&'a [u8], bool) {
        self.files
            .get(object.path as usize)
            .copied()
            .unwrap_or_default()
    }

    fn object(&self, fd: u64) -> Object {
        if fd == OTHER {
            self.call.other
        } else {
            self.call.object
        }
    }
}

impl Host for Recorded<'_> {
    fn report(&self, refusal: Refusal) {
        let (number, example) = (refusal.sysno.id() as u16, refusal.example.to_vec());
        let mut found = self.found.borrow_mut();
        let key = (refusal.id.into(), number, refusal.effect, example);
        let seen = found.entry(key).or_default();
        *seen = (seen.0 + 1, self.now());
    }

    fn process(&self) -> u32 {
        self.process
    }

    /// A profile does not say whether a mapping was still there when another process made its own.
    fn is_alive(&self, _process: u32) -> bool {
        false
    }

    fn kind(&self, fd: u64) -> Kind {
        // Opening `/dev/stdout` gives a pipe too if the job's own output goes to one.
        match fd {
            0..=2 if !self.redirected.borrow().contains(&self.process) => Kind::Console,
            _ => self.object(fd).kind,
        }
    }

    fn path(&self, directory: u64, name: &[u8]) -> Option<Vec<u8>> {
        let path = match name {
            [] => self.file(self.object(directory)).0,
            _ => name,
        };
        path.starts_with(b"/").then(|| path.to_vec())
    }

    /// The call worked, so all that it names is there, but for what it made.
    fn mode(&self, path: &[u8], _follows_link: bool) -> Option<u32> {
        let (named, is_folder) = self.file(self.call.object);
        let makes = self.call.flags.contains(CallFlags::CREATED)
            || matches!(self.call.sysno(), Some(Sysno::mkdir | Sysno::mkdirat));
        match path == named {
            true if makes && self.call.detail & __O_TMPFILE == 0 => None,
            true if !is_folder => Some(S_IFREG | 0o777),
            false if path == self.file(self.call.other).0 => None,
            _ => Some(S_IFDIR | 0o777),
        }
    }

    fn recall(&self, key: Key) -> u64 {
        self.memory.borrow().get(&hash(key)).copied().unwrap_or(0)
    }

    fn remember(&self, key: Key, value: u64) {
        self.memory.borrow_mut().insert(hash(key), value);
    }

    fn now(&self) -> u32 {
        self.clock.set(self.clock.get().saturating_add(1));
        self.clock.get()
    }

    fn socket(&self, fd: u64) -> Option<Socket> {
        let family = match self.kind(fd) {
            Kind::Unix => AF_UNIX,
            // Which of the two it is was not kept, so it is the one that the option suits.
            Kind::Tcp | Kind::Udp if self.call.detail >> 16 == SOL_IPV6 => AF_INET6,
            Kind::Tcp | Kind::Udp => AF_INET,
            _ => return None,
        };
        Some(Socket {
            family,
            is_stream: self.kind(fd) != Kind::Udp,
            is_bound: false,
            is_connected: false,
        })
    }
}
