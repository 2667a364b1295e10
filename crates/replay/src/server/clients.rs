//! When requests arrive, and how long their clients wait for them.

use std::collections::VecDeque;

use serde::Serialize;

use crate::agenda::Time;

pub type Connection = usize;

/// Of an operation: from when its first request reaches the server to when its last reply leaves.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    pub p50_seconds: f64,
    pub p90_seconds: f64,
    pub p99_seconds: f64,
}

/// Operations that come at random, whatever the replies do. Each takes any free connection, or
/// waits for one.
struct Arrivals {
    mean_gap_ns: f64,
    next: f64,
    free: Vec<Connection>,
    waiting: VecDeque<Time>,
    random: fastrand::Rng,
}

#[derive(Clone, Copy, Default)]
struct Operation {
    began: Time,
    requests_left: u32,
}

pub struct Clients {
    /// Without them, each connection begins its next operation when the last is answered.
    arrivals: Option<Arrivals>,
    turnaround_ns: u64,
    requests_per_operation: f64,
    owed_requests: f64,
    operations: Vec<Operation>,
    /// When each connection's next request arrives, earliest first.
    in_flight: VecDeque<(Time, Connection)>,
    pub latencies_ns: Vec<u64>,
}

impl Clients {
    /// `rate` is in operations a second.
    pub fn new(
        connections: usize,
        turnaround_ns: u64,
        requests_per_operation: f64,
        rate: Option<f64>,
    ) -> Self {
        let mut clients = Self {
            arrivals: rate.map(|rate| Arrivals {
                mean_gap_ns: 1e9 / rate,
                next: 0.0,
                free: (0..connections).collect(),
                waiting: VecDeque::new(),
                random: fastrand::Rng::with_seed(1),
            }),
            turnaround_ns,
            requests_per_operation: requests_per_operation.max(1.0),
            owed_requests: 0.0,
            operations: vec![Operation::default(); connections],
            in_flight: VecDeque::new(),
            latencies_ns: Vec::new(),
        };
        if rate.is_none() {
            for connection in 0..connections {
                clients.begin(connection, 0);
                clients.in_flight.push_back((0, connection));
            }
        }
        clients
    }

    fn begin(&mut self, connection: Connection, began: Time) {
        self.operations[connection] = Operation {
            began,
            requests_left: whole(&mut self.owed_requests, self.requests_per_operation),
        };
    }

    /// The server has replied on the connection. Returns true if another operation was waiting for
    /// it, and so begins at once.
    pub fn hear(&mut self, connection: Connection, now: Time) -> bool {
        let operation = &mut self.operations[connection];
        operation.requests_left -= 1;
        let due = now + self.turnaround_ns;
        if operation.requests_left == 0 {
            self.latencies_ns.push(now - operation.began);
            if let Some(arrivals) = &mut self.arrivals {
                let Some(began) = arrivals.waiting.pop_front() else {
                    arrivals.free.push(connection);
                    return false;
                };
                self.begin(connection, began);
                return true;
            }
            self.begin(connection, due);
        }
        self.in_flight.push_back((due, connection));
        false
    }

    /// A connection on which a request has arrived by `now`.
    pub fn arrived(&mut self, now: Time) -> Option<Connection> {
        if self.in_flight.front().is_some_and(|&(due, _)| due <= now) {
            return self.in_flight.pop_front().map(|(_, connection)| connection);
        }
        let arrivals = self.arrivals.as_mut()?;
        while arrivals.next as Time <= now {
            let began = arrivals.next as Time;
            arrivals.next -= arrivals.mean_gap_ns * (1.0 - arrivals.random.f64()).ln();
            if arrivals.free.is_empty() {
                arrivals.waiting.push_back(began);
                continue;
            }
            let any = arrivals.random.usize(..arrivals.free.len());
            let connection = arrivals.free.swap_remove(any);
            self.begin(connection, began);
            return Some(connection);
        }
        None
    }

    /// When the next request in flight arrives.
    pub fn next_in_flight(&self) -> Option<Time> {
        self.in_flight.front().map(|&(due, _)| due)
    }

    /// When the next operation comes, if they come at a rate.
    pub fn next_operation(&self) -> Option<Time> {
        self.arrivals.as_ref().map(|arrivals| arrivals.next as Time)
    }

    /// `None` if no operation has ended.
    pub fn latency(&mut self) -> Option<Latency> {
        let all = &mut self.latencies_ns;
        let last = all.len().checked_sub(1)?;
        let mut at = |share: f64| {
            let rank = (last as f64 * share).round() as usize;
            *all.select_nth_unstable(rank).1 as f64 / 1e9
        };
        Some(Latency {
            p50_seconds: at(0.5),
            p90_seconds: at(0.9),
            p99_seconds: at(0.99),
        })
    }
}

/// The whole part of what is owed once `amount` is added, so that the mean comes out right.
pub fn whole(owed: &mut f64, amount: f64) -> u32 {
    *owed += amount;
    let whole = *owed as u32;
    *owed -= f64::from(whole);
    whole
}
