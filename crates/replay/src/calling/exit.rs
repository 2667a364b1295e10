//! The worker leaves the enclave and makes the syscall itself.
//!
//! That involves no other thread, so the scripts count it as plain work and ask for no calls.

use super::Mode;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

pub struct Exit;

impl Mode for Exit {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        world.hire(worker);
    }

    fn leave(&mut self, world: &mut World, task: TaskId, _: WorkerId) -> Option<WorkerId> {
        world.dismiss(task);
        None
    }

    fn call(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        world.fall_back(task, worker);
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        world.following(task)
    }
}
