//! Has workers follow a script on the machine, with a calling mode making their calls.

mod bandwidth;
mod script;
mod world;

use enclavelab_costs::Settings;
use enclavelab_events::slot;
use rustc_hash::FxHashMap;

use crate::agenda::Time;
use crate::calling::{self, Mode, Staffing};
use crate::machine::{Guest, GuestCosts, Machine, Shape, TaskId};
use crate::{Error, Progress};
use bandwidth::Bandwidth;
pub use script::{Awaited, Lock, Orders, Place, Script, Step, Wait, WorkerId};
pub use world::{EnclaveId, Overhead, World};
use world::{Phase, Worker};

/// A step with more OCALLs than this makes several in each trip to a responder.
const MOST_TRIPS: u32 = 256;
/// Turns of the engine between looking for a hang and reporting progress.
const HOUSEKEEPING_TURNS: u32 = 1 << 15;
/// Steps are turns taken at what really overlaps, so the encryption engine may work this far ahead.
const LEEWAY_NS: u64 = 1_000_000;

pub struct Engine {
    world: World,
    mode: Box<dyn Mode>,
    staffing: Staffing,
    encryption: Bandwidth,
    /// Carried out when the engine next runs, so a script's first workers go here.
    pub orders: Orders,
    enclave_by_number: FxHashMap<u32, EnclaveId>,
    unused_enclaves: Vec<EnclaveId>,
    alive: usize,
    turns: u32,
}

impl Engine {
    pub fn new(settings: &Settings, staffing: Staffing) -> Result<Self, Error> {
        let mode = calling::mode(settings, staffing)?;
        let mut machine = Machine::new(Shape {
            cores: settings.cores as usize - mode.reserved_cores(),
            smt: settings.smt as usize,
            smt_slowdown: settings.smt_slowdown,
            smt_polling_slowdown: settings.smt_polling_slowdown,
            slice_ns: settings.time_slice_ns as u64,
            wakeup_ns: settings.wake_latency_ns as u64,
            // A switch that outlasted its slice would let no task get anywhere.
            switch_ns: settings.context_switch_ns.min(settings.time_slice_ns / 2.0) as u64,
        });
        machine.guest = Guest::new(settings).map(Box::new);
        Ok(Self {
            world: World::new(settings, machine),
            mode,
            staffing,
            encryption: Bandwidth::default(),
            orders: Orders::default(),
            enclave_by_number: FxHashMap::default(),
            unused_enclaves: Vec::new(),
            alive: 0,
            turns: 0,
        })
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.world.machine.now()
    }

    pub fn overhead(&mut self) -> Overhead {
        let usage = self.world.machine.usage();
        let guest = self.world.machine.guest.as_ref();
        let guest = guest.map_or(GuestCosts::default(), |guest| guest.costs);
        Overhead {
            polling_ns: self.world.overhead.polling_ns + usage.spin_ns as f64,
            switch_ns: usage.switch_ns as f64,
            exits: self.world.overhead.exits + guest.exits(&self.world.settings),
            guest,
            ..self.world.overhead
        }
    }

    /// Runs until no worker is left, or the script pauses.
    pub fn run(&mut self, script: &mut impl Script, progress: Progress) -> Result<(), Error> {
        self.obey(None);
        while self.alive > 0 && !script.paused() {
            let Some(task) = self.world.machine.next_task() else {
                self.check_for_hang()?;
                return Err(Error::Stalled);
            };
            let mut worker = self.world.following(task);
            if worker.is_none() {
                worker = self.mode.resume(&mut self.world, task);
            }
            loop {
                self.keep_house(script, progress)?;
                let Some(current) = worker else { break };
                worker = self.advance(task, current, script)?;
            }
        }
        Ok(())
    }

    /// Takes a worker through its step as far as it can go now. Returns the worker that the task
    /// goes on with, or `None` if the task is occupied.
    #[inline]
    fn advance(
        &mut self,
        task: TaskId,
        id: WorkerId,
        script: &mut impl Script,
    ) -> Result<Option<WorkerId>, Error> {
        let worker = &mut self.world.workers[id];
        Ok(match worker.phase {
            Phase::Fetch => return self.fetch(task, id, script),
            Phase::Work => self.work(task, id, 0),
            Phase::Between => {
                worker.phase = Phase::Call;
                let ns = worker.step.between_ns;
                self.world.machine.run(task, ns).then_some(id)
            }
            Phase::Call => {
                if worker.step.run
                    && let Some(ns) = self.mode.pass_over_calls(&mut self.world, id)
                {
                    return Ok(self.world.machine.run(task, ns).then_some(id));
                }
                let worker = &mut self.world.workers[id];
                worker.trips -= 1;
                worker.phase = match worker.trips {
                    0 => Phase::Wait,
                    _ => Phase::Between,
                };
                self.mode.call(&mut self.world, task, id)
            }
            Phase::Wait => {
                worker.phase = Phase::Fetch;
                match worker.step.wait {
                    Wait::None => return self.fetch(task, id, script),
                    _ => self.wait(task, id),
                }
            }
        })
    }

    #[inline]
    fn fetch(
        &mut self,
        task: TaskId,
        id: WorkerId,
        script: &mut impl Script,
    ) -> Result<Option<WorkerId>, Error> {
        self.orders.now = self.now();
        let Some(mut step) = script.next(id, &mut self.orders)? else {
            let next = self.end(task, id);
            self.obey(Some(id));
            return Ok(next);
        };
        if step.engine_ns > 0 {
            step.work_ns += self.stall_for_memory(id, &step);
        }
        let worker = &mut self.world.workers[id];
        worker.trips = step.calls.min(if step.run { u32::MAX } else { MOST_TRIPS });
        worker.calls_per_trip = 1.0;
        if worker.trips > 1 {
            worker.calls_per_trip = f64::from(step.calls) / f64::from(worker.trips);
            if step.run {
                let trips = u64::from(worker.trips);
                step.work_ns += step.between_ns % trips + step.host_ns % trips;
            }
            step.between_ns /= u64::from(worker.trips);
            step.host_ns /= u64::from(worker.trips);
        }
        worker.step = step;
        let ipis_ns = self.obey(Some(id));
        if self.world.machine.guest.is_some() {
            let work_ns = ipis_ns + step.work_ns;
            let sends = [step.sends, step.load_sends];
            let exits_ns = self.world.machine.send(task, sends, work_ns);
            self.world.workers[id].step.work_ns = work_ns + exits_ns;
        }

        // Short waits for a lock spin and long ones sleep, as with an adaptive mutex.
        let delay = self.reserve_lock(id);
        if delay as f64 <= self.world.settings.wake_latency_ns {
            self.world.overhead.lock_spin_ns += delay as f64;
            return Ok(self.work(task, id, delay));
        }
        self.world.workers[id].phase = Phase::Work;
        self.world.machine.sleep(task, delay);
        Ok(None)
    }

    #[inline]
    fn work(&mut self, task: TaskId, id: WorkerId, delay: u64) -> Option<WorkerId> {
        let worker = &mut self.world.workers[id];
        worker.phase = match (worker.trips, worker.step.wait) {
            (0, Wait::None) => Phase::Fetch,
            (0, _) => Phase::Wait,
            _ => Phase::Call,
        };
        let ns = delay + worker.step.work_ns + worker.step.between_ns;
        (ns == 0 || self.world.machine.run(task, ns)).then_some(id)
    }

    /// How much longer than its own time the step takes, until the encryption engine has caught up.
    fn stall_for_memory(&mut self, id: WorkerId, step: &Step) -> u64 {
        let due = self.now() + step.work_ns + step.between_ns + step.host_ns;
        let worker = &mut self.world.workers[id];
        let since = worker.engine_since.saturating_sub(LEEWAY_NS);
        worker.engine_since = self.encryption.reserve(since, step.engine_ns).max(due);
        let stall_ns = worker.engine_since - due;
        self.world.overhead.engine_wait_ns += stall_ns as f64;
        stall_ns
    }

    /// Queues for the step's lock, and returns how long it is until the worker's turn.
    #[inline]
    fn reserve_lock(&mut self, id: WorkerId) -> u64 {
        let now = self.now();
        let Worker { enclave, step, .. } = &self.world.workers[id];
        let Some(enclave) = enclave.filter(|_| step.locked_ns > 0) else {
            return 0;
        };
        let until = &mut self.world.enclaves[enclave].locked_until[step.lock as usize];
        let delay = until.saturating_sub(now);
        *until = now + delay + step.locked_ns;
        self.world.overhead.lock_wait_ns += delay as f64;
        delay
    }

    fn wait(&mut self, task: TaskId, id: WorkerId) -> Option<WorkerId> {
        if self.world.workers[id].enclave.is_some() {
            return self.mode.wait(&mut self.world, task, id);
        }
        self.world.sleep_out_wait(task, id);
        None
    }

    /// Carries out the orders given at a step of `by`. Returns what that takes from it in a guest.
    #[inline]
    fn obey(&mut self, by: Option<WorkerId>) -> u64 {
        let is_inside = by.is_some_and(|by| !self.world.workers[by].is_remote);
        if !self.orders.start.is_empty() {
            for (worker, place) in std::mem::take(&mut self.orders.start) {
                self.begin(worker, place);
            }
        }
        while let Some(id) = self.orders.release.pop() {
            let worker = &mut self.world.workers[id];
            if let Some(task) = worker.sleeper.take() {
                self.world.unreleased -= 1;
                if is_inside {
                    self.world.machine.wake_from_inside(task);
                }
                self.world.machine.wake(task);
            } else if worker.step.wait == Wait::Release {
                worker.step.wait = Wait::None;
            }
        }
        (self.world.machine.guest.as_mut()).map_or(0, |guest| guest.take_ipis_ns())
    }

    fn begin(&mut self, id: WorkerId, place: Place) {
        *slot(&mut self.world.workers, id) = Worker::default();
        self.world.workers[id].engine_since = self.now();
        self.alive += 1;
        match place {
            Place::Enclave(number) => {
                let unused = &mut self.unused_enclaves;
                let fresh = || unused.pop().unwrap_or(self.world.enclaves.len());
                let index = *self.enclave_by_number.entry(number).or_insert_with(fresh);
                let enclave = slot(&mut self.world.enclaves, index);
                enclave.number = number;
                enclave.workers += 1;
                self.world.workers[id].enclave = Some(index);
                self.mode.join(&mut self.world, id);
            }
            Place::Outside => {
                self.world.hire(id);
            }
            Place::Remote => {
                self.world.workers[id].is_remote = true;
                let task = self.world.machine.spawn_dedicated();
                self.world.follow(task, Some(id));
            }
        }
    }

    fn end(&mut self, task: TaskId, id: WorkerId) -> Option<WorkerId> {
        self.alive -= 1;
        let Some(index) = self.world.workers[id].enclave else {
            self.world.dismiss(task);
            return None;
        };
        let enclave = &mut self.world.enclaves[index];
        enclave.workers -= 1;
        if enclave.workers == 0 {
            self.enclave_by_number.remove(&enclave.number);
            self.unused_enclaves.push(index);
            enclave.locked_until = [0; 2];
        }
        self.mode.leave(&mut self.world, task, id)
    }

    #[inline]
    fn keep_house(&mut self, script: &impl Script, progress: Progress) -> Result<(), Error> {
        self.turns = self.turns.wrapping_add(1);
        if !self.turns.is_multiple_of(HOUSEKEEPING_TURNS) {
            return Ok(());
        }
        self.check_for_hang()?;
        match progress(script.progress()) {
            true => Ok(()),
            false => Err(Error::Interrupted),
        }
    }

    /// Idle responders of other enclaves keep the clock going, so a hang has to be looked for.
    #[cold]
    fn check_for_hang(&self) -> Result<(), Error> {
        let stranded = self.mode.stranded(&self.world);
        match self.alive > 0 && self.world.unreleased + stranded == self.alive {
            false => Ok(()),
            true if stranded == 0 => Err(Error::Stalled),
            true => Err(self.staffing.hang(&self.world.settings)),
        }
    }
}
