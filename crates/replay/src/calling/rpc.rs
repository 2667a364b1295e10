//! Eleos's RPC threads.
//!
//! A worker polls for its result for as long as it takes. An idle responder polls for ever, or
//! sleeps for a fixed time between looks. Each OCALL may be left an ordinary exit, and those that
//! block are, so this mode cannot hang.

use enclavelab_costs::Settings;

use super::Mode;
use super::callers::Callers;
use super::pool::{Pools, Turn};
use crate::agenda::NEVER;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

pub struct Rpc {
    /// `None` for one for each worker.
    responders: Option<u32>,
    pools: Pools,
    callers: Callers,
}

impl Rpc {
    pub fn new(settings: &Settings) -> Self {
        Self {
            responders: (settings.responders > 0).then_some(settings.responders),
            pools: Pools::default(),
            callers: Callers::default(),
        }
    }
}

impl Mode for Rpc {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        self.callers.hire(world, worker);
        self.pools.join(world, worker, self.responders);
    }

    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.pools.leave(world, task, worker)
    }

    fn call(&mut self, world: &mut World, _: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.callers.poll(world, worker, NEVER);
        self.pools.submit(world, world.enclave_of(worker), worker);
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        match self.pools.finish_turn(world, task) {
            Turn::Blocked => return None,
            Turn::Served(worker) => self.callers.answer(world, worker),
            Turn::Idled => {}
        }
        let nap_ns = world.settings.rpc_nap_ns();
        let spin_ns = nap_ns.map_or(NEVER, |_| world.pauses_ns(1));
        self.pools
            .look(world, task, spin_ns, |_, _| nap_ns.unwrap_or(NEVER));
        None
    }
}
