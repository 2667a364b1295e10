//! A request, its outcome, and the way from one to the other.

use std::collections::BTreeMap;

use enclavelab_costs::Settings;
use enclavelab_replay::Progress;
use enclavelab_tiles::{Memory, Role, Stats};
use serde::{Deserialize, Serialize};

use crate::machine::Layout;
use crate::program::{Boundary, Setup};
use crate::trace::Trace;
use crate::workloads::{Source, Workload};
use crate::{Chip, Design, Error, Split, Time};

#[derive(Clone, Debug, Deserialize)]
pub struct Request<W = Workload> {
    pub chip: Chip,
    pub design: Design,
    pub workers: usize,
    pub workload: W,
    #[serde(default)]
    pub boundary: Boundary,
    #[serde(default)]
    pub seed: u64,
    /// Whether to keep a timeline.
    #[serde(default)]
    pub trace: bool,
    /// Settings of the cost model, whose exit then stands in for `enclave.transition_cycles`.
    #[serde(default)]
    pub platform: Option<BTreeMap<String, f64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// Those that ran. `sse-software` may have fewer worker cores than workers were asked for.
    pub workers: usize,
    /// Those that had work, or 1 if none had. Means are taken over these.
    pub busy_workers: usize,
    pub engines: usize,
    pub requests: u64,
    /// Until the last worker finished.
    pub elapsed_ps: Time,
    /// Requests a second; for a recording, its load's operations or its runs, in the workers' mean
    /// time: a real load does not run out for the fast ones.
    pub throughput: f64,
    /// Each worker's time until it finished, added up. The split's parts add up to it.
    pub worker_ps: Time,
    pub split: Split,
    /// The part of the split's `work` that was spent waiting for locks.
    pub lock_wait_ps: Time,
    pub calls: u64,
    /// Calls that exited or went to a responder.
    pub crossings: u64,
    pub context_switches: u64,
    pub instructions: u64,
    /// Line accesses that were simulated.
    pub accesses: u64,
    pub memory: Stats,
    /// The timeline, as trace-event JSON.
    pub trace: Option<String>,
}

impl<W> Request<W> {
    fn costs(&self) -> Result<Settings, Error> {
        let mut costs = Settings::default();
        let Some(platform) = &self.platform else {
            let enclave = &self.chip.enclave;
            let cycles = enclave.transition_cycles * f64::from(enclave.transitions_per_call);
            costs.ocall_ns = cycles * 1e9 / self.chip.core.clock_hz;
            return Ok(costs);
        };
        for (name, &value) in platform {
            let refuse = |error| Error::setting(format!("platform.{name}"), format!("{error}"));
            costs.set(name, value).map_err(refuse)?;
        }
        Ok(costs)
    }
}

pub fn simulate<W: Source>(request: &Request<W>, progress: Progress) -> Result<Outcome, Error> {
    let Request { chip, design, .. } = request;
    let setup = Setup {
        workers: design.workers(chip, request.workers)?,
        boundary: request.boundary,
        seed: request.seed,
        line_bytes: chip.line_bytes.into(),
        word_bytes: chip.word_bytes.into(),
    };
    let costs = request.costs()?;
    let programs = request.workload.programs(&setup)?;
    let layout = Layout::new(chip, *design, setup.workers);
    let mut config = chip.memory(*design);
    config.placement = layout.placement();
    let mut memory = Memory::new(&config, &layout.agents)?;

    let mut start = 0;
    if chip.warmup_requests > 0 {
        let seed = !setup.seed;
        let others = request.workload.programs(&Setup { seed, ..setup })?;
        let mut machine = layout.machine(&mut memory, &costs, others.workers, 0);
        machine.quota = chip.warmup_requests.into();
        machine.run(&mut |_| progress(0.0))?;
        drop(machine);
        start = memory.stats().elapsed_ps;
        memory.reset_stats(start);
    }

    let mut machine = layout.machine(&mut memory, &costs, programs.workers, start);
    machine.trace = request.trace.then(|| Trace::new(layout.names()));
    if !machine.run(progress)? {
        let problem = "deadlocks: a worker waits for a lock that is never released";
        return Err(Error::setting("workload", problem));
    }
    let trace = machine.trace.as_ref().map(Trace::to_json);
    let totals = std::mem::take(&mut machine.totals);
    drop(machine);
    let memory = memory.stats();
    let elapsed_ps = totals.finishes.iter().copied().max().unwrap_or(0);
    let worker_ps = totals.finishes.iter().sum();
    let busy = totals.finishes.iter().filter(|&&time| time > 0).count();
    let busy_workers = busy.max(1);
    let mean_ps = worker_ps as f64 / busy_workers as f64;
    let operations = totals.requests as f64 * programs.operations_per_request;
    let engines = layout.agents.iter().filter(|it| it.role == Role::Engine);
    Ok(Outcome {
        workers: setup.workers,
        busy_workers,
        engines: engines.count(),
        requests: totals.requests,
        elapsed_ps,
        throughput: operations * 1e12 / mean_ps.max(1.0),
        worker_ps,
        split: totals.split,
        lock_wait_ps: totals.lock_wait,
        calls: totals.calls,
        crossings: totals.crossings,
        context_switches: totals.context_switches,
        instructions: totals.instructions,
        accesses: memory.accesses,
        memory,
        trace,
    })
}
