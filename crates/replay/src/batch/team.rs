//! A batch job condensed to its sums, to ask what another number of threads would do.

use enclavelab_costs::{Settings, Waker};
use serde::{Deserialize, Serialize};

use super::threads::{Entry, Flags};
use crate::calling::Staffing;
use crate::engine::{Engine, Lock, Orders, Place, Script, Step, WorkerId};
use crate::machine::GuestCosts;
use crate::pricing::scheduled;
use crate::{Error, Model, Progress};

/// The part simulated lasts for this many time slices, so that chance evens out.
const SLICES: f64 = 100.0;
const MOST_STEPS: f64 = 100_000.0;
/// Steps are no longer than this, so that threads meet at locks in small turns.
const LONGEST_STEP_NS: f64 = 100_000.0;
/// Steps vary by this much either way, or threads would keep in step as real ones never do.
const VARIATION: f64 = 0.3;

/// All of a replay's work, as its calling mode has it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Team {
    /// How many equally busy threads the work is worth. Idle threads count for nothing.
    pub threads: u32,
    pub own_ns: f64,
    /// The responders' time, and the calls that they make.
    pub host_ns: f64,
    pub calls: f64,
    pub library_os_lock_ns: f64,
    pub paging_lock_ns: f64,
    /// The encryption engine's time.
    pub engine_ns: f64,
    /// How often one of a guest's threads wakes all of the others from a halt, as at a barrier.
    pub meetings: f64,
}

#[derive(Default)]
pub struct Tally {
    team: Team,
    /// Over the threads that have ended: their times, and the squares of those.
    sum_ns: f64,
    squares: f64,
}

impl Tally {
    /// Returns the entry's time.
    #[inline(always)]
    pub fn add(&mut self, entry: &Entry) -> f64 {
        let own_ns = f64::from(entry.work_ns + entry.call_ns);
        self.team.own_ns += own_ns;
        self.team.host_ns += f64::from(entry.host_ns);
        self.team.engine_ns += f64::from(entry.engine_ns);
        self.team.calls += f64::from(entry.calls);
        match entry.flags.contains(Flags::PAGING) {
            true => self.team.paging_lock_ns += f64::from(entry.locked_ns),
            false => self.team.library_os_lock_ns += f64::from(entry.locked_ns),
        }
        own_ns + f64::from(entry.host_ns)
    }

    pub fn end_thread(&mut self, ns: f64) {
        self.sum_ns += ns;
        self.squares += ns * ns;
    }

    pub fn team(&self, most_at_once: u32) -> Team {
        let threads = (self.sum_ns * self.sum_ns / self.squares).round() as u32;
        Team {
            threads: threads.min(most_at_once).max(1),
            ..self.team
        }
    }
}

/// The vCPUs that one of `threads` has to wake when they meet.
fn others(threads: u32, settings: &Settings) -> f64 {
    f64::from(threads.min(settings.hardware_threads()).saturating_sub(1))
}

impl Team {
    /// With what the replay's scheduler charged a guest. Its devices and packets are part of the
    /// work that is shared. Its threads are taken to wake each other all at once.
    pub(super) fn in_guest(mut self, costs: &GuestCosts, settings: &Settings) -> Self {
        self.own_ns +=
            costs.wake_up_ns + costs.notification_ns + costs.load_ipis * settings.ipi_ns();
        let others = others(self.threads, settings);
        if others > 0.0 {
            self.meetings = (costs.ipis - costs.load_ipis) / others;
        }
        self
    }

    /// A meeting delays the job until its last thread runs. The IPIs are sent one by one.
    fn meetings_ns(&self, threads: u32, settings: &Settings) -> f64 {
        let others = others(threads, settings);
        if others == 0.0 {
            return 0.0;
        }
        let resume_ns = settings.wake_up(Waker::Thread, f64::INFINITY).cpu_ns;
        self.meetings * ((others - 0.5) * settings.ipi_ns() + resume_ns)
    }

    /// How long the work takes if `threads` share it, and wait only for cores, responders, the
    /// enclave's locks, the encryption engine and a guest's wake-ups. With `process_each` they
    /// have a process each.
    pub fn elapsed_ns(
        &self,
        model: &Model,
        threads: u32,
        process_each: bool,
        progress: Progress,
    ) -> Result<f64, Error> {
        let total_ns = self.own_ns + self.host_ns;
        let meetings_ns = self.meetings_ns(threads, &model.settings);
        if total_ns < 1.0 {
            return Ok(meetings_ns);
        }
        let settings = scheduled(model.settings, model.native);
        let threads = threads.max(1);
        let enclave_each = process_each && !model.shares_enclave();
        let staffing = Staffing {
            in_one_enclave: if enclave_each { 1 } else { threads },
            in_all: threads,
            parked: 0,
        };
        let mut engine = Engine::new(&settings, staffing)?;
        let start = |worker| {
            (
                worker as WorkerId,
                Place::Enclave(worker * u32::from(enclave_each)),
            )
        };
        engine.orders.start.extend((0..threads).map(start));

        let steps = self.calls.max(total_ns / LONGEST_STEP_NS);
        let running = f64::from(threads.min(settings.hardware_threads()));
        let wanted = SLICES * settings.time_slice_ns * running * steps / total_ns;
        let simulated = wanted.min(MOST_STEPS).max(100.0 * f64::from(threads)) as u64;
        let mut sharing = Sharing {
            team: *self,
            steps,
            simulated,
            issued: 0,
            random: fastrand::Rng::with_seed(0),
        };
        engine.run(&mut sharing, progress)?;
        // Each thread is in the middle of a step.
        let done = sharing.issued as f64 - f64::from(threads) / 2.0;
        Ok(engine.now() as f64 * steps / done + meetings_ns)
    }
}

/// Whichever thread is free takes the next of `steps` like parts of the work.
struct Sharing {
    team: Team,
    steps: f64,
    simulated: u64,
    issued: u64,
    random: fastrand::Rng,
}

impl Script for Sharing {
    fn next(&mut self, _: WorkerId, _: &mut Orders) -> Result<Option<Step>, Error> {
        // A thread that is alone never lets the engine pause, so it has to end.
        if self.paused() {
            return Ok(None);
        }
        let team = &self.team;
        let calls_by = |step: u64| (step as f64 * team.calls / self.steps) as u64;
        let calls = (calls_by(self.issued + 1) - calls_by(self.issued)) as u32;
        self.issued += 1;
        let share = (1.0 + VARIATION * (2.0 * self.random.f64() - 1.0)) / self.steps;
        // The busier lock is the one that limits.
        let (lock, locked_ns) = match team.paging_lock_ns > team.library_os_lock_ns {
            true => (Lock::Paging, team.paging_lock_ns),
            false => (Lock::LibraryOs, team.library_os_lock_ns),
        };
        Ok(Some(Step {
            work_ns: ((team.own_ns * share + 0.5) as u64).max(1),
            locked_ns: (locked_ns * share + 0.5) as u64,
            lock,
            engine_ns: (team.engine_ns * share + 0.5) as u64,
            calls,
            host_ns: (team.host_ns * f64::from(calls) / team.calls.max(1.0) + 0.5) as u64,
            ..Step::default()
        }))
    }

    fn paused(&self) -> bool {
        self.issued >= self.simulated
    }

    fn progress(&self) -> f64 {
        self.issued as f64 / self.simulated as f64
    }
}
