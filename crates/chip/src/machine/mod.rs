//! Threads on cores and engines, in the order of time.
//!
//! Each core or engine is an actor of the agenda. It may run a quantum ahead of the others, but
//! touches a flag or a lock only when no other is behind it. A spinning thread hits in its own
//! cache until the line is written, so it is put aside until then and reads the line once more.

mod layout;
mod responder;
mod worker;

use std::collections::VecDeque;

use enclavelab_costs::Settings;
use enclavelab_replay::Progress;
use enclavelab_replay::agenda::{Agenda, NEVER};
use enclavelab_tiles::Memory;
use rustc_hash::FxHashMap;

use crate::core::{Core, Limits};
use crate::program::Address;
use crate::split::{Cause, Split};
use crate::trace::{Slice, Trace};
use crate::{Error, Time};
pub(crate) use layout::Layout;
use responder::{Responder, Timer};
use worker::{Lock, Worker};

/// About 19 minutes. Sums of times over all workers stay far from overflow.
const HORIZON: Time = 1 << 50;
/// The most tasks or stretches of one between two reports of progress.
const REPORT_EVERY: u32 = 4096;
/// The longest stretch of accesses of a core that has no other to wait for.
const LONE_STRETCH: Time = 20_000_000;

/// A core or an engine, with its threads.
struct Processor {
    core: Core,
    worker: Option<usize>,
    responder: Option<Responder>,
    /// Whether the responder has the core.
    responding: bool,
    /// When the responder takes the core from the worker, if they share it.
    alarm: Time,
}

/// What a processor does after a task, or a stretch of one.
enum Next {
    Continue,
    /// It stops until this time, or until it is woken.
    Sleep(Time),
}

/// The sums of one run.
#[derive(Default)]
pub(crate) struct Totals {
    pub split: Split,
    pub lock_wait: Time,
    /// When each worker finished, from the start.
    pub finishes: Vec<Time>,
    pub requests: u64,
    pub calls: u64,
    pub crossings: u64,
    pub context_switches: u64,
    pub instructions: u64,
}

pub(crate) struct Machine<'a> {
    memory: &'a mut Memory,
    costs: &'a Settings,
    agenda: Agenda,
    processors: Vec<Processor>,
    workers: Vec<Worker>,
    locks: FxHashMap<Address, Lock>,
    timer: Timer,
    start: Time,
    quantum: Time,
    /// Workers that have neither finished nor wait for a lock.
    live: usize,
    /// A worker stops after this many requests.
    pub quota: u64,
    pub trace: Option<Trace>,
    pub totals: Totals,
}

impl Machine<'_> {
    /// Runs until no worker can go on. True if that is because all have finished.
    pub fn run(&mut self, progress: Progress) -> Result<bool, Error> {
        let share = |worker: &Worker| worker.program.requests().min(self.quota);
        let expected = self.workers.iter().map(share).sum::<u64>().max(1);
        let mut countdown = 0;
        while self.live > 0
            && let Some(actor) = self.agenda.pop()
        {
            self.resume(actor);
            let wake = loop {
                if countdown == 0 {
                    countdown = REPORT_EVERY;
                    if !progress((self.totals.requests as f64 / expected as f64).min(1.0)) {
                        return Err(Error::Cancelled);
                    }
                }
                countdown -= 1;
                let next = match self.processors[actor].responding {
                    true => self.respond(actor),
                    false => self.work(actor),
                };
                let now = self.processors[actor].core.now;
                if now > HORIZON {
                    let problem = "runs for more than 1,000 simulated seconds. Use fewer requests";
                    return Err(Error::setting("workload", problem));
                }
                match next {
                    Next::Sleep(until) => break until,
                    Next::Continue if now > self.reach() => break now,
                    Next::Continue => {}
                }
            };
            self.agenda.schedule(actor, wake);
        }
        let dispatched = |processor: &Processor| processor.core.dispatched;
        self.totals.instructions = self.processors.iter().map(dispatched).sum();
        Ok(self.workers.iter().all(|worker| worker.finished))
    }

    /// Brings a processor that has been waiting up to the present.
    #[inline]
    fn resume(&mut self, actor: usize) {
        let processor = &mut self.processors[actor];
        if processor.core.now < self.agenda.now() {
            processor.core.now = self.agenda.now();
            if let Some(worker) = processor.worker {
                self.charge(actor, worker, self.workers[worker].waiting);
            }
        }
    }

    /// How far the running processor may go before it gives way.
    #[inline]
    fn reach(&self) -> Time {
        self.agenda.next_time().saturating_add(self.quantum)
    }

    #[inline]
    fn limits(&self, actor: usize, interrupt: Time) -> Limits {
        let alone = self.processors[actor].core.now + LONE_STRETCH;
        Limits {
            accesses: self.reach().min(alone).min(interrupt),
            interrupt,
        }
    }

    /// The sleep that lets every other processor catch up, if any is behind.
    #[inline]
    fn give_way(&self, actor: usize) -> Option<Next> {
        let now = self.processors[actor].core.now;
        (now > self.agenda.next_time()).then_some(Next::Sleep(now))
    }

    /// Ends the wait of a worker that spins.
    fn wake(&mut self, worker: usize, time: Time) {
        self.workers[worker].spinning = false;
        let actor = self.workers[worker].processor;
        let processor = &self.processors[actor];
        if !processor.responding {
            let time = time.min(processor.alarm).max(processor.core.now);
            self.agenda.schedule(actor, time);
        }
    }

    /// Puts the worker's time up to the processor's present down to `cause`.
    #[inline]
    fn charge(&mut self, actor: usize, worker: usize, cause: Cause) {
        let end = self.processors[actor].core.now;
        let thread = &mut self.workers[worker];
        let start = thread.accounted;
        if end <= start {
            return;
        }
        thread.accounted = end;
        self.totals.split.add(cause, end - start);
        if cause == Cause::LockWait {
            self.totals.lock_wait += end - start;
        }
        if let Some(trace) = &mut self.trace {
            let slice = Slice {
                cause,
                call: thread.call,
                worker,
                start: start - self.start,
                end: end - self.start,
            };
            trace.add(actor, slice);
            if thread.processor != actor {
                let cause = Cause::Poll;
                trace.add(thread.processor, Slice { cause, ..slice });
            }
        }
    }
}

/// A thread's tasks, and how far it is into the first.
#[derive(Default)]
struct Queue {
    tasks: VecDeque<crate::protocol::Task>,
    done: u64,
}

impl Queue {
    #[inline]
    fn advance(&mut self) {
        self.tasks.pop_front();
        self.done = 0;
    }
}

const IDLE: Next = Next::Sleep(NEVER);
