//! A worker: its own steps, its side of a call, and its locks.

use enclavelab_tiles::Kind;

use super::{IDLE, Machine, Next, Queue};
use crate::program::{Address, Program, Step};
use crate::protocol::{Protocol, Task};
use crate::split::Cause;
use crate::{Time, picoseconds};

pub(super) struct Worker {
    pub program: Box<dyn Program>,
    pub protocol: Protocol,
    pub processor: usize,
    responder: Option<usize>,
    /// What is left of the last refill, last step first.
    steps: Vec<Step>,
    queue: Queue,
    /// The responder's side of the call that is under way.
    pub service: Queue,
    pub call: &'static str,
    /// Its time has been put down to causes up to here.
    pub accounted: Time,
    /// Whether it spins on a line that nobody has written yet.
    pub spinning: bool,
    /// What it last began to wait for.
    pub waiting: Cause,
    pub finished: bool,
    served: u64,
    /// When it last came back into the enclave.
    entered: Time,
}

/// A test-and-test-and-set lock.
#[derive(Default)]
pub(super) struct Lock {
    holder: Option<usize>,
    /// When the write that released it is complete.
    released: Time,
    spinners: Vec<usize>,
}

impl Worker {
    pub fn new(
        program: Box<dyn Program>,
        protocol: Protocol,
        processor: usize,
        responder: Option<usize>,
        start: Time,
    ) -> Self {
        Worker {
            program,
            protocol,
            processor,
            responder,
            steps: Vec::new(),
            queue: Queue::default(),
            service: Queue::default(),
            call: "",
            accounted: start,
            spinning: false,
            waiting: Cause::Poll,
            finished: false,
            served: 0,
            entered: start,
        }
    }

    #[inline]
    fn task(&mut self, quota: u64) -> Option<Task> {
        if self.queue.tasks.is_empty() && self.served < quota {
            if self.steps.is_empty() {
                self.program.refill(&mut self.steps);
                self.steps.reverse();
            }
            let (tasks, service) = (&mut self.queue.tasks, &mut self.service.tasks);
            self.protocol.plan(self.steps.pop()?, tasks, service);
        }
        self.queue.tasks.front().copied()
    }
}

impl Machine<'_> {
    /// One task of the processor's worker, or a stretch of one.
    #[inline]
    pub(super) fn work(&mut self, actor: usize) -> Next {
        let Some(worker) = self.processors[actor].worker else {
            return IDLE;
        };
        let Some(task) = self.workers[worker].task(self.quota) else {
            return self.finish(actor, worker);
        };
        let alarm = self.processors[actor].alarm;
        if self.processors[actor].core.now >= alarm && !matches!(task, Task::Served) {
            return self.switch(actor, worker);
        }
        if self.workers[worker].spinning {
            return Next::Sleep(alarm);
        }
        if matches!(task, Task::Lock(_) | Task::Unlock(_) | Task::Post)
            && let Some(sleep) = self.give_way(actor)
        {
            return sleep;
        }
        let limits = self.limits(actor, alarm);
        let (core, thread) = (&mut self.processors[actor].core, &mut self.workers[worker]);
        let (cause, complete) = match task {
            Task::Execute(op, cause) => {
                let done = &mut thread.queue.done;
                (cause, core.execute(self.memory, op, done, limits))
            }
            Task::Drain(cause) => {
                core.drain();
                (cause, true)
            }
            Task::Transition => {
                let work_ns = (core.now - thread.entered) as f64 / 1e3;
                core.now += picoseconds(self.costs.transitions_ns(1, work_ns));
                thread.entered = core.now;
                self.totals.crossings += 1;
                (Cause::Transitions, true)
            }
            Task::Post => {
                core.synchronize(self.memory, Kind::Write, thread.protocol.flag);
                (thread.spinning, thread.waiting) = (true, Cause::Poll);
                self.totals.crossings += 1;
                if let (Some(responder), now) = (thread.responder, core.now) {
                    self.post(responder, worker, now);
                }
                (Cause::Pack, true)
            }
            Task::Await => {
                core.synchronize(self.memory, Kind::Read, thread.protocol.flag);
                (Cause::Poll, true)
            }
            Task::Lock(at) => self.lock(actor, worker, at),
            Task::Unlock(at) => {
                self.unlock(actor, worker, at);
                (Cause::Work, true)
            }
            Task::Name(name) => {
                thread.call = name;
                self.totals.calls += 1;
                (Cause::Work, true)
            }
            Task::Served => {
                thread.served += 1;
                self.totals.requests += 1;
                (Cause::Work, true)
            }
            Task::Answer => unreachable!("only responders answer"),
        };
        self.charge(actor, worker, cause);
        if complete {
            self.workers[worker].queue.advance();
        }
        Next::Continue
    }

    fn finish(&mut self, actor: usize, worker: usize) -> Next {
        self.processors[actor].core.drain();
        self.charge(actor, worker, Cause::Work);
        self.totals.finishes[worker] = self.processors[actor].core.now - self.start;
        self.workers[worker].finished = true;
        self.live -= 1;
        IDLE
    }

    /// One try at a lock: its cause, and whether it was taken.
    fn lock(&mut self, actor: usize, worker: usize, at: Address) -> (Cause, bool) {
        let (core, lock) = (&mut self.processors[actor].core, self.locks.entry(at));
        let lock = lock.or_default();
        if lock.holder.is_none() && core.now < lock.released {
            core.now = lock.released;
            return (Cause::LockWait, false);
        }
        core.synchronize(self.memory, Kind::Read, at);
        if lock.holder.is_some() {
            lock.spinners.push(worker);
            let thread = &mut self.workers[worker];
            (thread.spinning, thread.waiting) = (true, Cause::LockWait);
            self.live -= 1;
            return (Cause::LockWait, false);
        }
        core.synchronize(self.memory, Kind::Write, at);
        lock.holder = Some(worker);
        (Cause::Work, true)
    }

    /// The write takes the line from every spinner, and each reads it again.
    fn unlock(&mut self, actor: usize, worker: usize, at: Address) {
        let core = &mut self.processors[actor].core;
        core.synchronize(self.memory, Kind::Write, at);
        let released = core.now;
        let lock = self.locks.entry(at).or_default();
        if lock.holder != Some(worker) {
            return;
        }
        (lock.holder, lock.released) = (None, released);
        let spinners = std::mem::take(&mut lock.spinners);
        self.live += spinners.len();
        // The longest spinner is a picosecond ahead, or low-numbered cores would always win.
        for (place, spinner) in (0..).zip(spinners) {
            self.wake(spinner, released + place);
        }
    }
}
