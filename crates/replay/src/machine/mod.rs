//! Threads on cores: SMT, one run queue, time slices, wake-ups and context switches.
//!
//! The machine knows nothing of what its tasks do. [`Machine::next_task`] returns a task that is
//! on a core with nothing left to do, and the caller must answer with [`Machine::run`],
//! [`Machine::spin`], [`Machine::sleep`] or [`Machine::exit`]. Times are nanoseconds.

mod cores;
mod guest;
mod scheduler;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use crate::agenda::{Agenda, NEVER, Time};
use cores::{Cores, Cpu};
pub use guest::{Guest, GuestCosts};

/// Numbers are used again after [`Machine::exit`].
pub type TaskId = usize;

/// The scheduler's own place in the agenda. No task has this number.
const TICK: usize = 0;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub cores: usize,
    /// Hardware threads on each core.
    pub smt: usize,
    /// How many times longer a task takes beside a sibling that works, and beside one that polls.
    pub smt_slowdown: f64,
    pub smt_polling_slowdown: f64,
    pub slice_ns: u64,
    /// From waking a task until it can run. It takes no CPU time.
    pub wakeup_ns: u64,
    /// Paid by a task that had to queue for its core.
    pub switch_ns: u64,
}

/// Where CPU time went, at the speed of a task that has its core to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub work_ns: u64,
    pub spin_ns: u64,
    pub switch_ns: u64,
    pub switches: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Asleep,
    Waking,
    Queued,
    Running,
    Gone,
}

struct Task {
    state: State,
    /// Where it runs. `None` for a task with a core of its own, outside the shared ones.
    cpu: Option<Cpu>,
    dedicated: bool,
    spinning: bool,
    /// It spins with PAUSE, which leaves most of the core to its siblings.
    pausing: bool,
    /// What is left of its work or spin, as of `since`.
    left_ns: u64,
    /// A context switch, or the resuming of a vCPU, that it has to get through first.
    switch_ns: u64,
    since: Time,
    /// Elapsed time for each unit of work, in 1/`UNSTRETCHED`.
    stretch: u64,
    /// How much of its slice it had used at `slice_since`. Sleeping earns it back.
    slice_used_ns: u64,
    slice_since: Time,
}

const UNSTRETCHED: u64 = 1 << 10;

impl Task {
    #[inline]
    fn finish(&self) -> Time {
        let left = self.left_ns.saturating_add(self.switch_ns);
        let elapsed = match self.stretch {
            UNSTRETCHED => left,
            _ if left > NEVER / self.stretch => NEVER,
            stretch => (left * stretch).div_ceil(UNSTRETCHED),
        };
        self.since.saturating_add(elapsed)
    }
}

pub struct Machine {
    shape: Shape,
    /// What a task adds to its siblings' stretch as it works, and as it polls.
    drag: [u64; 2],
    agenda: Agenda,
    cores: Cores,
    tasks: Vec<Task>,
    unused: Vec<TaskId>,
    run_queue: VecDeque<TaskId>,
    usage: Usage,
    jitter: fastrand::Rng,
    /// If the cores are the vCPUs of a confidential VM. Set it before any task is spawned.
    pub guest: Option<Box<Guest>>,
}

impl Machine {
    pub fn new(shape: Shape) -> Self {
        let drag = |slowdown: f64| ((slowdown - 1.0) * UNSTRETCHED as f64).round() as u64;
        let mut machine = Self {
            shape,
            drag: [shape.smt_slowdown, shape.smt_polling_slowdown].map(drag),
            agenda: Agenda::default(),
            cores: Cores::new(shape.cores, shape.smt),
            tasks: Vec::new(),
            unused: Vec::new(),
            run_queue: VecDeque::new(),
            usage: Usage::default(),
            jitter: fastrand::Rng::with_seed(0),
            guest: None,
        };
        machine.add(State::Gone, false);
        machine
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.agenda.now()
    }

    /// A new task, ready to run now.
    pub fn spawn(&mut self) -> TaskId {
        let (id, now) = (self.add(State::Waking, false), self.now());
        if let Some(guest) = &mut self.guest {
            guest.wake(id, true, now);
        }
        id
    }

    /// A new task with a core of its own, which is not one of the shape's.
    pub fn spawn_dedicated(&mut self) -> TaskId {
        self.add(State::Waking, true)
    }

    /// Gives the task work. Returns true if it is done already, because nothing else happens
    /// meanwhile: the clock has moved on, and the task needs another answer.
    #[inline(always)]
    pub fn run(&mut self, id: TaskId, ns: u64) -> bool {
        let finish = self.assign(id, false, false, ns);
        if self.agenda.skip_to(finish) {
            self.tasks[id].left_ns = 0;
            self.usage.work_ns += ns;
            return true;
        }
        self.agenda.schedule(id, finish);
        false
    }

    /// Gives the task work, whose end [`Machine::next_task`] always reports.
    #[inline]
    pub fn start(&mut self, id: TaskId, ns: u64) {
        let finish = self.assign(id, false, false, ns);
        self.agenda.schedule(id, finish);
    }

    /// Has the task poll until it is interrupted, or has done so for `ns` of CPU time.
    #[inline]
    pub fn spin(&mut self, id: TaskId, ns: u64) {
        let finish = self.assign(id, true, true, ns);
        self.agenda.schedule(id, finish);
    }

    /// The same, but as much in its siblings' way as if it worked.
    #[inline]
    pub fn spin_without_pause(&mut self, id: TaskId, ns: u64) {
        let finish = self.assign(id, true, false, ns);
        self.agenda.schedule(id, finish);
    }

    /// Ends a task's spin. One that is off its core finds out only when it gets back on.
    #[inline]
    pub fn interrupt(&mut self, id: TaskId) {
        self.redirect(id, 0);
    }

    /// Ends a task's spin and gives it work, in one step.
    #[inline(always)]
    pub fn redirect(&mut self, id: TaskId, ns: u64) {
        if !self.tasks[id].spinning {
            return;
        }
        self.settle(id);
        let finish = self.assign(id, false, false, ns);
        if self.is_running(id) {
            self.agenda.schedule(id, finish);
        }
    }

    /// What is left of a running task's work or spin, if nothing slows it.
    pub fn left_ns(&self, id: TaskId) -> u64 {
        self.tasks[id].finish().saturating_sub(self.now())
    }

    /// Adds to a running task's work or spin.
    pub fn prolong(&mut self, id: TaskId, ns: u64) {
        let task = &mut self.tasks[id];
        task.left_ns = task.left_ns.saturating_add(ns);
        self.agenda.schedule(id, task.finish());
    }

    /// Whether every task that is ready has a whole core.
    pub fn is_uncrowded(&self) -> bool {
        self.run_queue.is_empty() && !self.cores.any_shared()
    }

    /// Takes the task off its core for `ns`, which may be [`NEVER`], or until it is woken.
    #[inline]
    pub fn sleep(&mut self, id: TaskId, ns: u64) {
        (self.tasks[id].spinning, self.tasks[id].pausing) = (false, false);
        self.rest(id);
        self.leave_core(id, State::Asleep);
        self.agenda.schedule(id, self.now().saturating_add(ns));
    }

    /// Does nothing to a task that is not asleep. One with a core of its own wakes at once.
    #[inline]
    pub fn wake(&mut self, id: TaskId) {
        let task = &mut self.tasks[id];
        if task.state == State::Asleep {
            task.state = State::Waking;
            let delay = self.shape.wakeup_ns * u64::from(!task.dedicated);
            self.agenda.schedule(id, self.now() + delay);
        }
    }

    /// Tells a guest that it is one of its own tasks that is about to wake this one.
    #[inline]
    pub fn wake_from_inside(&mut self, id: TaskId) {
        let (task, now) = (&self.tasks[id], self.now());
        if let Some(guest) = &mut self.guest
            && task.state == State::Asleep
            && !task.dedicated
        {
            guest.wake(id, true, now);
        }
    }

    /// What a guest's running task adds to its next `work_ns` by sending packets during them.
    #[inline]
    pub fn send(&mut self, id: TaskId, sends: [u32; 2], work_ns: u64) -> u64 {
        let now = self.now();
        match (&mut self.guest, self.tasks[id].cpu) {
            (Some(guest), Some(cpu)) => guest.send(cpu, sends, work_ns, now),
            _ => 0,
        }
    }

    #[inline]
    fn rest(&mut self, id: TaskId) {
        if let Some(guest) = &mut self.guest {
            guest.rest(id, self.tasks[id].cpu, self.agenda.now());
        }
    }

    /// Ends a task, whatever it is doing.
    pub fn exit(&mut self, id: TaskId) {
        self.rest(id);
        match self.tasks[id].state {
            State::Gone => return,
            State::Running => {
                self.settle(id);
                self.leave_core(id, State::Gone);
            }
            State::Queued => self.run_queue.retain(|&queued| queued != id),
            State::Asleep | State::Waking => {}
        }
        self.tasks[id].state = State::Gone;
        self.agenda.cancel(id);
        self.unused.push(id);
    }

    #[inline]
    pub fn is_running(&self, id: TaskId) -> bool {
        self.tasks[id].state == State::Running
    }

    /// The next task to need an answer, or `None` if nothing will ever happen again.
    #[inline]
    pub fn next_task(&mut self) -> Option<TaskId> {
        loop {
            match self.agenda.pop()? {
                TICK => self.tick(),
                id if self.tasks[id].state == State::Running => {
                    let task = &mut self.tasks[id];
                    let (switch_ns, left_ns) = (task.switch_ns, task.left_ns);
                    self.book(id, switch_ns, left_ns);
                    return Some(id);
                }
                id if self.arrive(id) => return Some(id),
                _ => {}
            }
        }
    }

    /// CPU time used up to now.
    pub fn usage(&mut self) -> Usage {
        (0..self.tasks.len()).for_each(|id| self.settle(id));
        self.usage
    }

    fn add(&mut self, state: State, dedicated: bool) -> TaskId {
        let task = Task {
            state,
            cpu: None,
            dedicated,
            spinning: false,
            pausing: false,
            left_ns: 0,
            switch_ns: 0,
            since: self.now(),
            stretch: UNSTRETCHED,
            slice_used_ns: 0,
            slice_since: self.now(),
        };
        let id = self.unused.pop().unwrap_or(self.tasks.len());
        match self.tasks.get_mut(id) {
            Some(slot) => *slot = task,
            None => self.tasks.push(task),
        }
        if state == State::Waking {
            self.agenda.schedule(id, self.now());
        }
        id
    }

    /// Returns when the task would finish if it stayed on its core.
    #[inline(always)]
    fn assign(&mut self, id: TaskId, spinning: bool, pausing: bool, ns: u64) -> Time {
        let task = &mut self.tasks[id];
        let changed = std::mem::replace(&mut task.pausing, pausing) != pausing;
        (task.spinning, task.left_ns, task.since) = (spinning, ns, self.agenda.now());
        if changed
            && let Some(cpu) = task.cpu
            && self.cores.busy_siblings(cpu) > 1
        {
            self.retime_siblings(cpu);
        }
        self.tasks[id].finish()
    }

    /// Books what a running task has done since it was last looked at.
    #[inline]
    fn settle(&mut self, id: TaskId) {
        let task = &self.tasks[id];
        if task.state != State::Running {
            return;
        }
        let done = match (self.now() - task.since, task.stretch) {
            (elapsed, UNSTRETCHED) => elapsed,
            (elapsed, stretch) => elapsed.saturating_mul(UNSTRETCHED) / stretch,
        };
        let switching = done.min(task.switch_ns);
        self.book(id, switching, (done - switching).min(task.left_ns));
    }

    #[inline]
    fn book(&mut self, id: TaskId, switch_ns: u64, ns: u64) {
        let task = &mut self.tasks[id];
        task.since = self.agenda.now();
        task.switch_ns -= switch_ns;
        task.left_ns -= ns;
        self.usage.switch_ns += switch_ns;
        match task.spinning {
            true => self.usage.spin_ns += ns,
            false => self.usage.work_ns += ns,
        }
    }
}
