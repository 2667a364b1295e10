//! SCONE's and SGX-LKL's M:N threading.
//!
//! Workers are user-level threads on a few enclave threads, and give way while a call is pending.
//! An idle enclave thread polls with no PAUSE, then exits for a fixed sleep. An idle syscall thread
//! polls, then sleeps twice as long each time. A blocking call holds its syscall thread.
//!
//! SGX-LKL checks its timers in every round of polling, and by default a round lasts as long as a
//! PAUSE. The older sgx-musl only looks at two queues, for which `espin_ns` is 4. A request's own
//! time is spread evenly between its calls, so throughput falls more sharply than a real server's
//! once `sspins` is too short for that gap. A worker that moves to another enclave thread keeps its
//! caches.

use std::collections::VecDeque;

use enclavelab_costs::Settings;
use enclavelab_events::slot;

use super::pool::{Pools, Turn, nap};
use super::{Mode, Staffing};
use crate::engine::{EnclaveId, WorkerId, World};
use crate::machine::TaskId;

#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Responder,
    /// Enclave threads with no worker: about to look for one, polling, and asleep outside.
    Looking(EnclaveId),
    Polling(EnclaveId),
    Outside(EnclaveId),
    /// Not a thread, but the timer that makes a waiting worker ready.
    Alarm(WorkerId),
}

#[derive(Default)]
struct Scheduler {
    threads: Vec<TaskId>,
    polling: Vec<TaskId>,
    ready: VecDeque<WorkerId>,
}

pub struct Mn {
    pools: Pools,
    /// Indexed by enclave, by task and by worker.
    schedulers: Vec<Scheduler>,
    roles: Vec<Role>,
    alarms: Vec<TaskId>,
    /// `None` for one for each worker, up to the cores.
    ethreads: Option<usize>,
    /// `None` for one for each worker.
    sthreads: Option<u32>,
}

impl Mn {
    pub fn new(settings: &Settings, staffing: Staffing) -> Self {
        Self {
            pools: Pools::default(),
            schedulers: Vec::new(),
            roles: Vec::new(),
            alarms: Vec::new(),
            ethreads: (settings.ethreads > 0).then_some(settings.ethreads as usize),
            sthreads: staffing.usable_responders(settings),
        }
    }

    fn make_ready(&mut self, world: &mut World, worker: WorkerId) {
        let enclave = world.enclave_of(worker);
        let scheduler = &mut self.schedulers[enclave];
        scheduler.ready.push_back(worker);
        // One poller on a core is enough. Failing that, any of them may get a core first.
        let on_core = (scheduler.polling.iter()).position(|&task| world.machine.is_running(task));
        let told = on_core.map_or(0..scheduler.polling.len(), |place| place..place + 1);
        for task in scheduler.polling.drain(told) {
            self.roles[task] = Role::Looking(enclave);
            world.machine.interrupt(task);
        }
    }

    /// Switches an enclave thread to the next worker that is ready, or has it poll for one.
    fn schedule(&mut self, world: &mut World, task: TaskId, enclave: EnclaveId) {
        let scheduler = &mut self.schedulers[enclave];
        let worker = scheduler.ready.pop_front();
        world.follow(task, worker);
        if worker.is_some() {
            let ns = world.charge_polling(world.settings.user_switch_ns);
            world.machine.start(task, ns);
        } else {
            self.roles[task] = Role::Polling(enclave);
            scheduler.polling.push(task);
            let ns = world.settings.mn_idle_ns() as u64;
            world.machine.spin_without_pause(task, ns);
        }
    }

    fn respond(&mut self, world: &mut World, task: TaskId) {
        match self.pools.finish_turn(world, task) {
            Turn::Blocked => return,
            Turn::Served(worker) => self.make_ready(world, worker),
            Turn::Idled => {}
        }
        let spin_ns = world.pauses_ns(world.settings.sspins);
        self.pools.look(world, task, spin_ns, Settings::mn_nap_ns);
    }

    fn retire(&mut self, world: &mut World, task: TaskId) {
        self.roles[task] = Role::Responder;
        world.dismiss(task);
    }
}

impl Mode for Mn {
    fn join(&mut self, world: &mut World, worker: WorkerId) {
        let enclave = world.enclave_of(worker);
        let alarm = world.machine.spawn_dedicated();
        *slot(&mut self.alarms, worker) = alarm;
        *slot(&mut self.roles, alarm) = Role::Alarm(worker);

        let useful = (world.enclaves[enclave].workers).min(world.settings.cores as usize);
        let threads = &mut slot(&mut self.schedulers, enclave).threads;
        while threads.len() < self.ethreads.unwrap_or(useful) {
            let task = world.machine.spawn();
            *slot(&mut self.roles, task) = Role::Looking(enclave);
            threads.push(task);
        }
        self.pools.join(world, worker, self.sthreads);
    }

    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        self.retire(world, self.alarms[worker]);
        let enclave = world.enclave_of(worker);
        if world.enclaves[enclave].workers > 0 {
            self.schedule(world, task, enclave);
            return None;
        }
        for thread in std::mem::take(&mut self.schedulers[enclave]).threads {
            self.retire(world, thread);
        }
        self.pools.disband(world, enclave);
        None
    }

    fn call(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        let enclave = world.enclave_of(worker);
        self.pools.submit(world, enclave, worker);
        self.schedule(world, task, enclave);
        None
    }

    fn stranded(&self, world: &World) -> usize {
        self.pools.stranded(world)
    }

    fn wait(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        world.sleep_out_wait(self.alarms[worker], worker);
        self.schedule(world, task, world.enclave_of(worker));
        None
    }

    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId> {
        match self.roles.get(task).copied().unwrap_or_default() {
            Role::Responder => self.respond(world, task),
            Role::Alarm(worker) => self.make_ready(world, worker),
            Role::Looking(enclave) => self.schedule(world, task, enclave),
            Role::Polling(enclave) => {
                self.schedulers[enclave]
                    .polling
                    .retain(|&other| other != task);
                if self.schedulers[enclave].ready.is_empty() {
                    self.roles[task] = Role::Outside(enclave);
                    nap(world, task, world.settings.esleep as u64);
                } else {
                    self.schedule(world, task, enclave);
                }
            }
            Role::Outside(enclave) => {
                self.roles[task] = Role::Looking(enclave);
                let ns =
                    world.charge_exits(1.0) + world.charge_polling(world.settings.host_call_ns);
                world.machine.start(task, ns);
            }
        }
        None
    }
}
