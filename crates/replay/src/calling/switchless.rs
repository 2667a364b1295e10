//! The SGX SDK's switchless calls.
//!
//! A worker whose call is not accepted in time takes it back and exits, so this mode cannot hang.
//! Once the call is accepted the worker polls for as long as it takes. An idle responder sleeps on
//! a futex, and the next worker to find none awake pays an exit to wake them all.

use enclavelab_costs::Settings;
use enclavelab_events::slot;

use super::callers::Callers;
use super::pool::{Pools, Turn};
use super::{Mode, Staffing};
use crate::agenda::NEVER;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

pub struct Switchless {
    /// `None` for one for each worker. It can be 0, when parked threads hold them all.
    responders: Option<u32>,
    pools: Pools,
    callers: Callers,
    /// Indexed by worker: it is outside, waking the responders.
    waking: Vec<bool>,
}

impl Switchless {
    pub fn new(settings: &Settings, staffing: Staffing) -> Self {
        let given = (settings.responders > 0).then_some(settings.responders);
        Self {
            responders: given.map(|count| count.saturating_sub(staffing.parked)),
            pools: Pools::default(),
            callers: Callers::default(),
            waking: Vec::new(),
        }
    }

    fn await_acceptance(&self, world: &mut World, worker: WorkerId) {
        let patience_ns = world.pauses_ns(world.settings.retries_before_fallback);
        self.callers.poll(world, worker, patience_ns);
    }
}

impl Mode for Switchless {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        self.callers.hire(world, worker);
        *slot(&mut self.waking, worker) = false;
        self.pools.join(world, worker, self.responders);
    }

    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.pools.leave(world, task, worker)
    }

    fn call(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        let pool = world.enclave_of(worker);
        if self.pools.submit(world, pool, worker) {
            self.callers.poll(world, worker, NEVER);
        } else if self.pools.rouse(world, pool) > 0 {
            let ns = world.charge_exits(1.0) + world.charge_polling(world.settings.futex_wake_ns);
            self.waking[worker] = true;
            world.follow(task, None);
            world.machine.start(task, ns);
        } else {
            self.await_acceptance(world, worker);
        }
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        if !self.pools.is_responder(task) {
            let worker = self.callers.worker(task);
            if std::mem::take(&mut self.waking[worker]) {
                self.await_acceptance(world, worker);
            } else if self.pools.withdraw(world.enclave_of(worker), worker) {
                world.fall_back(task, worker);
            } else {
                self.callers.poll(world, worker, NEVER);
            }
            return None;
        }
        match self.pools.finish_turn(world, task) {
            Turn::Blocked => return None,
            Turn::Served(worker) => {
                self.waking[worker] = false;
                self.callers.answer(world, worker);
            }
            Turn::Idled => {}
        }
        let spin_ns = world.pauses_ns(world.settings.retries_before_sleep);
        self.pools.look(world, task, spin_ns, |_, _| NEVER);
        None
    }
}
