//! Takes the clients' requests through a server's stages.

use std::collections::VecDeque;

use enclavelab_costs::Settings;

use super::activity::Intake;
use super::clients::{Clients, Connection, whole};
use super::deck::Deck;
use super::sample::Part;
use super::stages::Stage;
use crate::Error;
use crate::agenda::Time;
use crate::calling::delegates;
use crate::engine::{Awaited, Orders, Place, Script, Step, Wait, WorkerId};
use crate::pricing::Demand;

/// The simulation pauses at the end of a round, once `requests` and `time` are both reached or
/// `most_requests` is.
#[derive(Clone, Copy, Default)]
pub struct Goal {
    pub requests: u64,
    pub time: Time,
    pub most_requests: u64,
    /// Rounds are this many requests, counted from `first`.
    pub round: u64,
    pub first: u64,
    /// It pauses then, whatever else holds.
    pub deadline: Option<Time>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Connection>,
    idle: Vec<WorkerId>,
}

struct Station {
    stage: Stage,
    deck: Deck,
    /// Entering the enclave again after an intake call that slept.
    resume_ns: f64,
    /// Each connection's queue.
    routes: Vec<usize>,
    owed_visits: f64,
    /// Its intake calls so far, and those of them that slept.
    intakes: [f64; 2],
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
    /// The work that follows the reply to the request being served.
    after: Option<Part>,
    slept: bool,
    /// Fractions carried over: of a request's calls, an intake's calls, a sleep, a packet and a
    /// device's reply.
    owed: [f64; 6],
}

enum Actor {
    Server(Server),
    /// Works and sleeps by turns.
    Ticker(Step),
    /// Carries replies to clients on other machines, and their next requests back.
    Network,
    /// Brings operations at a rate.
    Source,
}

pub struct Traffic {
    settings: Settings,
    stations: Vec<Station>,
    queues: Vec<Queue>,
    actors: Vec<Actor>,
    connections: usize,
    deck_size: usize,
    pub clients: Clients,
    network_idle: bool,
    now: Time,
    goal: Goal,
    reached: bool,
    pub answered: u64,
    /// Intake calls of the serving threads that were polls.
    pub polls: u64,
}

const NETWORK: WorkerId = 0;

impl Traffic {
    pub fn new(
        settings: &Settings,
        connections: usize,
        clients: Clients,
        deck_size: usize,
        orders: &mut Orders,
    ) -> Self {
        orders.start.push((NETWORK, Place::Remote));
        let mut actors = vec![Actor::Network];
        if clients.next_operation().is_some() {
            orders.start.push((actors.len(), Place::Remote));
            actors.push(Actor::Source);
        }
        Self {
            settings: *settings,
            stations: Vec::new(),
            queues: Vec::new(),
            actors,
            connections,
            deck_size,
            clients,
            network_idle: false,
            now: 0,
            goal: Goal::default(),
            reached: false,
            answered: 0,
            polls: 0,
        }
    }

    pub fn aim_at(&mut self, goal: Goal) {
        (self.goal, self.reached) = (goal, false);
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
        let (size, at_a_rate) = (self.deck_size, self.clients.next_operation().is_some());
        let deck = Deck::new(&stage, size, &self.settings, first as u64, at_a_rate);
        let resume_ns = match delegates(self.settings.calling, true) {
            true => 0.0,
            false => stage.wait.exit_ns / stage.wait.calls.max(1.0) / 2.0,
        };
        stage.wait = stage.wait.under(&self.settings, true);
        self.stations.push(Station {
            stage,
            deck,
            resume_ns,
            routes: routes.into_iter().map(|queue| first + queue).collect(),
            owed_visits: 0.0,
            intakes: [0.0; 2],
            spare,
        });
    }

    /// Each stage's intake calls, and those that slept, for each request answered so far.
    pub fn intakes(&self) -> impl Iterator<Item = [f64; 2]> {
        let each = |count: f64| count / self.answered.max(1) as f64;
        (self.stations.iter()).map(move |station| station.intakes.map(each))
    }

    pub fn add_ticker(&mut self, work_ns: u64, sleep_ns: u64, orders: &mut Orders) {
        orders.start.push((self.actors.len(), Place::Outside));
        self.actors.push(Actor::Ticker(Step {
            work_ns,
            wait: Wait::For(sleep_ns),
            awaited: Awaited::Timer,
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
        let goal = &self.goal;
        self.reached |= (self.answered - goal.first).is_multiple_of(goal.round)
            && (self.answered >= goal.most_requests
                || self.answered >= goal.requests && orders.now >= goal.time);
        if self.clients.hear(connection, orders.now) {
            self.forward(connection, 0, orders);
        } else if self.clients.next_in_flight().is_some() && std::mem::take(&mut self.network_idle)
        {
            orders.release.push(NETWORK);
        }
    }

    /// Delivers what has arrived, and waits until `next` has more.
    fn carry(&mut self, next: fn(&Clients) -> Option<Time>, orders: &mut Orders) -> Step {
        while let Some(connection) = self.clients.arrived(orders.now) {
            self.forward(connection, 0, orders);
        }
        Step {
            wait: next(&self.clients).map_or(Wait::Release, |due| Wait::For(due - orders.now)),
            ..Step::default()
        }
    }
}

impl Server {
    fn next(&mut self, worker: WorkerId, station: &mut Station, queue: &mut Queue) -> Step {
        if let Some(after) = self.after.take() {
            return self.work(&after);
        }
        let stage = &station.stage;
        let collecting = std::mem::take(&mut self.collecting);
        match stage.intake {
            Intake::Poll if collecting => std::mem::swap(&mut self.batch, &mut queue.waiting),
            Intake::Receive if collecting => self.batch.extend(queue.waiting.pop_front()),
            Intake::Handoff => self.batch.extend(queue.waiting.pop_front()),
            Intake::Poll | Intake::Receive => {}
        }
        self.serving = self.batch.pop_front();
        if self.serving.is_some() {
            let [mut before, after] = station.deck.deal().0;
            if std::mem::take(&mut self.slept) {
                before.demand.own_ns += station.resume_ns;
            }
            self.after = (after.demand.total_ns() + after.sleep_ns > 0.0).then_some(after);
            return self.work(&before);
        }
        self.collecting = true;
        station.intakes[0] += 1.0;
        station.intakes[1] += f64::from(u8::from(queue.waiting.is_empty()));
        let mut step = step(&stage.wait, &mut self.owed[1]);
        if queue.waiting.is_empty() {
            queue.idle.push(worker);
            (step.wait, step.holds) = (Wait::Release, stage.holds);
            step.work_ns += stage.sleeping_ns as u64;
            step.work_ns = step.work_ns.saturating_sub(station.resume_ns as u64);
            self.slept = true;
        }
        step
    }

    fn work(&mut self, part: &Part) -> Step {
        let mut step = step(&part.demand, &mut self.owed[0]);
        if whole(&mut self.owed[2], part.slept) > 0 {
            (step.wait, step.holds) = (Wait::For((part.sleep_ns / part.slept) as u64), true);
        }
        step.sends = whole(&mut self.owed[3], part.demand.sends);
        step.load_sends = whole(&mut self.owed[5], part.demand.load_sends);
        // Requests that were recorded in one sleep stay together.
        self.owed[4] += part.demand.device_waits;
        if self.owed[4] >= 1.0 && (step.wait != Wait::None || part.slept == 0.0) {
            step.awaited = Awaited::Device(whole(&mut self.owed[4], 0.0));
            if step.wait == Wait::None {
                step.wait = Wait::For(0);
            }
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
            Actor::Network => {
                let step = self.carry(Clients::next_in_flight, orders);
                self.network_idle = step.wait == Wait::Release;
                step
            }
            Actor::Source => self.carry(Clients::next_operation, orders),
            Actor::Ticker(step) => *step,
            Actor::Server(server) => {
                let station = &mut self.stations[server.station];
                let step = server.next(worker, station, &mut self.queues[server.queue]);
                self.polls += u64::from(server.collecting && station.stage.is_event_loop());
                step
            }
        }))
    }

    fn paused(&self) -> bool {
        self.reached || self.goal.deadline.is_some_and(|end| self.now >= end)
    }

    fn progress(&self) -> f64 {
        let requests = self.answered as f64 / self.goal.requests as f64;
        requests
            .min(self.now as f64 / self.goal.time as f64)
            .min(1.0)
    }
}

/// A step with a whole number of calls, so that their mean comes out right.
fn step(demand: &Demand, owed_calls: &mut f64) -> Step {
    let calls = whole(owed_calls, demand.calls);
    let own_ns = (demand.own_ns + 0.5) as u64;
    let mut step = Step {
        locked_ns: (demand.locked_ns + 0.5) as u64,
        engine_ns: (demand.engine_ns + 0.5) as u64,
        calls,
        ..Step::default()
    };
    if calls == 0 {
        // Time must pass, or a server that takes none would never let the clock move.
        step.work_ns = own_ns.max(1);
    } else {
        step.between_ns = own_ns.max(calls.into());
        step.host_ns = (demand.host_ns * f64::from(calls) / demand.calls + 0.5) as u64;
    }
    step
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
