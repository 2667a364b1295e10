//! Responders that poll a queue of calls. The modes differ in what the two sides do when idle.
//!
//! A hand-over costs the same however many threads poll the queue.

use std::collections::VecDeque;

use enclavelab_costs::Settings;
use enclavelab_events::slot;

use crate::agenda::NEVER;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

pub type PoolId = usize;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// About to look at the queue.
    Looking,
    Polling,
    Napping,
    Serving(WorkerId),
    Blocked(WorkerId),
}

#[derive(Clone, Copy)]
struct Responder {
    pool: PoolId,
    state: State,
    /// Sleeps since it last had a call.
    naps: u32,
}

#[derive(Default)]
struct Pool {
    members: Vec<TaskId>,
    calls: VecDeque<WorkerId>,
    /// Longest idle first. Real pollers race for a call, so they all get their share.
    polling: VecDeque<TaskId>,
}

/// What a responder has just done.
pub enum Turn {
    Served(WorkerId),
    /// It has gone to sleep in a call, so its task is occupied.
    Blocked,
    Idled,
}

#[derive(Default)]
pub struct Pools {
    pools: Vec<Pool>,
    /// Indexed by task.
    responders: Vec<Option<Responder>>,
}

impl Pools {
    pub fn size(&self, pool: PoolId) -> usize {
        self.pools.get(pool).map_or(0, |pool| pool.members.len())
    }

    #[inline]
    pub fn is_responder(&self, task: TaskId) -> bool {
        matches!(self.responders.get(task), Some(Some(_)))
    }

    pub fn add(&mut self, pool: PoolId, task: TaskId) {
        slot(&mut self.pools, pool).members.push(task);
        *slot(&mut self.responders, task) = Some(Responder {
            pool,
            state: State::Looking,
            naps: 0,
        });
    }

    /// A worker starts. Its enclave's pool grows to `size`, or to one responder for each worker.
    pub fn join(&mut self, world: &mut World, worker: WorkerId, size: Option<u32>) {
        let pool = world.enclave_of(worker);
        let size = size.map_or(world.enclaves[pool].workers, |count| count as usize);
        while slot(&mut self.pools, pool).members.len() < size {
            self.add(pool, world.machine.spawn());
        }
    }

    /// `Mode::leave` for a worker that has a task of its own. Its enclave's pool ends with the last.
    pub fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        world.dismiss(task);
        let pool = world.enclave_of(worker);
        if world.enclaves[pool].workers == 0 {
            self.disband(world, pool);
        }
        None
    }

    pub fn disband(&mut self, world: &mut World, pool: PoolId) {
        for task in std::mem::take(slot(&mut self.pools, pool)).members {
            self.responders[task] = None;
            world.machine.exit(task);
        }
    }

    /// Posts a worker's call. Returns true if a responder took it at once.
    #[inline]
    pub fn submit(&mut self, world: &mut World, pool: PoolId, worker: WorkerId) -> bool {
        let pool = &mut self.pools[pool];
        let on_core = |&task: &TaskId| world.machine.is_running(task);
        let taker = match pool.polling.iter().position(on_core) {
            Some(0) => pool.polling.pop_front(),
            place => place.and_then(|place| pool.polling.remove(place)),
        };
        if let Some(task) = taker {
            set(&mut self.responders, task, State::Serving(worker));
            world.machine.redirect(task, world.host_ns(worker));
            return true;
        }
        pool.calls.push_back(worker);
        for task in pool.polling.drain(..) {
            set(&mut self.responders, task, State::Looking);
            world.machine.interrupt(task);
        }
        false
    }

    /// Pollers with cores of their own take a lone worker's calls in turn. If none gives up before
    /// its turn, each round leaves them as it found them, with as many threads working and polling.
    pub fn pass_over_calls(&self, world: &mut World, worker: WorkerId) -> Option<u64> {
        let Pool {
            members, polling, ..
        } = &self.pools[world.enclave_of(worker)];
        // A poller that is alone may lose a call to one that is between two sleeps.
        if polling.len() < members.len().min(2) {
            return None;
        }
        let round_ns = polling.len() as u64 * world.trip_ns(worker);
        let lasts = |&task: &TaskId| world.machine.left_ns(task) > round_ns;
        if !(world.machine.is_uncrowded() && polling.iter().all(lasts)) {
            return None;
        }
        let ns = world.drop_rounds(worker, polling.len() as u32)?;
        (polling.iter()).for_each(|&task| world.machine.prolong(task, ns));
        Some(ns)
    }

    /// Takes back a call. Returns false if a responder has it already.
    pub fn withdraw(&mut self, pool: PoolId, worker: WorkerId) -> bool {
        let calls = &mut self.pools[pool].calls;
        let place = calls.iter().position(|&queued| queued == worker);
        place.and_then(|place| calls.remove(place)).is_some()
    }

    /// Wakes the responders that sleep for want of calls, and returns how many there were.
    pub fn rouse(&mut self, world: &mut World, pool: PoolId) -> usize {
        let mut roused = 0;
        for &task in &self.pools[pool].members {
            if let Some(responder) = &mut self.responders[task]
                && responder.state == State::Napping
            {
                (responder.state, responder.naps) = (State::Looking, 0);
                world.machine.wake(task);
                roused += 1;
            }
        }
        roused
    }

    /// Unless the turn is `Blocked`, follow it with [`Pools::look`].
    #[inline]
    pub fn finish_turn(&mut self, world: &mut World, task: TaskId) -> Turn {
        let Some(responder) = &mut self.responders[task] else {
            return Turn::Idled;
        };
        let worker = match responder.state {
            State::Serving(worker) if world.block_in_call(task, worker) => {
                responder.state = State::Blocked(worker);
                return Turn::Blocked;
            }
            State::Serving(worker) | State::Blocked(worker) => worker,
            _ => return Turn::Idled,
        };
        (responder.state, responder.naps) = (State::Looking, 0);
        Turn::Served(worker)
    }

    /// Has a responder take the next call. With none, it polls for `spin_ns` and then sleeps, for
    /// `nap_ns` of its number of earlier sleeps, with one look at the queue between sleeps.
    #[inline]
    pub fn look(
        &mut self,
        world: &mut World,
        task: TaskId,
        spin_ns: u64,
        nap_ns: impl FnOnce(&Settings, u32) -> u64,
    ) {
        let Some(responder) = &mut self.responders[task] else {
            return;
        };
        let pool = &mut self.pools[responder.pool];
        if responder.state == State::Polling {
            pool.polling.retain(|&other| other != task);
        }
        if let Some(worker) = pool.calls.pop_front() {
            responder.state = State::Serving(worker);
            world.machine.start(task, world.host_ns(worker));
        } else if responder.state == State::Polling {
            let ns = nap_ns(&world.settings, responder.naps);
            (responder.state, responder.naps) = (State::Napping, responder.naps.saturating_add(1));
            nap(world, task, ns);
        } else {
            responder.state = State::Polling;
            pool.polling.push_back(task);
            let between_naps_ns = world.settings.host_call_ns as u64;
            let ns = if responder.naps == 0 {
                spin_ns
            } else {
                between_naps_ns
            };
            world.machine.spin(task, ns);
        }
    }

    /// Calls queued at pools whose every responder is blocked until a release.
    pub fn stranded(&self, world: &World) -> usize {
        let held = |&task: &TaskId| match self.responders[task].map(|responder| responder.state) {
            Some(State::Blocked(worker)) => world.awaits_release(worker),
            _ => false,
        };
        let stuck = self
            .pools
            .iter()
            .filter(|pool| pool.members.iter().all(held));
        stuck.map(|pool| pool.calls.len()).sum()
    }
}

/// A sleep on the host's timer, which is never so short that the clock stands still.
pub fn nap(world: &mut World, task: TaskId, ns: u64) {
    const SHORTEST_NS: u64 = 1000;
    let ns = match ns {
        NEVER => NEVER,
        _ => (ns + world.settings.timer_slack_ns as u64).max(SHORTEST_NS),
    };
    world.machine.sleep(task, ns);
}

#[inline]
fn set(responders: &mut [Option<Responder>], task: TaskId, state: State) {
    if let Some(responder) = &mut responders[task] {
        responder.state = state;
    }
}
