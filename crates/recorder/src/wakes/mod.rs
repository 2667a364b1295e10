//! Who woke whom: the earlier event of another thread that each call depended on.
//!
//! A call that can wake others is placed at its start and any other at its end, so a waker always
//! comes first.

mod channels;

use std::collections::VecDeque;

use enclavelab_events::{Call, CallFlags, Kind, Sysno, Wait};
use enclavelab_session::Record;
use enclavelab_tracker::{Descriptions, Table};
use rustc_hash::FxHashMap;

use channels::Ends;

/// Bounds on what is remembered about futex words.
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
    /// By process id and context: the latest `io_submit`.
    submits: FxHashMap<(u32, u64), Cause>,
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
                        | io_submit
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
            io_submit => {
                self.submits.insert((seen.pid, record.args[0]), seen.cause);
                (None, Wait::Disk)
            }
            io_getevents | io_pgetevents if call.ready == 0 => (None, Wait::Timer),
            // A thread that was already waiting when the request was made had nothing to do.
            io_getevents | io_pgetevents => {
                let submit = self.submits.get(&(seen.pid, record.args[0])).copied();
                (
                    submit.filter(|cause| cause.time >= record.start),
                    Wait::Disk,
                )
            }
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
        self.submits.retain(|&(owner, _), _| owner != pid);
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
