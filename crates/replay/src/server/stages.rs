//! The groups of threads that a request passes through, and what it asks of each.

use super::activity::{Activity, Intake};
use super::order::Order;
use super::sample::Request;
use super::survey::Thread;
use super::timed::Timed;
use crate::pricing::Demand;

/// Rarer visits are simulated as more and lighter ones, so that a short simulation sees enough.
const RAREST_VISITS: f64 = 1.0 / 16.0;

/// In the order in which a request meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Waits for clients, and hands them on.
    Listener,
    /// Reads requests.
    Serving,
    /// Is handed work by the others.
    Helper,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub enclave: u32,
    /// Its part of the stage's work, in any unit.
    pub weight: f64,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub role: Role,
    pub intake: Intake,
    pub members: Vec<Member>,
    /// The share of requests that come here.
    pub visits: f64,
    /// For each visit; with the number of its sleeps, and the length of each.
    pub request: Demand,
    pub sleeps: f64,
    pub sleep_ns: f64,
    /// How real requests differ from that mean: each kind's count and demand. It may be empty.
    pub kinds: Vec<(f64, Request)>,
    pub order: Order,
    /// For each intake call, and what one that sleeps adds.
    pub wait: Demand,
    pub sleeping_ns: f64,
    /// An intake call that sleeps holds a responder.
    pub holds: bool,
    /// Event loops that accept a new connection for most requests, so that all get work in turn
    /// however few the clients.
    pub takes_turns: bool,
    pub timed: Timed,
}

/// Threads that the load does not drive.
#[derive(Clone, Debug, Default)]
pub struct Background {
    pub activity: Activity,
    pub threads: u32,
}

impl Stage {
    /// `pace` is target nanoseconds for each recorded one.
    pub fn new(role: Role, threads: &[&Thread], requests: f64, pace: f64) -> Self {
        let mut all = Activity::default();
        threads
            .iter()
            .for_each(|thread| all.merge(&thread.activity));
        let items = match role {
            Role::Serving => requests,
            _ => all.items().max(all.exchanges / 2.0).max(1.0),
        };
        let visits = (items / requests).clamp(RAREST_VISITS, 1.0);
        let intake = all.intake(items);
        let waits = &all.waits[intake as usize];

        // What depends on the items returned goes with them, and sleeping is paid as it happens.
        let (per_item_ns, sleeping_ns, variable_ns) = waits.variable_ns();
        let mut fixed = waits.demand;
        let kernel_ns = if fixed.host_ns > 0.0 {
            &mut fixed.host_ns
        } else {
            &mut fixed.own_ns
        };
        *kernel_ns = (*kernel_ns - variable_ns * pace).max(0.0);
        let others = all
            .waits
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != intake as usize);
        let work = others.fold(all.rest, |sum, (_, waits)| sum + waits.demand)
            + Demand::own(per_item_ns * waits.items * pace);

        // A request can take several intake calls, as when each has a connection of its own.
        let calls_per_visit = match intake {
            Intake::Handoff => items.min(requests),
            Intake::Poll | Intake::Receive => waits.items.max(items),
        } / (visits * requests);
        let sleeps = (all.sleeps / (visits * requests)).min(1.0);
        Self {
            role,
            intake,
            members: members(role, intake, threads),
            visits,
            request: work * (1.0 / (visits * requests)),
            sleeps,
            sleep_ns: all.sleep_ns / (sleeps * visits * requests).max(1.0),
            kinds: Vec::new(),
            order: Order::default(),
            wait: fixed * (calls_per_visit / waits.count.max(1.0)),
            sleeping_ns: sleeping_ns * pace * calls_per_visit.min(1.0),
            holds: waits.holding > waits.count / 2.0,
            takes_turns: role == Role::Serving
                && intake == Intake::Poll
                && all.accepts > requests / 2.0
                && threads.iter().all(|thread| !thread.fleeting),
            timed: Timed::new(&all, intake, requests, pace),
        }
    }

    /// A load generator's threads, each of which polls its share of the connections.
    pub fn clients(threads: u32, request_ns: f64) -> Self {
        let member = Member {
            enclave: 0,
            weight: 1.0,
        };
        Self {
            role: Role::Helper,
            intake: Intake::Poll,
            members: vec![member; threads as usize],
            visits: 1.0,
            request: Demand::own(request_ns),
            sleeps: 0.0,
            sleep_ns: 0.0,
            kinds: Vec::new(),
            order: Order::default(),
            wait: Demand::default(),
            sleeping_ns: 0.0,
            holds: false,
            takes_turns: false,
            timed: Timed::default(),
        }
    }

    pub fn is_event_loop(&self) -> bool {
        self.role == Role::Serving && self.intake == Intake::Poll
    }

    /// With `count` threads that share the work evenly. If each had an enclave, each gets one.
    pub fn with_threads(&self, count: u32, enclave_each: bool) -> Self {
        let recorded = self.members.iter().cycle();
        let members = recorded.zip(0..count).map(|(member, index)| Member {
            enclave: match enclave_each {
                true => u32::MAX - index,
                false => member.enclave,
            },
            weight: 1.0,
        });
        Self {
            members: members.collect(),
            ..self.clone()
        }
    }

    /// For threads that take over each other's connections. Which of them reads a request is
    /// chance, and so is how many a runtime makes to keep `processors` of them running.
    pub fn pool(&mut self, processors: usize) {
        self.members.truncate(processors.max(1));
        self.members.iter_mut().for_each(|each| each.weight = 1.0);
    }

    /// Keeps no more threads than can have work at once, unless they take turns.
    pub fn limit_to(&mut self, connections: usize) {
        if self.members.len() > connections && !self.takes_turns {
            self.members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            self.members.truncate(connections);
            self.members
                .iter_mut()
                .for_each(|member| member.weight = 1.0);
        }
    }
}

fn members(role: Role, intake: Intake, threads: &[&Thread]) -> Vec<Member> {
    let member = |thread: &&Thread| Member {
        enclave: thread.enclave,
        weight: match role {
            Role::Serving => thread.activity.requests,
            _ => thread.activity.cpu_ns.max(1.0),
        } / f64::from(thread.threads),
    };
    let mut members: Vec<_> = threads.iter().map(member).collect();
    if role != Role::Serving && intake == Intake::Handoff {
        // Helpers need not be alike, so no more work in parallel than the busiest one allowed.
        members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let total: f64 = members.iter().map(|member| member.weight).sum();
        members.truncate((total / members[0].weight).round() as usize);
    }
    members
}
