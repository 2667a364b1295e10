//! Who gets a core. Like Linux's fair scheduler in outline: tasks take turns in time slices, one
//! that has slept goes ahead of one that has been running, and idle cores are used before siblings.
//!
//! Linux has a run queue for each core, and this has one for the machine. With many more polling
//! threads than cores, it shows that throughput falls, but not by how much. Shared caches and clock
//! scaling are not modelled.

use super::{Cpu, Machine, State, TICK, TaskId, UNSTRETCHED};

/// A waking task takes the core of one that has used this much more of a slice, as a divisor.
/// Linux's 0.75 ms of minimum granularity is a quarter of a 3 ms slice.
const PREEMPTION_MARGIN: u64 = 4;

impl Machine {
    /// A task has become ready. Returns true if it is on a core with nothing to do.
    #[inline]
    pub(super) fn arrive(&mut self, id: TaskId) -> bool {
        let now = self.now();
        let task = &mut self.tasks[id];
        task.slice_used_ns = task.slice_used_ns.saturating_sub(now - task.slice_since);
        if task.dedicated {
            (task.state, task.since) = (State::Running, now);
            return true;
        }
        if let Some(guest) = &mut self.guest {
            guest.wake(id, false, now);
        }
        if let Some(cpu) = self.cores.free() {
            self.place(id, cpu);
            let resume_ns = self.resume_ns(id);
            if resume_ns > 0 {
                self.tasks[id].switch_ns = resume_ns;
                self.agenda.schedule(id, self.tasks[id].finish());
            }
            return resume_ns == 0;
        }
        let entitled = self.tasks[id].slice_used_ns + self.shape.slice_ns / PREEMPTION_MARGIN;
        match self.greediest() {
            Some((used, cpu, victim)) if used > entitled => {
                self.preempt(victim);
                self.switch_to(id, cpu);
            }
            _ => self.enqueue(id),
        }
        false
    }

    #[inline]
    pub(super) fn leave_core(&mut self, id: TaskId, state: State) {
        let Some(cpu) = self.unplace(id, state) else {
            return;
        };
        if let Some(next) = self.run_queue.pop_front() {
            return self.switch_to(next, cpu);
        }
        self.cores.assign(cpu, None);
        if self.cores.busy_siblings(cpu) > 0 {
            self.retime_siblings(cpu);
        }
        if self.cores.lopsided() {
            self.arm_tick(self.shape.slice_ns);
        }
    }

    /// Ends a slice that has run out, or spreads tasks over idle cores.
    pub(super) fn tick(&mut self) {
        while self.cores.lopsided() {
            self.spread();
        }
        if self.run_queue.is_empty() {
            return;
        }
        if let Some((used, cpu, victim)) = self.greediest()
            && used >= self.shape.slice_ns
            && let Some(next) = self.run_queue.pop_front()
        {
            self.preempt(victim);
            self.switch_to(next, cpu);
        }
        self.arm_slice();
    }

    /// The running task that has used most of its slice.
    fn greediest(&self) -> Option<(u64, Cpu, TaskId)> {
        let used = |task: &super::Task| task.slice_used_ns + (self.now() - task.slice_since);
        let running = self.cores.running();
        running
            .map(|(cpu, id)| (used(&self.tasks[id]), cpu, id))
            .max()
    }

    fn preempt(&mut self, id: TaskId) {
        self.settle(id);
        self.agenda.cancel(id);
        self.unplace(id, State::Queued);
        // Equal slices would keep the same tasks side by side for ever, as real ones never stay.
        self.tasks[id].slice_used_ns = self.jitter.u64(0..=self.shape.slice_ns / 8);
        self.run_queue.push_back(id);
        self.arm_tick(0);
    }

    fn enqueue(&mut self, id: TaskId) {
        self.tasks[id].state = State::Queued;
        self.run_queue.push_back(id);
        self.arm_slice();
    }

    fn switch_to(&mut self, id: TaskId, cpu: Cpu) {
        self.place(id, cpu);
        self.usage.switches += 1;
        self.tasks[id].switch_ns = self.shape.switch_ns + self.resume_ns(id);
        self.agenda.schedule(id, self.tasks[id].finish());
    }

    #[inline]
    fn resume_ns(&mut self, id: TaskId) -> u64 {
        (self.guest.as_mut()).map_or(0, |guest| guest.take_resume_ns(id))
    }

    /// Moves one task from a shared core to an idle one.
    fn spread(&mut self) {
        let crowded = |&(cpu, _): &(Cpu, TaskId)| self.cores.busy_siblings(cpu) > 1;
        let (Some((from, id)), Some(to)) = (self.cores.running().find(crowded), self.cores.free())
        else {
            return;
        };
        self.settle(id);
        self.unplace(id, State::Queued);
        self.cores.assign(from, None);
        self.retime_siblings(from);
        self.switch_to(id, to);
    }

    #[inline]
    fn place(&mut self, id: TaskId, cpu: Cpu) {
        self.cores.assign(cpu, Some(id));
        let now = self.now();
        let task = &mut self.tasks[id];
        (task.state, task.cpu) = (State::Running, Some(cpu));
        (task.since, task.slice_since) = (now, now);
        if self.cores.busy_siblings(cpu) > 1 {
            self.retime_siblings(cpu);
        }
    }

    #[inline]
    fn unplace(&mut self, id: TaskId, state: State) -> Option<Cpu> {
        let now = self.now();
        let task = &mut self.tasks[id];
        task.slice_used_ns = (task.slice_used_ns + now - task.slice_since).min(self.shape.slice_ns);
        (task.state, task.slice_since, task.stretch) = (state, now, UNSTRETCHED);
        task.cpu.take()
    }

    /// The tasks on this hardware thread's core have just sped up or slowed down.
    pub(super) fn retime_siblings(&mut self, cpu: Cpu) {
        let drag =
            |machine: &Self, id: TaskId| machine.drag[usize::from(machine.tasks[id].pausing)];
        let on_core = self
            .cores
            .siblings(cpu)
            .filter_map(|cpu| self.cores.task(cpu));
        let total: u64 = on_core.map(|id| drag(self, id)).sum();
        for sibling in self.cores.siblings(cpu) {
            let Some(id) = self.cores.task(sibling) else {
                continue;
            };
            let stretch = UNSTRETCHED + total - drag(self, id);
            if self.tasks[id].stretch != stretch {
                self.settle(id);
                self.tasks[id].stretch = stretch;
                // A task that spins for ever, or is being answered, has no appointment to move.
                if self.agenda.is_scheduled(id) {
                    self.agenda.schedule(id, self.tasks[id].finish());
                }
            }
        }
    }

    fn arm_slice(&mut self) {
        if !self.agenda.is_scheduled(TICK) {
            let used = self.greediest().map_or(0, |(used, ..)| used);
            self.arm_tick(self.shape.slice_ns.saturating_sub(used));
        }
    }

    #[inline]
    fn arm_tick(&mut self, delay: u64) {
        if !self.agenda.is_scheduled(TICK) {
            self.agenda.schedule(TICK, self.now() + delay);
        }
    }
}
