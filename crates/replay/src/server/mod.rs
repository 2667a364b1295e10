//! A server's peak throughput, and its latency.
//!
//! Its trace cannot simply be replayed: a slower server finds more requests ready at each poll,
//! and wakes its threads in another order. So [`Server::measure`] takes from the load's window what
//! each request and each poll demands, and [`Server::simulate`] has clients bring the requests.
//!
//! The native side goes through the same simulation, so a slowdown compares two peaks. Clients are
//! on another machine, and answer after the CPU time that the load took for each request. With one
//! connection, the peak therefore includes the client's own time.
//!
//! Limits:
//! - A server's own locks are not simulated. One that a global lock limits, such as threaded
//!   Python, gets too high a peak on both sides, and a guest is not charged for the wake-ups that
//!   its locks cause.
//! - An event loop's waits for upstream servers are left out.
//! - A request's native cost is as recorded. A lightly loaded server pays for colder caches than it
//!   would at its peak, which makes the slowdown look smaller.
//! - An event loop answers each request before it starts the next. One that holds a poll's replies
//!   back to send them together, as redis does, has a somewhat higher p50 under load.

mod activity;
mod clients;
mod connections;
mod deck;
mod order;
mod roles;
mod sample;
mod stages;
mod survey;
mod timed;
mod traffic;
mod warmth;

use std::io::{Read, Seek};

use enclavelab_costs::Settings;
use enclavelab_profile::{Reader, Summary};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::calling::Staffing;
use crate::engine::Engine;
use crate::pricing::scheduled;
use crate::{Bill, Error, Model, Overhead, Progress};
use activity::Intake;
use clients::Clients;
pub use clients::Latency;
use stages::{Background, Role, Stage};
use survey::{Survey, Thread};
pub use timed::Retimed;
use traffic::{Goal, Traffic};
pub use warmth::Steadiness;

/// Background work is simulated in turns of this length.
const TICK_NS: f64 = 10e6;
/// The part measured lasts for this many time slices and requests, so that chance evens out.
const SLICES: f64 = 150.0;
const FEWEST_REQUESTS: u64 = 2000;
const MOST_REQUESTS: u64 = 200_000;
const WARM_UP_DIVISOR: u64 = 5;
/// Requests in a round of a stage's deck. Only whole rounds are measured.
const ROUND: u64 = 1000;
/// The tail of a queue settles far more slowly than a throughput does, so arrivals at a rate are
/// measured for so many requests, or for so long if that is fewer, and in longer rounds.
const REQUESTS_AT_A_RATE: u64 = 60_000;
const SECONDS_AT_A_RATE: f64 = 100.0;
const ROUND_AT_A_RATE: u64 = 5000;

/// How the server is run and loaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scenario {
    /// `None` for as many as the recording shows.
    pub connections: Option<u32>,
    /// Threads that read requests. Any number but the recorded one is an extrapolation.
    pub threads: Option<u32>,
    /// The client's CPU time for each request, as recorded.
    pub client_ns: f64,
    /// Client threads that share the machine. With 0 the clients are elsewhere, and never queue.
    pub client_threads: u32,
    /// How many times shorter than usual to simulate, for a rougher figure. 0 counts as 1.
    pub shortened: u32,
    /// Requests, one after another, that make an operation. Less than 1 counts as 1.
    pub requests_per_operation: f64,
    /// Operations a second, arriving at random. `None` for clients that each wait for their reply.
    pub rate: Option<f64>,
}

/// What the window shows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Window {
    /// Times that a client's bytes followed a reply or a new connection.
    pub requests: u64,
    pub connections: u32,
    /// `event-loop`, `thread-per-connection` or `thread-pool`, if there were requests.
    pub design: Option<&'static str>,
    pub serving_threads: u32,
    pub helper_threads: u32,
    pub background_threads: u32,
    /// Their CPU time as priced. No request waits for it.
    pub background_ns: f64,
    /// The processes that the serving threads belong to.
    pub serving_processes: u32,
    /// The most of the window that a thread driven by the load was not waiting for work.
    pub busiest_share: f64,
    pub steadiness: Steadiness,
}

/// A window's requests, served as fast as the clients bring them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Peak {
    pub elapsed_ns: f64,
    /// Scaled to the window's requests.
    pub overhead: Overhead,
    /// For an event loop.
    pub requests_per_poll: Option<f64>,
    pub retimed: Retimed,
    /// `None` if the clients share the machine.
    pub latency: Option<Latency>,
    pub connections: u32,
}

/// A server's priced demand. It is small, and holds for every calling mode and machine shape.
#[derive(Clone, Debug)]
pub struct Server {
    pub window: Window,
    pub bill: Bill,
    native: bool,
    stages: Vec<Stage>,
    background: Background,
    window_ns: f64,
    /// Each serving thread has an enclave to itself.
    enclave_each: bool,
    /// The most threads of a serving enclave that sit in blocking calls and belong to no stage.
    parked: u32,
}

impl Server {
    pub fn measure<R: Read + Seek>(
        mut reader: Reader<R>,
        model: &Model,
        progress: Progress,
    ) -> Result<Self, Error> {
        let survey = Survey::take(&mut reader, model, progress)?;
        Ok(Self::from_survey(survey, reader.summary(), model))
    }

    fn from_survey(survey: Survey, summary: &Summary, model: &Model) -> Self {
        let activities = || survey.threads.iter().map(|thread| &thread.activity);
        let requests: f64 = activities().map(|activity| activity.requests).sum();
        let cpu_ns: f64 = activities().map(|activity| activity.cpu_ns).sum();
        let with_role = |role| -> Vec<&Thread> {
            let has_it = |thread: &&Thread| thread.role == role;
            survey.threads.iter().filter(has_it).collect()
        };
        let totals = summary.window.as_ref().unwrap_or(&summary.whole);
        let window_ns = (totals.elapsed_ns as f64 * survey.steady_share).max(1.0);
        let with_recorder = 1.0 + totals.recorder_ns as f64 * survey.steady_share / cpu_ns.max(1.0);

        let mut window = Window {
            requests: requests as u64 + survey.steadiness.warm_up_requests,
            steadiness: survey.steadiness,
            connections: survey.peak_connections.max(1),
            ..Window::default()
        };
        let mut stages = Vec::new();
        for role in [Role::Listener, Role::Serving, Role::Helper] {
            let threads = with_role(Some(role));
            if threads.is_empty() || requests == 0.0 {
                continue;
            }
            for Thread {
                activity, threads, ..
            } in &threads
            {
                let busy_ns =
                    activity.cpu_ns * with_recorder + activity.preempted_ns + activity.sleep_ns;
                let share = busy_ns / f64::from(*threads) / window_ns;
                window.busiest_share = window.busiest_share.max(share.min(1.0));
            }
            let mut stage = Stage::new(role, &threads, requests, model.settings.native_ns(1));
            let sample = match role {
                Role::Serving => Some(&survey.samples.served),
                Role::Helper => Some(&survey.samples.handed),
                Role::Listener => None,
            };
            if let Some(sample) = sample {
                let kinds = sample.kinds();
                if kinds.iter().map(|(count, _)| count).sum::<f64>() >= requests / 2.0 {
                    (stage.kinds, stage.order) = (kinds, sample.order.clone());
                }
            }
            let mut count: u32 = threads.iter().map(|thread| thread.threads).sum();
            if stage.is_event_loop() && roles::share_connections(&threads) {
                stage.pool(summary.processors().unwrap_or(usize::MAX));
                count = stage.members.len() as u32;
            }
            if role == Role::Serving {
                window.serving_threads = count;
                window.design = Some(match stage.intake {
                    Intake::Poll => "event-loop",
                    Intake::Receive => "thread-per-connection",
                    Intake::Handoff => "thread-pool",
                });
            } else {
                window.helper_threads += count;
            }
            stages.push(stage);
        }

        let (mut background, mut parked) = (Background::default(), FxHashMap::default());
        for thread in with_role(None) {
            background.activity.merge(&thread.activity);
            background.threads += thread.threads;
            *parked.entry(thread.enclave).or_insert(0) +=
                u32::from(thread.activity.holds && !thread.fleeting);
        }
        window.background_threads = background.threads;
        window.background_ns = survey.background_ns;
        let serving = with_role(Some(Role::Serving));
        let processes: FxHashSet<u32> = serving.iter().map(|thread| thread.enclave).collect();
        window.serving_processes = processes.len() as u32;
        let one_each = processes.len() > 1 && window.serving_processes == window.serving_threads;
        let alone = |thread: &&Thread| {
            let process = &summary.processes[thread.enclave as usize];
            process.parent.is_some() && process.peak_threads <= 1
        };
        let parked = serving
            .iter()
            .filter_map(|thread| parked.get(&thread.enclave));
        Self {
            window,
            native: model.native,
            stages,
            background,
            window_ns,
            enclave_each: one_each || serving.iter().all(alone),
            parked: parked.copied().max().unwrap_or(0),
            bill: survey.bill,
        }
    }

    /// Only the calling mode, its knobs and the machine's shape and scheduling are taken from
    /// `settings`. The prices are those that were measured with.
    pub fn simulate(
        &self,
        settings: &Settings,
        scenario: &Scenario,
        progress: Progress,
    ) -> Result<Peak, Error> {
        if self.stages.is_empty() {
            return Err(Error::NoRequests);
        }
        let settings = scheduled(*settings, self.native);
        let connections = scenario
            .connections
            .unwrap_or(self.window.connections)
            .max(1);
        let mut stages = self.stages_for(scenario, connections);
        let mut engine = Engine::new(&settings, self.staffing(&stages, &settings)?)?;

        let client_ns = scenario.client_ns / settings.cpu_speed;
        let turnaround_ns = match scenario.client_threads {
            0 => (client_ns + settings.wake_latency_ns + settings.peer_wake_ns()) as u64,
            _ => 0,
        };
        let answer_ns = (scenario.rate.is_none()).then_some(client_ns + settings.wake_latency_ns);
        for stage in &mut stages {
            timed::race(stage, &settings, answer_ns);
        }
        let orders = &mut engine.orders;
        let shortened = u64::from(scenario.shortened.max(1));
        let (count, each) = (
            connections as usize,
            scenario.requests_per_operation.max(1.0),
        );
        let fewest = FEWEST_REQUESTS.max(20 * u64::from(connections));
        let (requests, round, slices) = match scenario.rate {
            None => (fewest, ROUND, SLICES),
            Some(rate) => {
                let requests = ((SECONDS_AT_A_RATE * rate * each) as u64).min(REQUESTS_AT_A_RATE);
                (
                    requests.max(fewest),
                    requests.clamp(fewest.min(ROUND_AT_A_RATE), ROUND_AT_A_RATE),
                    0.0,
                )
            }
        };
        let round = (round / shortened).max(1);
        let clients = Clients::new(count, turnaround_ns, each, scenario.rate);
        let mut traffic = Traffic::new(&settings, count, clients, round as usize, orders);
        for stage in &stages {
            traffic.add_stage(stage, true, orders);
        }
        if scenario.client_threads > 0 {
            let clients = Stage::clients(scenario.client_threads.min(connections), client_ns);
            traffic.add_stage(&clients, false, orders);
        }
        let cores_kept_busy = self.background.activity.cpu_ns / self.window_ns;
        let tickers = cores_kept_busy.ceil().min(self.background.threads.into());
        for _ in 0..tickers as u32 {
            let work_ns = self.background.activity.demand().total_ns() / self.window_ns * TICK_NS;
            let sleep_ns = (1.0 - cores_kept_busy / tickers).max(0.0) * TICK_NS;
            traffic.add_ticker((work_ns / tickers) as u64 + 1, sleep_ns as u64, orders);
        }

        let mut run = |traffic: &mut Traffic, divisor: u64| {
            let round = if divisor == 1 { round } else { 1 };
            let divisor = divisor * shortened;
            // Arrivals at a rate never end, even if the replies do.
            let long_ns = |rate: f64| (10e9 * requests as f64 / (rate * each)) as u64;
            let deadline = (scenario.rate).map(|rate| engine.now().saturating_add(long_ns(rate)));
            traffic.clients.latencies_ns.clear();
            traffic.aim_at(Goal {
                requests: traffic.answered + requests / divisor,
                time: engine.now() + (slices * settings.time_slice_ns) as u64 / divisor,
                most_requests: traffic.answered + MOST_REQUESTS.max(requests) / divisor,
                round,
                first: traffic.answered,
                deadline,
            });
            engine.run(traffic, progress)?;
            Ok::<_, Error>((
                engine.now(),
                engine.overhead(),
                traffic.answered,
                traffic.polls,
            ))
        };
        let (start, earlier, answered_before, polls_before) = run(&mut traffic, WARM_UP_DIVISOR)?;
        let (end, overhead, answered, polls) = run(&mut traffic, 1)?;
        let (answered, polls) = ((answered - answered_before) as f64, polls - polls_before);
        let scale = self.window.requests as f64 / answered;
        let recorded_rate = self.stages[0].timed.requests / self.window_ns;
        let retimed = Retimed::new(
            &stages,
            traffic.intakes(),
            self.window.requests as f64,
            &settings,
            recorded_rate * (end - start) as f64 / answered,
            self.bill.native_ns + self.bill.added.total(),
        );
        Ok(Peak {
            retimed,
            elapsed_ns: (end - start) as f64 * scale,
            overhead: overhead.since(&earlier, scale),
            requests_per_poll: (polls > 0).then(|| answered / polls as f64),
            latency: (traffic.clients.latency()).filter(|_| scenario.client_threads == 0),
            connections,
        })
    }

    fn stages_for(&self, scenario: &Scenario, connections: u32) -> Vec<Stage> {
        let adapt = |stage: &Stage| {
            let mut stage = match scenario.threads {
                Some(count) if stage.role == Role::Serving => {
                    let count = if stage.takes_turns {
                        count
                    } else {
                        count.min(connections)
                    };
                    stage.with_threads(count.max(1), self.enclave_each)
                }
                _ => stage.clone(),
            };
            stage.limit_to(connections as usize);
            stage
        };
        self.stages.iter().map(adapt).collect()
    }

    /// Before the load comes, all of a server's threads wait at once. If that takes every
    /// responder it hangs, however well it would run once busy.
    fn staffing(&self, stages: &[Stage], settings: &Settings) -> Result<Staffing, Error> {
        let mut by_enclave = FxHashMap::<u32, (u32, u32)>::default();
        for stage in stages {
            for member in &stage.members {
                let (workers, holders) = by_enclave.entry(member.enclave).or_default();
                *workers += 1;
                *holders += u32::from(stage.holds);
            }
        }
        let workers = || by_enclave.values().map(|&(workers, _)| workers);
        let needed = by_enclave
            .values()
            .map(|&(workers, holders)| workers.min(holders + 1));
        let needed = needed.max().unwrap_or(1);
        let staffing = Staffing {
            in_one_enclave: needed,
            in_all: workers().sum(),
            parked: self.parked,
        };
        staffing.check_room_for(needed, settings)?;
        Ok(staffing)
    }
}
