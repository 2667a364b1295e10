//! Who woke whom: the earlier event of another thread that each call depended on.
//!
//! A call that can wake others is placed at its start and any other at its end, so a waker always
//! comes first.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use enclavelab_events::{Call, CallFlags, Kind, Sysno, Wait};
use enclavelab_session::Record;
use enclavelab_tracker::{Descriptions, Table};
use rustc_hash::FxHashMap;

/// What a pipe holds by default. A socket holds more, so this is on the strict side for one.
const PIPE_BYTES: u64 = 64 * 1024;
const SOCKET_BYTES: u64 = 256 * 1024;
/// Bounds on what is remembered about a channel that nothing reads, and about futex words.
const MOST_UNREAD_WRITES: usize = 1 << 16;
const MOST_FUTEX_WORDS: usize = 1 << 16;
const MOST_WAKES_A_WORD: usize = 64;
/// The result of a call that a signal interrupted and that will be made again.
const RESTARTED: i32 = 512;

/// An event that others may depend on.
#[derive(Clone, Copy)]
pub struct Cause {
    pub event: u64,
    pub thread: u32,
    pub time: u64,
}

/// One direction of a pipe, eventfd or connection whose two ends are both in the job.
#[derive(Default)]
struct Channel {
    capacity: u64,
    written: u64,
    read: u64,
    /// Each with the total at its end.
    writes: VecDeque<(u64, Cause)>,
    reads: VecDeque<(u64, Cause)>,
    /// The latest write or close, which is what a poll or an end of file waits for.
    latest: Option<Cause>,
}

type Shared = Rc<RefCell<Channel>>;

#[derive(Clone, Default)]
struct Ends {
    incoming: Option<Shared>,
    outgoing: Option<Shared>,
    /// For a listener, the connections that the job has made to it.
    waiting: VecDeque<(Box<Ends>, Cause)>,
}

impl Ends {
    fn pair(capacity: u64) -> [Self; 2] {
        let [there, back] = [(); 2].map(|()| {
            Some(Rc::new(RefCell::new(Channel {
                capacity,
                ..Channel::default()
            })))
        });
        [
            Self {
                incoming: back.clone(),
                outgoing: there.clone(),
                ..Self::default()
            },
            Self {
                incoming: there,
                outgoing: back,
                ..Self::default()
            },
        ]
    }

    fn latest(&self) -> Option<Cause> {
        let connection = self.waiting.back().map(|(_, cause)| *cause);
        connection.or_else(|| self.incoming.as_ref()?.borrow().latest)
    }
}

#[derive(Default)]
pub struct Wakes {
    /// By handle. Only descriptors that lead to the job itself are here.
    ends: FxHashMap<u32, Ends>,
    /// Handles by port, or by name.
    listeners: FxHashMap<(u64, Vec<u8>), u32>,
    /// By process, or 0 for a shared futex, and address: wakes, with how many threads each has left.
    futexes: FxHashMap<(u32, u64), VecDeque<(u32, Cause)>>,
    /// By process id.
    exits: FxHashMap<u32, Cause>,
    signals: FxHashMap<u32, Cause>,
    /// The last thread of each process to end, which wakes a join without a call.
    thread_ends: FxHashMap<u32, VecDeque<Cause>>,
    /// By handle: the latest change to an epoll set, or write to a descriptor in it.
    sets: FxHashMap<u32, Cause>,
}

/// A call, and where it stands.
pub struct Seen<'a> {
    pub call: &'a Call,
    pub record: &'a Record<'a>,
    pub cause: Cause,
    pub pid: u32,
    pub table: &'a Table,
    pub descriptions: &'a Descriptions,
}

/// Whether a call is placed at its start.
#[inline]
pub fn can_wake(record: &Record) -> bool {
    use Sysno::*;
    match Sysno::new(record.number as usize) {
        Some(futex) => !is_futex_wait(record.args[1] as i32 & libc::FUTEX_CMD_MASK),
        Some(sysno) => {
            is_write(sysno)
                || matches!(
                    sysno,
                    close
                        | shutdown
                        | connect
                        | kill
                        | tgkill
                        | clone
                        | clone3
                        | fork
                        | vfork
                        | munmap
                        | epoll_ctl
                )
        }
        None => false,
    }
}

fn is_write(sysno: Sysno) -> bool {
    use Sysno::*;
    matches!(
        sysno,
        write | writev | sendto | sendmsg | sendmmsg | sendfile
    )
}

fn is_futex_wait(operation: i32) -> bool {
    matches!(
        operation,
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET | libc::FUTEX_LOCK_PI
    )
}

impl Wakes {
    /// Follows a call. It gives what the call depended on, and why it would have been asleep.
    pub fn follow(&mut self, seen: &Seen) -> (Option<Cause>, Wait) {
        use Sysno::*;
        let Seen { call, record, .. } = *seen;
        let Some(sysno) = call.sysno() else {
            return (None, Wait::None);
        };
        let errno = i32::from(call.errno);
        if errno == libc::EINTR || errno == RESTARTED {
            return self.signalled(seen);
        }
        let (cause, otherwise) = match sysno {
            _ if is_write(sysno) => self.write(
                seen,
                if sysno == sendfile {
                    call.other
                } else {
                    call.object
                },
            ),
            read | readv | recvfrom | recvmsg | recvmmsg => {
                (self.read(seen), waits_on(call.object.kind))
            }
            epoll_wait | epoll_pwait | epoll_pwait2 | poll | ppoll | select | pselect6 => {
                match call.ready {
                    0 => (None, Wait::Timer),
                    _ => (self.polled(seen), Wait::External),
                }
            }
            futex if errno == libc::ETIMEDOUT => (None, Wait::Timer),
            futex => (
                self.futex(seen),
                if is_futex_wait(call.detail as i32) {
                    Wait::External
                } else {
                    Wait::None
                },
            ),
            nanosleep | clock_nanosleep => (None, Wait::Timer),
            rt_sigtimedwait if errno == libc::EAGAIN => (None, Wait::Timer),
            rt_sigtimedwait => return self.signalled(seen),
            wait4 | waitid => {
                let child = if sysno == wait4 {
                    record.result as u64
                } else {
                    record.facts[0]
                };
                (self.exits.remove(&(child as u32)), Wait::External)
            }
            accept | accept4 => (self.accept(seen), Wait::External),
            connect => (None, self.connect(seen)),
            // The parent sleeps until the child has run `exec`, which is the child's own time.
            clone | clone3 | vfork => (None, Wait::Peer),
            fcntl | flock | semop | semtimedop | msgrcv | mq_timedreceive => (None, Wait::External),
            sync | msync => (None, Wait::Disk),
            _ => {
                self.connect_ends(seen, sysno);
                (
                    None,
                    if matches!(call.object.kind, Kind::File | Kind::Directory) {
                        Wait::Disk
                    } else {
                        Wait::None
                    },
                )
            }
        };
        let can_sleep = !call.flags.contains(CallFlags::NONBLOCKING) || otherwise == Wait::Disk;
        let wait = match cause {
            _ if !can_sleep => Wait::None,
            Some(_) => Wait::Peer,
            None => otherwise,
        };
        (
            cause.filter(|cause| cause.thread != seen.cause.thread),
            wait,
        )
    }

    pub fn thread_ended(&mut self, pid: u32, cause: Cause) {
        push_bounded(
            self.thread_ends.entry(pid).or_default(),
            cause,
            MOST_WAKES_A_WORD,
        );
    }

    pub fn process_ended(&mut self, pid: u32, parent_pid: Option<u32>, cause: Cause) {
        self.thread_ends.remove(&pid);
        self.signals.remove(&pid);
        if let Some(parent_pid) = parent_pid {
            self.exits.insert(pid, cause);
            self.signals.insert(parent_pid, cause);
        }
    }

    fn signalled(&self, seen: &Seen) -> (Option<Cause>, Wait) {
        let sender = self
            .signals
            .get(&seen.pid)
            .filter(|cause| cause.time >= seen.record.start);
        (
            sender.copied(),
            if sender.is_some() {
                Wait::Peer
            } else {
                Wait::External
            },
        )
    }

    /// The calls that make, name and end channels.
    fn connect_ends(&mut self, seen: &Seen, sysno: Sysno) {
        use Sysno::*;
        let Seen {
            call,
            record,
            cause,
            ..
        } = *seen;
        let handle = call.object.handle;
        match sysno {
            _ if call.errno != 0 => {}
            pipe | pipe2 | socketpair => {
                let [first, second] = Ends::pair(if sysno == socketpair {
                    SOCKET_BYTES
                } else {
                    PIPE_BYTES
                });
                self.ends
                    .extend([(handle, first), (call.other.handle, second)]);
            }
            eventfd | eventfd2 => {
                let [Ends { outgoing, .. }, _] = Ends::pair(u64::MAX);
                self.ends.insert(
                    handle,
                    Ends {
                        incoming: outgoing.clone(),
                        outgoing,
                        ..Ends::default()
                    },
                );
            }
            bind | getsockname if record.facts[0] != 0 || !record.text[0].is_empty() => {
                if let Some(listener) = self.listeners.get(&address(record))
                    && self.ends.contains_key(listener)
                    && sysno == getsockname
                {
                    return;
                }
                self.listeners.insert(address(record), handle);
                self.ends.entry(handle).or_default();
            }
            close | shutdown => {
                if let Some(outgoing) = self
                    .ends
                    .get(&handle)
                    .and_then(|ends| ends.outgoing.as_ref())
                {
                    outgoing.borrow_mut().latest = Some(cause);
                }
                if !seen.descriptions.is_open(handle) {
                    self.sets.remove(&handle);
                    if self.ends.remove(&handle).is_some() {
                        self.listeners.retain(|_, listener| *listener != handle);
                    }
                }
            }
            epoll_ctl if call.ready != 0 => drop(self.sets.insert(handle, cause)),
            kill | tgkill => drop(self.signals.insert(record.args[0] as u32, cause)),
            _ => {}
        }
    }

    fn connect(&mut self, seen: &Seen) -> Wait {
        let started = matches!(i32::from(seen.call.errno), 0 | libc::EINPROGRESS)
            && seen.call.object.kind != Kind::Udp;
        let listener = self
            .listeners
            .get(&address(seen.record))
            .and_then(|handle| self.ends.get_mut(handle));
        let Some(listener) = listener.filter(|_| started) else {
            return Wait::External;
        };
        let [near, far] = Ends::pair(SOCKET_BYTES);
        push_bounded(
            &mut listener.waiting,
            (Box::new(far), seen.cause),
            MOST_UNREAD_WRITES,
        );
        self.ends.insert(seen.call.object.handle, near);
        Wait::Peer
    }

    fn accept(&mut self, seen: &Seen) -> Option<Cause> {
        let listener = self
            .ends
            .get_mut(&seen.call.other.handle)
            .filter(|_| seen.call.errno == 0)?;
        let (ends, cause) = listener.waiting.pop_front()?;
        self.ends.insert(seen.call.object.handle, *ends);
        Some(cause)
    }

    fn write(&mut self, seen: &Seen, object: enclavelab_events::Object) -> (Option<Cause>, Wait) {
        let Some(channel) = self
            .ends
            .get(&object.handle)
            .and_then(|ends| ends.outgoing.as_ref())
        else {
            return (None, waits_on(object.kind));
        };
        let channel = &mut *channel.borrow_mut();
        let needed = channel.written.saturating_sub(channel.capacity);
        while channel
            .reads
            .front()
            .is_some_and(|&(total, _)| total < needed)
        {
            channel.reads.pop_front();
        }
        let room = channel
            .reads
            .front()
            .filter(|_| needed != 0)
            .map(|&(_, cause)| cause);
        if seen.call.bytes != 0 {
            channel.written += seen.call.bytes;
            channel.latest = Some(seen.cause);
            push_bounded(
                &mut channel.writes,
                (channel.written, seen.cause),
                MOST_UNREAD_WRITES,
            );
        }
        (room, Wait::Peer)
    }

    fn read(&mut self, seen: &Seen) -> Option<Cause> {
        let Call {
            object,
            bytes,
            errno,
            detail,
            ..
        } = *seen.call;
        let channel = &mut *self
            .ends
            .get(&object.handle)
            .filter(|_| errno == 0)?
            .incoming
            .as_ref()?
            .borrow_mut();
        if bytes == 0 || object.kind == Kind::EventFd {
            channel.writes.clear();
            return channel.latest;
        }
        let total = channel.read + bytes;
        let supplier = channel
            .writes
            .iter()
            .find(|&&(end, _)| end >= total)
            .map(|&(_, cause)| cause);
        if detail & libc::MSG_PEEK as u32 == 0 {
            channel.read = total;
            while channel.writes.front().is_some_and(|&(end, _)| end <= total) {
                channel.writes.pop_front();
            }
            push_bounded(&mut channel.reads, (total, seen.cause), MOST_UNREAD_WRITES);
        }
        supplier.or(channel.latest)
    }

    /// The first thing to happen during the wait, on any of the job's own descriptors in it.
    fn polled(&self, seen: &Seen) -> Option<Cause> {
        let Seen { call, record, .. } = *seen;
        let during = |cause: &Cause| cause.time >= record.start;
        if call.object.kind != Kind::Epoll {
            let ready = (0..4).filter_map(|index| {
                u64::from((record.facts[1] >> (16 * index)) as u16).checked_sub(1)
            });
            let causes = ready.filter_map(|fd| self.ends.get(&seen.table.handle(fd))?.latest());
            return causes.min_by_key(|cause| cause.event);
        }
        let members = &seen.descriptions.get(call.object.handle).members;
        let changed = self.sets.get(&call.object.handle).copied();
        let first = |causes: &mut dyn Iterator<Item = Cause>| {
            causes
                .chain(changed)
                .filter(during)
                .min_by_key(|cause| cause.event)
        };
        if members.len() < self.ends.len() {
            first(
                &mut members
                    .iter()
                    .filter_map(|handle| self.ends.get(handle)?.latest()),
            )
        } else {
            first(
                &mut self
                    .ends
                    .iter()
                    .filter(|(handle, _)| members.contains(handle))
                    .filter_map(|(_, ends)| ends.latest()),
            )
        }
    }

    fn futex(&mut self, seen: &Seen) -> Option<Cause> {
        let Seen {
            call, record, pid, ..
        } = *seen;
        let private = record.args[1] as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
        // A shared word has the same address in every process that inherited it.
        let word = (if private { pid } else { 0 }, record.args[0]);
        if !is_futex_wait(call.detail as i32) {
            if self.futexes.len() >= MOST_FUTEX_WORDS {
                self.futexes.clear();
            }
            if call.ready != 0 {
                push_bounded(
                    self.futexes.entry(word).or_default(),
                    (call.ready, seen.cause),
                    MOST_WAKES_A_WORD,
                );
            }
            return None;
        }
        if call.errno != 0 {
            return None;
        }
        let Some(wakes) = self
            .futexes
            .get_mut(&word)
            .filter(|wakes| !wakes.is_empty())
        else {
            return self
                .thread_ends
                .get(&pid)?
                .back()
                .copied()
                .filter(|cause| cause.time >= record.start);
        };
        // A wake may have begun just before the wait did, so failing a later one, take the last.
        let index = wakes
            .iter()
            .position(|(_, cause)| cause.time >= record.start)
            .unwrap_or(wakes.len() - 1);
        let (left, cause) = &mut wakes[index];
        let cause = *cause;
        *left -= 1;
        if *left == 0 {
            wakes.remove(index);
        }
        Some(cause)
    }
}

fn address(record: &Record) -> (u64, Vec<u8>) {
    (record.facts[0], record.text[0].to_vec())
}

/// What a read or write waits for when no thread of the job is at the other end.
fn waits_on(kind: Kind) -> Wait {
    match kind {
        Kind::File | Kind::Directory => Wait::Disk,
        Kind::None | Kind::Proc => Wait::None,
        _ => Wait::External,
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}
