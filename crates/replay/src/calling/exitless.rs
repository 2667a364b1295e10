//! Gramine's RPC threads.
//!
//! A worker polls for its result, and in the end exits to sleep on a futex; it never takes the
//! call back. An idle responder polls, then sleeps for longer and longer, and nothing wakes it
//! early. A blocking call holds its responder.

use enclavelab_costs::Settings;
use enclavelab_events::slot;

use super::callers::Callers;
use super::pool::{Pools, Turn};
use super::{Mode, Staffing};
use crate::agenda::NEVER;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

#[derive(Clone, Copy, Default, PartialEq)]
enum Caller {
    #[default]
    Polling,
    Asleep,
    Woken,
}

pub struct Exitless {
    /// `None` for one for each worker.
    responders: Option<u32>,
    pools: Pools,
    callers: Callers,
    /// Indexed by worker.
    states: Vec<Caller>,
}

impl Exitless {
    pub fn new(settings: &Settings, staffing: Staffing) -> Self {
        Self {
            responders: staffing.usable_responders(settings),
            pools: Pools::default(),
            callers: Callers::default(),
            states: Vec::new(),
        }
    }

    fn respond(&mut self, world: &mut World, task: TaskId) {
        match self.pools.finish_turn(world, task) {
            Turn::Blocked => return,
            Turn::Served(worker) if self.states[worker] == Caller::Asleep => {
                self.states[worker] = Caller::Woken;
                world.machine.wake(self.callers.task(worker));
                let ns = world.charge_polling(world.settings.futex_wake_ns);
                return world.machine.start(task, ns);
            }
            Turn::Served(worker) => self.callers.answer(world, worker),
            Turn::Idled => {}
        }
        let spin_ns = world.pauses_ns(world.settings.exitless_responder_spins);
        self.pools
            .look(world, task, spin_ns, Settings::exitless_nap_ns);
    }
}

impl Mode for Exitless {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        self.callers.hire(world, worker);
        *slot(&mut self.states, worker) = Caller::Polling;
        self.pools.join(world, worker, self.responders);
    }

    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.pools.leave(world, task, worker)
    }

    fn call(&mut self, world: &mut World, _: TaskId, worker: WorkerId) -> Option<WorkerId> {
        let patience_ns = world.pauses_ns(world.settings.exitless_worker_spins);
        self.callers.poll(world, worker, patience_ns);
        self.pools.submit(world, world.enclave_of(worker), worker);
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        if self.pools.is_responder(task) {
            self.respond(world, task);
            return None;
        }
        let worker = self.callers.worker(task);
        if self.states[worker] == Caller::Woken {
            self.states[worker] = Caller::Polling;
            let ns = world.charge_exits(1.0);
            world.follow(task, Some(worker));
            world.machine.start(task, ns);
        } else {
            self.states[worker] = Caller::Asleep;
            world.machine.sleep(task, NEVER);
        }
        None
    }

    fn pass_over_calls(&mut self, world: &mut World, worker: WorkerId) -> Option<u64> {
        self.pools.pass_over_calls(world, worker)
    }

    fn stranded(&self, world: &World) -> usize {
        self.pools.stranded(world)
    }
}
