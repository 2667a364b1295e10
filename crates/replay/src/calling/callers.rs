//! Workers with threads of their own, while they wait for a responder.

use enclavelab_events::slot;

use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

#[derive(Default)]
pub struct Callers {
    /// Indexed by worker.
    tasks: Vec<TaskId>,
    /// Indexed by task.
    workers: Vec<WorkerId>,
}

impl Callers {
    pub fn hire(&mut self, world: &mut World, worker: WorkerId) {
        let task = world.hire(worker);
        *slot(&mut self.tasks, worker) = task;
        *slot(&mut self.workers, task) = worker;
    }

    #[inline]
    pub fn task(&self, worker: WorkerId) -> TaskId {
        self.tasks[worker]
    }

    #[inline]
    pub fn worker(&self, task: TaskId) -> WorkerId {
        self.workers[task]
    }

    /// Has a worker poll for its result. The mode hears of it again only if `ns` runs out.
    #[inline]
    pub fn poll(&self, world: &mut World, worker: WorkerId, ns: u64) {
        world.follow(self.task(worker), None);
        world.machine.spin(self.task(worker), ns);
    }

    /// A polling worker's result has come.
    #[inline]
    pub fn answer(&self, world: &mut World, worker: WorkerId) {
        world.follow(self.task(worker), Some(worker));
        world.machine.interrupt(self.task(worker));
    }
}
