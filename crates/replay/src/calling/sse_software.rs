//! Security Service Engines in software: responders pinned to cores of their own.
//!
//! Each serves a fixed group of workers and polls without rest. The workers lose those cores.

use enclavelab_costs::Settings;
use enclavelab_events::slot;

use super::callers::Callers;
use super::pool::{PoolId, Pools, Turn};
use super::{Mode, Staffing};
use crate::Error;
use crate::agenda::NEVER;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

pub struct SseSoftware {
    workers_per_responder: usize,
    pools: Pools,
    callers: Callers,
    /// Workers in each group, which is a pool of one responder.
    sizes: Vec<usize>,
    /// Indexed by worker.
    groups: Vec<PoolId>,
}

impl SseSoftware {
    pub fn new(settings: &Settings, staffing: Staffing) -> Result<Self, Error> {
        if settings.cores < 2 {
            return Err(Error::TooFewCores);
        }
        let wanted = staffing.in_all.div_ceil(settings.workers_per_responder);
        let room = settings.cores / (settings.workers_per_responder + 1);
        Ok(Self {
            workers_per_responder: settings.workers_per_responder as usize,
            pools: Pools::default(),
            callers: Callers::default(),
            sizes: vec![0; wanted.min(room).max(1) as usize],
            groups: Vec::new(),
        })
    }
}

impl Mode for SseSoftware {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        self.callers.hire(world, worker);
        let smallest = (0..self.sizes.len()).min_by_key(|&group| self.sizes[group]);
        let with_room = (self.sizes.iter()).position(|&size| size < self.workers_per_responder);
        let group = with_room.or(smallest).unwrap_or_default();
        self.sizes[group] += 1;
        *slot(&mut self.groups, worker) = group;
        if self.pools.size(group) == 0 {
            self.pools.add(group, world.machine.spawn_dedicated());
        }
    }

    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        world.dismiss(task);
        let group = self.groups[worker];
        self.sizes[group] -= 1;
        if self.sizes[group] == 0 {
            self.pools.disband(world, group);
        }
        None
    }

    fn call(&mut self, world: &mut World, _: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.callers.poll(world, worker, NEVER);
        self.pools.submit(world, self.groups[worker], worker);
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        match self.pools.finish_turn(world, task) {
            Turn::Blocked => return None,
            Turn::Served(worker) => self.callers.answer(world, worker),
            Turn::Idled => {}
        }
        self.pools.look(world, task, NEVER, |_, _| NEVER);
        None
    }

    fn reserved_cores(&self) -> usize {
        self.sizes.len()
    }
}
