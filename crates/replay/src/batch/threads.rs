//! Gives each thread its events as steps.
//!
//! Events that involve no other thread are merged into one step, so most never reach the engine.
//! Nothing can deadlock: the oldest unfinished event depends only on finished ones, and a step ends
//! at any event that is known to be waited for.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io::{Read, Seek};
use std::sync::Arc;

use enclavelab_profile::Reader;

use super::Folded;
use super::reaping::{Poller, Slack};
use super::team::Tally;
use crate::agenda::Time;
use crate::by_thread::ByThread;
use crate::engine::{Awaited, Lock, Orders, Place, Script, Step, Wait, WorkerId};
use crate::pricing::Ledger;
use crate::{Error, Model};

/// A merged step grows no longer than this, so that threads still meet at locks in small turns.
const LONGEST_MERGE_NS: f64 = 100_000.0;
/// A thread that has worked for less than this share of the run does nothing but wait.
const IDLE_SHARE: f64 = 0.01;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Flags: u16 {
        /// Another thread's event waits for this one.
        const AWAITED = 1;
        const HOLDS = 1 << 1;
        const PAGING = 1 << 2;
        const END = 1 << 3;
        /// It is only work for its own thread.
        const PLAIN = 1 << 4;
        /// It stands for a run of brief calls.
        const RUN = 1 << 5;
        /// What its sleep waits for, if that is not the outside world.
        const TIMER = 1 << 6;
        const DISK = 1 << 7;
        /// The wait for a child that ends a series of polls. Only in a guest, and in its plain VM.
        const REAPS = 1 << 8;
    }
}

/// A priced event. `f32` halves the memory, and its rounding has no bias.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// The worker's own time before the call, and in it.
    pub work_ns: f32,
    pub call_ns: f32,
    pub locked_ns: f32,
    /// Only with `PAGING`.
    pub engine_ns: f32,
    pub host_ns: f32,
    pub sleep_ns: f32,
    pub calls: u32,
    pub sends: u16,
    pub load_sends: u16,
    pub device_waits: u32,
    /// Distances to the event that this one waits for, and to its thread's next. 0 for none.
    pub needs: u32,
    pub next: u32,
    /// `NOBODY` for an event of no thread.
    pub worker: u32,
    pub flags: Flags,
}

impl Entry {
    #[inline]
    fn add_sends(&self, step: &mut Step) {
        step.sends = step.sends.saturating_add(self.sends.into());
        step.load_sends = step.load_sends.saturating_add(self.load_sends.into());
    }

    fn awaited(&self) -> Awaited {
        if self.device_waits > 0 || self.flags.contains(Flags::DISK) {
            Awaited::Device(self.device_waits)
        } else if self.flags.contains(Flags::TIMER) {
            Awaited::Timer
        } else {
            Awaited::Outside
        }
    }
}

pub const NOBODY: u32 = u32::MAX;

#[derive(Default)]
pub struct Thread {
    pub enclave: u32,
    pub started: bool,
    /// The index of its next event, if that has been read, and of its latest.
    pub head: Option<u64>,
    pub tail: u64,
    /// Its events before this index are finished, and before that one will be after this step.
    pub done_below: u64,
    pub issued_below: u64,
    pub waiters: BinaryHeap<Reverse<(u64, WorkerId)>>,
    /// Since when its next event has been beyond the lookahead.
    pub starved_since: Option<Time>,
    /// It is the first of its process, or ended by its own call.
    pub decides_finish: bool,
    /// CPU time less time asleep on timers, as recorded.
    pub busy_ns: f64,
    /// The time of its events so far, as priced.
    pub priced_ns: f64,
    pub poller: Poller,
    pub has_ended: bool,
}

pub struct Trace<R> {
    pub reader: Reader<R>,
    /// If there is one, its items take the place of the reader's events.
    pub folded: Option<Arc<Folded>>,
    /// How many entries there will have been.
    pub total: u64,
    pub ledger: Ledger,
    /// Events from the oldest unfinished one, whose index is `base`.
    pub entries: VecDeque<Entry>,
    pub base: u64,
    pub capacity: usize,
    pub threads: Vec<Thread>,
    pub unused: Vec<WorkerId>,
    /// By thread number, until the thread's end has been read.
    pub workers: ByThread<WorkerId>,
    pub processes_seen: u32,
    pub loading: bool,
    pub starved: usize,
    pub finish_ns: Time,
    pub tally: Tally,
    slack: Slack,
}

impl<R: Read + Seek> Trace<R> {
    pub fn new(
        reader: Reader<R>,
        folded: Option<Arc<Folded>>,
        model: &Model,
        capacity: usize,
    ) -> Self {
        Self {
            ledger: Ledger::new(model, reader.summary()),
            total: (folded.as_ref()).map_or(reader.summary().events, |all| all.items.len() as u64),
            reader,
            folded,
            entries: VecDeque::new(),
            base: 0,
            capacity,
            threads: Vec::new(),
            unused: Vec::new(),
            workers: ByThread::default(),
            processes_seen: 0,
            loading: true,
            starved: 0,
            finish_ns: 0,
            tally: Tally::default(),
            slack: Slack::default(),
        }
    }

    #[inline]
    pub fn entry(&mut self, index: u64) -> &mut Entry {
        &mut self.entries[(index - self.base) as usize]
    }

    /// The worker whose event this is, unless the event is finished.
    #[inline]
    pub fn unfinished(&self, index: u64) -> Option<WorkerId> {
        let worker = self.entries[index.checked_sub(self.base)? as usize].worker;
        (worker != NOBODY && self.threads[worker as usize].done_below <= index)
            .then_some(worker as usize)
    }

    /// Starts or releases a worker.
    pub fn let_go(&mut self, worker: WorkerId, orders: &mut Orders) {
        let thread = &mut self.threads[worker];
        match std::mem::replace(&mut thread.started, true) {
            true => orders.release.push(worker),
            false => orders.start.push((worker, Place::Enclave(thread.enclave))),
        }
    }

    #[inline]
    fn finish_step(&mut self, worker: WorkerId, orders: &mut Orders) {
        let done_below = self.threads[worker].issued_below;
        self.threads[worker].done_below = done_below;
        while let Some(&Reverse((index, waiter))) = self.threads[worker].waiters.peek()
            && index < done_below
        {
            self.threads[worker].waiters.pop();
            self.let_go(waiter, orders);
        }
    }

    fn end(&mut self, worker: WorkerId, orders: &mut Orders) -> Result<Option<Step>, Error> {
        let thread = &mut self.threads[worker];
        thread.issued_below = thread.tail + 1;
        // A thread that dozes on a timer until its process ends does not keep the process alive.
        if thread.decides_finish || thread.busy_ns >= 0.0 {
            self.finish_ns = orders.now - self.slack.total_ns;
            self.slack.since = orders.now;
        }
        thread.has_ended = true;
        self.finish_step(worker, orders);
        self.unused.push(worker);
        self.read_on(self.threads[worker].tail, orders)?;
        Ok(None)
    }

    /// The thread's events from `first`, up to one that involves a responder or another thread.
    #[inline]
    fn merge(&mut self, worker: WorkerId, first: u64, overdue_ns: u64) -> Step {
        let (mut work_ns, mut locked_ns) = (0.0, 0.0);
        let mut step = Step::default();
        let mut index = first;
        let (head, issued_below) = loop {
            let entry = self.entry(index);
            let merged_ns = work_ns + f64::from(entry.work_ns + entry.call_ns);
            if entry.flags.contains(Flags::PLAIN) && entry.next != 0 && merged_ns < LONGEST_MERGE_NS
            {
                work_ns = merged_ns;
                entry.add_sends(&mut step);
                locked_ns += f64::from(entry.locked_ns);
                index += u64::from(entry.next);
                continue;
            }
            let entry = *entry;
            if index != first
                && entry
                    .flags
                    .intersects(Flags::END | Flags::PAGING | Flags::REAPS)
            {
                break (Some(index), index);
            }
            work_ns += f64::from(entry.work_ns);
            locked_ns += f64::from(entry.locked_ns);
            entry.add_sends(&mut step);
            let mut call_ns = entry.call_ns;
            if entry.sleep_ns > 0.0 || entry.needs != 0 {
                step.wait = self.wait_in(worker, index, overdue_ns);
            }
            if step.wait != Wait::None {
                // Half of a call is the way in, and half the way out. The rest stays for later.
                call_ns /= 2.0;
                step.awaited = entry.awaited();
                *self.entry(index) = Entry {
                    call_ns,
                    needs: entry.needs,
                    next: entry.next,
                    worker: entry.worker,
                    flags: entry.flags,
                    ..Entry::default()
                };
            }
            if entry.calls > 0 {
                step.calls = entry.calls;
                step.between_ns = nanoseconds(call_ns.into());
                step.host_ns = nanoseconds(entry.host_ns.into());
                step.run = entry.flags.contains(Flags::RUN);
                step.holds = entry.flags.contains(Flags::HOLDS);
            } else {
                work_ns += f64::from(call_ns);
            }
            if step.wait != Wait::None {
                break (Some(index), index);
            }
            if entry.flags.contains(Flags::PAGING) {
                step.lock = Lock::Paging;
                step.engine_ns = nanoseconds(entry.engine_ns.into());
            }
            let next = (entry.next != 0).then(|| index + u64::from(entry.next));
            let alone = entry.calls == 0 && !entry.flags.intersects(Flags::AWAITED | Flags::PAGING);
            match next {
                Some(next) if alone && work_ns < LONGEST_MERGE_NS => index = next,
                _ => break (next, index + 1),
            }
        };
        let thread = &mut self.threads[worker];
        (thread.head, thread.issued_below) = (head, issued_below);
        (step.work_ns, step.locked_ns) = (nanoseconds(work_ns), nanoseconds(locked_ns));
        step
    }

    /// A sleep that was read late counts from when the thread got to it, `overdue_ns` ago.
    fn wait_in(&mut self, worker: WorkerId, index: u64, overdue_ns: u64) -> Wait {
        let entry = *self.entry(index);
        let sleep_ns = nanoseconds(entry.sleep_ns.into());
        if sleep_ns > overdue_ns {
            return Wait::For(sleep_ns - overdue_ns);
        }
        let awaited = index - u64::from(entry.needs);
        match self.unfinished(awaited).filter(|_| entry.needs != 0) {
            Some(other) => {
                self.threads[other].waiters.push(Reverse((awaited, worker)));
                Wait::Release
            }
            None => Wait::None,
        }
    }
}

impl<R: Read + Seek> Script for Trace<R> {
    #[inline]
    fn next(&mut self, worker: WorkerId, orders: &mut Orders) -> Result<Option<Step>, Error> {
        self.finish_step(worker, orders);
        let thread = &mut self.threads[worker];
        let (position, since) = (thread.done_below, thread.starved_since.take());
        self.read_on(position, orders)?;
        let Some(head) = self.seek_head(worker, orders)? else {
            if self.is_read() {
                return self.end(worker, orders);
            }
            self.threads[worker].starved_since = since.or(Some(orders.now));
            self.starved += 1;
            return Ok(Some(Step {
                wait: Wait::Release,
                ..Step::default()
            }));
        };
        if self.entry(head).flags.contains(Flags::END) {
            return self.end(worker, orders);
        }
        if self.entry(head).flags.contains(Flags::REAPS) {
            let process = self.threads[worker].enclave;
            let dozes = |thread: &Thread| {
                let idles =
                    thread.busy_ns < 0.0 || thread.priced_ns < IDLE_SHARE * orders.now as f64;
                thread.has_ended || !thread.started || thread.enclave == process && idles
            };
            if self.threads.iter().all(dozes) {
                let interval_ns = self.threads[worker].poller.interval_ns;
                self.slack.reap(orders.now, interval_ns);
            }
        }
        let overdue_ns = since.map_or(0, |since| orders.now - since);
        Ok(Some(self.merge(worker, head, overdue_ns)))
    }

    fn progress(&self) -> f64 {
        self.base as f64 / self.total.max(1) as f64
    }
}

/// Rounded, and no more than a year, so that a damaged profile cannot overflow the clock.
#[inline(always)]
fn nanoseconds(ns: f64) -> u64 {
    (ns.min(3e16) + 0.5) as i64 as u64
}
