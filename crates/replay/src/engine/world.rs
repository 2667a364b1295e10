//! The state that the engine and the calling modes share.

use enclavelab_costs::{Settings, Waker};
use enclavelab_events::slot;
use serde::Serialize;

use super::script::{Awaited, Step, Wait, WorkerId};
use crate::agenda::{NEVER, Time};
use crate::machine::{GuestCosts, Machine, TaskId};

/// Indexes the enclaves that have workers now. Numbers are used again.
pub type EnclaveId = usize;

/// Time that no price lists, because it depends on how threads meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Overhead {
    /// CPU time spent polling for calls and results, and waking those who gave up.
    pub polling_ns: f64,
    /// Calls that were meant for a responder and exited after all, and idle threads' exits.
    pub exits: f64,
    pub exit_ns: f64,
    /// Time that workers waited for a lock of their enclave, and the part of it on a core.
    pub lock_wait_ns: f64,
    pub lock_spin_ns: f64,
    /// CPU time stalled because other threads kept the encryption engine busy.
    pub engine_wait_ns: f64,
    /// CPU time lost to switching between threads that queued for a core, and resuming vCPUs.
    pub switch_ns: f64,
    #[serde(flatten)]
    pub guest: GuestCosts,
}

impl Overhead {
    /// What was added since `earlier`, times `scale`.
    pub fn since(&self, earlier: &Self, scale: f64) -> Self {
        Self {
            polling_ns: (self.polling_ns - earlier.polling_ns) * scale,
            exits: (self.exits - earlier.exits) * scale,
            exit_ns: (self.exit_ns - earlier.exit_ns) * scale,
            lock_wait_ns: (self.lock_wait_ns - earlier.lock_wait_ns) * scale,
            lock_spin_ns: (self.lock_spin_ns - earlier.lock_spin_ns) * scale,
            engine_wait_ns: (self.engine_wait_ns - earlier.engine_wait_ns) * scale,
            switch_ns: (self.switch_ns - earlier.switch_ns) * scale,
            guest: self.guest.since(&earlier.guest, scale),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) enum Phase {
    #[default]
    Fetch,
    Work,
    Between,
    Call,
    Wait,
}

#[derive(Clone, Default)]
pub struct Worker {
    pub enclave: Option<EnclaveId>,
    pub(super) is_remote: bool,
    /// Its step, with `between_ns` and `host_ns` divided among the trips.
    pub(super) step: Step,
    pub(super) phase: Phase,
    /// Trips to a responder still to start, and the OCALLs that each stands for.
    pub(super) trips: u32,
    pub(super) calls_per_trip: f64,
    /// When its last step that used the encryption engine was due to end.
    pub(super) engine_since: Time,
    /// The task that sleeps until this worker is released: its own, or a responder's.
    pub(super) sleeper: Option<TaskId>,
}

#[derive(Clone, Default)]
pub struct Enclave {
    pub workers: usize,
    pub(super) number: u32,
    /// When each `Lock` has served everyone who has asked for it.
    pub(super) locked_until: [Time; 2],
}

pub struct World {
    pub settings: Settings,
    pub machine: Machine,
    pub workers: Vec<Worker>,
    pub enclaves: Vec<Enclave>,
    pub overhead: Overhead,
    /// For each task, the worker whose steps it is following. The mode answers for the others.
    following: Vec<Option<WorkerId>>,
    /// Workers that only a release can wake.
    pub(super) unreleased: usize,
}

impl World {
    pub fn new(settings: &Settings, machine: Machine) -> Self {
        Self {
            settings: *settings,
            machine,
            workers: Vec::new(),
            enclaves: Vec::new(),
            overhead: Overhead::default(),
            following: Vec::new(),
            unreleased: 0,
        }
    }

    #[inline]
    pub fn following(&self, task: TaskId) -> Option<WorkerId> {
        self.following.get(task).copied().flatten()
    }

    #[inline]
    pub fn follow(&mut self, task: TaskId, worker: Option<WorkerId>) {
        *slot(&mut self.following, task) = worker;
    }

    /// Gives a worker a thread of its own.
    pub fn hire(&mut self, worker: WorkerId) -> TaskId {
        let task = self.machine.spawn();
        self.follow(task, Some(worker));
        task
    }

    pub fn dismiss(&mut self, task: TaskId) {
        self.follow(task, None);
        self.machine.exit(task);
    }

    /// The enclave of a worker that a calling mode has been given.
    #[inline]
    pub fn enclave_of(&self, worker: WorkerId) -> EnclaveId {
        self.workers[worker].enclave.unwrap_or_default()
    }

    /// The host's time for the worker's pending call.
    #[inline]
    pub fn host_ns(&self, worker: WorkerId) -> u64 {
        self.workers[worker].step.host_ns
    }

    /// How long each call of the worker's run takes if it is served at once, with its work.
    pub fn trip_ns(&self, worker: WorkerId) -> u64 {
        let step = &self.workers[worker].step;
        step.between_ns + step.host_ns
    }

    /// Drops whole rounds of `calls` from the worker's run, short of its last call. Returns their time.
    pub fn drop_rounds(&mut self, worker: WorkerId, calls: u32) -> Option<u64> {
        let trips = &mut self.workers[worker].trips;
        let dropped = (*trips - 1).checked_div(calls)? * calls;
        *trips -= dropped;
        (dropped > 0).then(|| u64::from(dropped) * self.trip_ns(worker))
    }

    /// If the worker's pending call blocks, puts `task` to sleep in it and returns true.
    #[inline]
    pub fn block_in_call(&mut self, task: TaskId, worker: WorkerId) -> bool {
        let Worker { step, trips, .. } = &self.workers[worker];
        step.holds && *trips == 0 && self.sleep_out_wait(task, worker)
    }

    /// If the worker's step has a wait left, puts `task` to sleep for it and returns true.
    #[inline]
    pub fn sleep_out_wait(&mut self, task: TaskId, worker: WorkerId) -> bool {
        let worker = &mut self.workers[worker];
        if let Some(guest) = &mut self.machine.guest {
            let (waker, device_waits) = match worker.step.awaited {
                Awaited::Outside => (guest.outside_waker(), 0),
                Awaited::Timer => (Waker::Timer, 0),
                Awaited::Device(requests) => (Waker::Device, requests),
            };
            guest.expect(task, waker, device_waits);
        }
        match std::mem::take(&mut worker.step.wait) {
            Wait::None => return false,
            Wait::For(ns) => self.machine.sleep(task, ns),
            Wait::Release => {
                worker.sleeper = Some(task);
                self.unreleased += 1;
                self.machine.sleep(task, NEVER);
            }
        }
        true
    }

    pub fn awaits_release(&self, worker: WorkerId) -> bool {
        self.workers[worker].sleeper.is_some()
    }

    /// Has the worker's own task make the pending call, by an ordinary exit.
    pub fn fall_back(&mut self, task: TaskId, worker: WorkerId) {
        let exits_ns = self.charge_exits(self.workers[worker].calls_per_trip);
        self.follow(task, Some(worker));
        self.machine.start(task, exits_ns + self.host_ns(worker));
    }

    /// Books exits that no price lists, and returns their time.
    pub fn charge_exits(&mut self, exits: f64) -> u64 {
        let ns = exits * self.settings.exit_ns();
        self.overhead.exits += exits;
        self.overhead.exit_ns += ns;
        ns as u64
    }

    /// Books the time of a hand-over between threads, and returns it.
    pub fn charge_polling(&mut self, ns: f64) -> u64 {
        self.overhead.polling_ns += ns;
        ns as u64
    }

    pub fn pauses_ns(&self, pauses: u32) -> u64 {
        (f64::from(pauses) * self.settings.pause_ns) as u64
    }
}
