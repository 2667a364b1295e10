//! Closed-loop clients: each connection sends its next request when the last is answered.

use std::collections::VecDeque;

use enclavelab_costs::Settings;

use super::activity::Intake;
use super::stages::Stage;
use crate::Error;
use crate::agenda::Time;
use crate::engine::{Orders, Place, Script, Step, Wait, WorkerId};
use crate::pricing::Demand;

/// Requests vary by this much either way, or threads would keep in step as real ones never do.
const VARIATION: f64 = 0.3;
/// Multiples of it, less their whole parts, cover 0 to 1 more evenly than random numbers do.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

type Connection = usize;

/// The simulation pauses once both are reached, or `most_requests` is.
#[derive(Clone, Copy, Default)]
pub struct Goal {
    pub requests: u64,
    pub time: Time,
    pub most_requests: u64,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Connection>,
    idle: Vec<WorkerId>,
}

struct Station {
    stage: Stage,
    /// Each connection's queue.
    routes: Vec<usize>,
    owed_visits: f64,
    /// If its threads take turns: the queues that no connection has, longest unused first.
    spare: VecDeque<usize>,
}

#[derive(Default)]
struct Server {
    station: usize,
    queue: usize,
    /// It has just come back from its intake call.
    collecting: bool,
    batch: VecDeque<Connection>,
    serving: Option<Connection>,
    phase: f64,
    /// Fractions carried over: of a request's calls, an intake's calls, and a sleep.
    owed: [f64; 3],
}

enum Actor {
    Server(Server),
    /// Works and sleeps by turns.
    Ticker(Step),
    /// Carries replies to clients on other machines, and their next requests back.
    Network,
}

pub struct Traffic {
    settings: Settings,
    stations: Vec<Station>,
    queues: Vec<Queue>,
    actors: Vec<Actor>,
    connections: usize,
    turnaround_ns: u64,
    /// When each answered connection's next request arrives.
    in_flight: VecDeque<(Time, Connection)>,
    network_idle: bool,
    now: Time,
    pub goal: Goal,
    pub answered: u64,
    /// Intake calls of the serving threads that were polls.
    pub polls: u64,
}

const NETWORK: WorkerId = 0;

impl Traffic {
    pub fn new(
        settings: &Settings,
        connections: usize,
        turnaround_ns: u64,
        orders: &mut Orders,
    ) -> Self {
        orders.start.push((NETWORK, Place::Remote));
        Self {
            settings: *settings,
            stations: Vec::new(),
            queues: Vec::new(),
            actors: vec![Actor::Network],
            connections,
            turnaround_ns,
            in_flight: (0..connections).map(|connection| (0, connection)).collect(),
            network_idle: false,
            now: 0,
            goal: Goal::default(),
            answered: 0,
            polls: 0,
        }
    }

    /// Requests pass through stages in the order in which they are added.
    pub fn add_stage(&mut self, stage: &Stage, in_enclave: bool, orders: &mut Orders) {
        let first = self.queues.len();
        let shared = stage.intake == Intake::Handoff;
        for (index, member) in stage.members.iter().enumerate() {
            if !shared || index == 0 {
                self.queues.push(Queue::default());
            }
            let place = if in_enclave {
                Place::Enclave(member.enclave)
            } else {
                Place::Outside
            };
            orders.start.push((self.actors.len(), place));
            self.actors.push(Actor::Server(Server {
                station: self.stations.len(),
                queue: self.queues.len() - 1,
                phase: (self.actors.len() as f64 * std::f64::consts::SQRT_2).fract(),
                ..Server::default()
            }));
        }
        let weights: Vec<_> = stage.members.iter().map(|member| member.weight).collect();
        let spare: VecDeque<_> = match stage.takes_turns {
            true => (first + self.connections..self.queues.len()).collect(),
            false => VecDeque::new(),
        };
        let mut routes = match shared {
            true => vec![0; self.connections],
            false if !spare.is_empty() => (0..self.connections).collect(),
            false => share_out(self.connections, &weights),
        };
        // Which thread of one stage a connection has says nothing about which of the next.
        fastrand::Rng::with_seed(first as u64).shuffle(&mut routes);
        let mut stage = stage.clone();
        stage.request = stage.request.under(&self.settings, false);
        stage.wait = stage.wait.under(&self.settings, true);
        self.stations.push(Station {
            stage,
            routes: routes.into_iter().map(|queue| first + queue).collect(),
            owed_visits: 0.0,
            spare,
        });
    }

    pub fn add_ticker(&mut self, work_ns: u64, sleep_ns: u64, orders: &mut Orders) {
        orders.start.push((self.actors.len(), Place::Outside));
        self.actors.push(Actor::Ticker(Step {
            work_ns,
            wait: Wait::For(sleep_ns),
            ..Step::default()
        }));
    }

    /// Takes a request to the first station from `station` on that it visits.
    fn forward(&mut self, connection: Connection, station: usize, orders: &mut Orders) {
        for station in &mut self.stations[station..] {
            if whole(&mut station.owed_visits, station.stage.visits) > 0 {
                let route = &mut station.routes[connection];
                if let Some(next) = station.spare.pop_front() {
                    station.spare.push_back(std::mem::replace(route, next));
                }
                let queue = &mut self.queues[*route];
                queue.waiting.push_back(connection);
                orders.release.extend(queue.idle.pop());
                return;
            }
        }
        self.answered += 1;
        self.in_flight
            .push_back((orders.now + self.turnaround_ns, connection));
        if std::mem::take(&mut self.network_idle) {
            orders.release.push(NETWORK);
        }
    }

    fn carry(&mut self, orders: &mut Orders) -> Step {
        while let Some(&(_, connection)) =
            self.in_flight.front().filter(|(due, _)| *due <= orders.now)
        {
            self.in_flight.pop_front();
            self.forward(connection, 0, orders);
        }
        self.network_idle = self.in_flight.is_empty();
        let next = self.in_flight.front();
        Step {
            wait: next.map_or(Wait::Release, |(due, _)| Wait::For(due - orders.now)),
            ..Step::default()
        }
    }
}

impl Server {
    fn next(&mut self, worker: WorkerId, stage: &Stage, queue: &mut Queue) -> Step {
        let collecting = std::mem::take(&mut self.collecting);
        match stage.intake {
            Intake::Poll if collecting => std::mem::swap(&mut self.batch, &mut queue.waiting),
            Intake::Receive if collecting => self.batch.extend(queue.waiting.pop_front()),
            Intake::Handoff => self.batch.extend(queue.waiting.pop_front()),
            Intake::Poll | Intake::Receive => {}
        }
        self.serving = self.batch.pop_front();
        if self.serving.is_some() {
            self.phase = (self.phase + GOLDEN_RATIO).fract();
            let size = 1.0 + VARIATION * (2.0 * self.phase - 1.0);
            let mut step = step(&stage.request, size, &mut self.owed[0]);
            if whole(&mut self.owed[2], stage.sleeps) > 0 {
                (step.wait, step.holds) = (Wait::For(stage.sleep_ns as u64), true);
            }
            return step;
        }
        self.collecting = true;
        let mut step = step(&stage.wait, 1.0, &mut self.owed[1]);
        if queue.waiting.is_empty() {
            queue.idle.push(worker);
            (step.wait, step.holds) = (Wait::Release, stage.holds);
            step.work_ns += stage.sleeping_ns as u64;
        }
        step
    }
}

impl Script for Traffic {
    fn next(&mut self, worker: WorkerId, orders: &mut Orders) -> Result<Option<Step>, Error> {
        self.now = orders.now;
        if let Actor::Server(server) = &mut self.actors[worker]
            && let Some(connection) = server.serving.take()
        {
            let next_station = server.station + 1;
            self.forward(connection, next_station, orders);
        }
        Ok(Some(match &mut self.actors[worker] {
            Actor::Network => self.carry(orders),
            Actor::Ticker(step) => *step,
            Actor::Server(server) => {
                let stage = &self.stations[server.station].stage;
                let step = server.next(worker, stage, &mut self.queues[server.queue]);
                self.polls += u64::from(server.collecting && stage.is_event_loop());
                step
            }
        }))
    }

    fn paused(&self) -> bool {
        self.answered >= self.goal.most_requests
            || self.answered >= self.goal.requests && self.now >= self.goal.time
    }

    fn progress(&self) -> f64 {
        let requests = self.answered as f64 / self.goal.requests as f64;
        requests
            .min(self.now as f64 / self.goal.time as f64)
            .min(1.0)
    }
}

/// A step with a whole number of calls, so that their mean comes out right.
fn step(demand: &Demand, size: f64, owed_calls: &mut f64) -> Step {
    let calls = whole(owed_calls, demand.calls);
    let own_ns = (demand.own_ns * size + 0.5) as u64;
    let mut step = Step {
        locked_ns: (demand.locked_ns * size + 0.5) as u64,
        engine_ns: (demand.engine_ns * size + 0.5) as u64,
        calls,
        ..Step::default()
    };
    if calls == 0 {
        // Time must pass, or a server that takes none would never let the clock move.
        step.work_ns = own_ns.max(1);
    } else {
        step.between_ns = own_ns.max(calls.into());
        step.host_ns = (demand.host_ns * size * f64::from(calls) / demand.calls + 0.5) as u64;
    }
    step
}

fn whole(owed: &mut f64, amount: f64) -> u32 {
    *owed += amount;
    let whole = *owed as u32;
    *owed -= f64::from(whole);
    whole
}

/// The owner of each of `count` things, in proportion to `weights`.
fn share_out(count: usize, weights: &[f64]) -> Vec<usize> {
    let total: f64 = weights.iter().sum();
    let mut owners = Vec::with_capacity(count);
    let mut so_far = 0.0;
    for (owner, weight) in weights.iter().enumerate() {
        so_far += weight;
        // With a thread for each connection, unequal weights must not give one thread two.
        let end = match count == weights.len() {
            true => owner + 1,
            false => (so_far / total * count as f64).round() as usize,
        };
        owners.resize(end, owner);
    }
    owners
}
