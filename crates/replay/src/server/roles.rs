//! Which threads are stages of a request: those that the load drives and that replies wait for.
//!
//! Replies wait for a thread if it accepts connections or writes to clients; if it polls the
//! outside world and wakes a serving thread; if serving threads read or poll what it writes back;
//! or if they mostly sleep until it wakes them. Waiting through another such thread counts too.
//!
//! Any other thread is background, and takes the same CPU time each second whatever the load. That
//! suits a JIT compiler, or a log writer that is only nudged. A helper whose results are picked up
//! from memory, with no syscall, is wrongly taken for one.

use enclavelab_costs::is_poll;
use enclavelab_events::{Call, Sysno, Timing, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Intake, Socket};
use super::stages::Role;
use super::survey::Thread;
use crate::pricing::is_one_of;

/// A helper is driven by the load if it is given work for this share of the requests, and this
/// many times, unless the load is shorter than that.
const OCCASIONAL: f64 = 0.001;
const FEWEST_TURNS: f64 = 8.0;
/// The turns that it may take to accept a connection, hand it on, and clear up after it.
const SET_UP_TURNS: f64 = 4.0;
/// Messages are batched, so a thread that answers this share of those it gets answers them all.
const ANSWERED: f64 = 0.1;
/// A futex also passes on a contended lock. It passes on a result only if threads sleep on it
/// for this share of the helper's turns, and of its CPU time.
const SLEPT_THROUGH: f64 = 0.5;
/// Bounds on how far back a link is followed, and on the pairs of threads that are told apart.
const REMEMBERED_EVENTS: usize = 1 << 16;
const MOST_PAIRS: usize = 1 << 18;
/// Stands for every thread that reads requests.
const SERVING: u32 = u32::MAX;

/// What drives a thread: `None` for a timer, for work that no reply waits for, or for nothing.
///
/// Its share of the CPU time plays no part, since that differs between recordings of one job.
pub fn role(thread: &Thread, requests: f64, peak_connections: u32) -> Option<Role> {
    let activity = &thread.activity;
    if activity.requests > 0.0 {
        return Some(Role::Serving);
    }
    let items = activity.items().max(activity.exchanges);
    // Each client connects once however long the load lasts. Only connecting again recurs.
    let set_up = SET_UP_TURNS * activity.accepts.min(peak_connections.into());
    let recurring = items - set_up.min(requests / 2.0);
    let enough = (OCCASIONAL * requests).max(FEWEST_TURNS.min(requests / 2.0));
    let driven = items > activity.timeouts && recurring >= enough;
    (driven && !thread.unawaited).then(|| match activity.intake(items) {
        Intake::Poll | Intake::Receive => Role::Listener,
        Intake::Handoff => Role::Helper,
    })
}

/// Whether any of these threads may read any connection, so that their shares are only chance.
pub fn share_connections(threads: &[&Thread]) -> bool {
    let taken_over: u64 = threads.iter().map(|thread| thread.taken_over).sum();
    let requests: f64 = threads.iter().map(|thread| thread.activity.requests).sum();
    threads
        .iter()
        .all(|each| each.enclave == threads[0].enclave)
        && taken_over as f64 > OCCASIONAL * requests + FEWEST_TURNS
}

/// Who read the last request, by the connection's handle.
#[derive(Default)]
pub struct Readers(FxHashMap<u32, u32>);

impl Readers {
    /// Whether `thread` has taken a connection over from another.
    #[inline]
    pub fn follow(&mut self, thread: u32, call: &Call, socket: Socket) -> bool {
        let handle = call.object.handle;
        if socket == Socket::Accept {
            self.0.remove(&handle);
        }
        socket == Socket::Request
            && (self.0.insert(handle, thread)).is_some_and(|was| was != thread)
    }
}

/// How one thread's calls depended on another's.
#[derive(Clone, Copy, Default)]
struct Link {
    /// Reads and polls of what it wrote.
    messages: f64,
    /// Sleeps that it ended, and their length.
    sleeps: f64,
    slept_ns: f64,
}

impl Link {
    fn add(&mut self, other: &Self) {
        self.messages += other.messages;
        self.sleeps += other.sleeps;
        self.slept_ns += other.slept_ns;
    }

    fn count(&self) -> f64 {
        self.messages + self.sleeps
    }
}

/// What a thread that reads no requests had to do with the world outside the job.
#[derive(Clone, Copy, Default)]
pub struct Contact {
    /// Connections accepted, and writes to clients.
    with_clients: f64,
    /// Polls that found something, and those in which no thread of the job was the cause.
    polls: f64,
    from_outside: f64,
}

impl Contact {
    #[inline]
    pub fn add(&mut self, call: &Call, timing: &Timing, socket: Socket) {
        if matches!(socket, Socket::Accept | Socket::Reply) {
            self.with_clients += 1.0;
        } else if call.ready > 0 && is_poll(call.number) {
            self.polls += 1.0;
            self.from_outside += f64::from(u8::from(timing.after == 0));
        }
    }
}

/// Who waited for whom.
pub struct Links {
    /// The thread of each recent event.
    recent: Vec<u32>,
    /// By the thread that was waited for, and the one that waited.
    pairs: FxHashMap<(u32, u32), Link>,
}

impl Default for Links {
    fn default() -> Self {
        Self {
            recent: vec![SERVING; REMEMBERED_EVENTS],
            pairs: FxHashMap::default(),
        }
    }
}

impl Links {
    /// Notes whose the event at `index` is. One that is never noted is in no link that matters.
    #[inline]
    pub fn follow(&mut self, index: u64, number: u32, thread: &Thread) -> u32 {
        let serves = thread.activity.requests > 0.0;
        let who = if serves { SERVING } else { number };
        self.recent[index as usize % REMEMBERED_EVENTS] = who;
        who
    }

    /// `waiter` is what [`Self::follow`] gave for this call.
    #[inline]
    pub fn add(&mut self, index: u64, waiter: u32, call: &Call, timing: &Timing) {
        use Sysno::{futex, read, readv, recvfrom, recvmmsg, recvmsg};
        if timing.after == 0 || timing.after >= REMEMBERED_EVENTS as u64 {
            return;
        }
        let waker = self.recent[index.wrapping_sub(timing.after) as usize % REMEMBERED_EVENTS];
        let is_message =
            is_poll(call.number) || is_one_of(call, [read, readv, recvfrom, recvmsg, recvmmsg]);
        // A write names the read that made room for it, even if there was room to spare.
        let slept = timing.wait == Wait::Peer || is_one_of(call, [futex]);
        let pair = (waker, waiter);
        if waker == waiter || self.pairs.len() >= MOST_PAIRS && !self.pairs.contains_key(&pair) {
            return;
        }
        let link = self.pairs.entry(pair).or_default();
        if is_message {
            link.messages += 1.0;
        } else if slept {
            link.sleeps += 1.0;
            link.slept_ns += timing.blocked_ns as f64;
        }
    }

    /// Marks the threads that no reply waits for, directly or through other threads.
    pub fn mark(&self, threads: &mut [(u32, Thread)]) {
        let mut awaited = FxHashSet::from_iter([SERVING]);
        loop {
            // For each thread: how the awaited ones depended on it, and it on them.
            let mut sums = FxHashMap::<u32, [Link; 2]>::default();
            for ((waker, waiter), link) in &self.pairs {
                if awaited.contains(waiter) {
                    sums.entry(*waker).or_default()[0].add(link);
                }
                if awaited.contains(waker) {
                    sums.entry(*waiter).or_default()[1].add(link);
                }
            }
            let known = awaited.len();
            for (number, thread) in &mut *threads {
                let [gave, got] = sums.get(number).copied().unwrap_or_default();
                thread.unawaited = !awaited.contains(number) && !is_awaited(thread, &gave, &got);
                if !thread.unawaited {
                    awaited.insert(*number);
                }
            }
            if awaited.len() == known {
                return;
            }
        }
    }
}

fn is_awaited(thread: &Thread, gave: &Link, got: &Link) -> bool {
    let Thread {
        activity, contact, ..
    } = thread;
    if activity.requests > 0.0 || contact.with_clients > ANSWERED * got.count() {
        return true;
    }
    // A busy pool seldom sleeps, so its listener seldom has to wake it.
    let listens = contact.from_outside > ANSWERED * contact.polls && gave.count() > 0.0;
    let answers = gave.messages > ANSWERED * got.count();
    let is_slept_on = gave.sleeps > SLEPT_THROUGH * got.count()
        && gave.slept_ns >= SLEPT_THROUGH * activity.cpu_ns;
    listens || answers || is_slept_on
}
