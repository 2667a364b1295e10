//! What a thread, or a group of them, did during the load.

use enclavelab_costs::is_poll;
use enclavelab_events::{Call, CallFlags, Kind, Sysno, Timing, Wait};

use super::timed::EagerReads;
use crate::pricing::{Demand, Priced, is_one_of};

/// A way of waiting for the next piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intake {
    /// A poll, which returns all that is ready.
    Poll,
    /// A blocking read or accept, made once for each request.
    Receive,
    /// A wait for another thread, made only when there is no work.
    Handoff,
}

/// Calls that are one [`Intake`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub count: f64,
    /// Pieces of work that they returned.
    pub items: f64,
    pub demand: Demand,
    /// Those that would hold a responder, and those that slept, with their items and kernel time.
    pub holding: f64,
    slept: [f64; 3],
    /// Sums over the others: 1, items, items², kernel time, and items x kernel time.
    awake: [f64; 5],
}

/// Fewer calls than this say too little about what their time depends on.
const FEWEST_SAMPLES: f64 = 20.0;

impl Waits {
    fn add(&mut self, demand: Demand, holds: bool, items: f64, timing: &Timing) {
        self.count += 1.0;
        self.items += items;
        self.demand += demand;
        self.holding += f64::from(u8::from(holds));
        let ns = timing.kernel_ns as f64;
        match timing.wait {
            Wait::None => add(&mut self.awake, [1.0, items, items * items, ns, items * ns]),
            _ => add(&mut self.slept, [1.0, items, ns]),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.items += other.items;
        self.demand += other.demand;
        self.holding += other.holding;
        add(&mut self.slept, other.slept);
        add(&mut self.awake, other.awake);
    }

    /// Recorded kernel time that each item adds to a call, by least squares, and that sleeping
    /// adds. Then the sum of both over all the calls.
    pub fn variable_ns(&self) -> (f64, f64, f64) {
        let [count, items, squares, ns, products] = self.awake;
        let [sleeps, slept_items, slept_ns] = self.slept;
        if count < FEWEST_SAMPLES {
            return (0.0, 0.0, 0.0);
        }
        let spread = squares - items * items / count;
        let mut per_item = 0.0;
        if spread > count {
            per_item = ((products - items * ns / count) / spread).clamp(0.0, ns / items);
        }
        let fixed = (ns - per_item * items) / count;
        let sleeping = (slept_ns - per_item * slept_items - fixed * sleeps).max(0.0);
        (
            per_item,
            sleeping / sleeps.max(1.0),
            per_item * self.items + sleeping,
        )
    }
}

fn add<const N: usize>(sums: &mut [f64; N], terms: [f64; N]) {
    sums.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += term);
}

#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Requests that it read from clients.
    pub requests: f64,
    /// Connections that it accepted.
    pub accepts: f64,
    /// Indexed by [`Intake`].
    pub waits: [Waits; 3],
    /// Everything else, and the sleeps that are part of that work, such as for a disk.
    pub rest: Demand,
    pub sleeps: f64,
    pub sleep_ns: f64,
    /// Waits that ran out, and calls that passed work to or from another thread.
    pub timeouts: f64,
    pub exchanges: f64,
    /// Recorded CPU time, and time queued for a core.
    pub cpu_ns: f64,
    pub preempted_ns: f64,
    /// Some wait of it would hold a responder.
    pub holds: bool,
    pub eager: EagerReads,
}

impl Activity {
    pub fn add_call(&mut self, call: &Call, timing: &Timing, priced: &Priced, socket: Socket) {
        self.cpu_ns += timing.work.user_ns as f64 + timing.kernel_ns as f64;
        self.preempted_ns += timing.work.preempted_ns as f64;
        self.requests += f64::from(u8::from(socket == Socket::Request));
        self.accepts += f64::from(u8::from(socket == Socket::Accept));
        self.timeouts += f64::from(u8::from(timing.wait == Wait::Timer));
        self.holds |= priced.holds && !matches!(timing.wait, Wait::None | Wait::Disk);
        let wakes = call.ready > 0 && !is_poll(call.number) || call.object.kind == Kind::EventFd;
        self.exchanges += f64::from(u8::from(
            wakes || timing.after != 0 || socket == Socket::Reply,
        ));

        self.eager.follow(call, timing, priced, socket);

        let blocking = !call.flags.contains(CallFlags::NONBLOCKING);
        let receives = matches!(socket, Socket::Request | Socket::Accept);
        let (intake, items) = if is_poll(call.number) && call.ready > 0 {
            (Intake::Poll, call.ready.into())
        } else if receives && blocking {
            (Intake::Receive, 1.0)
        } else if timing.wait == Wait::Peer {
            (Intake::Handoff, 1.0)
        } else {
            self.rest += priced.work + priced.call;
            let naps = is_one_of(call, [Sysno::nanosleep, Sysno::clock_nanosleep]);
            if timing.blocked_ns > 0
                && (timing.wait == Wait::Disk || naps || socket == Socket::Upstream)
            {
                self.sleeps += 1.0;
                self.sleep_ns += timing.blocked_ns as f64;
            }
            return;
        };
        // User time before a wait may be the end of a request, but clock reads there are the loop's.
        let user = Demand::own(priced.work.own_ns);
        let clock = Demand {
            own_ns: 0.0,
            ..priced.work
        };
        self.rest += user;
        self.waits[intake as usize].add(priced.call + clock, priced.holds, items, timing);
    }

    pub fn merge(&mut self, other: &Self) {
        self.requests += other.requests;
        self.accepts += other.accepts;
        for (waits, others) in self.waits.iter_mut().zip(&other.waits) {
            waits.merge(others);
        }
        self.rest += other.rest;
        self.sleeps += other.sleeps;
        self.sleep_ns += other.sleep_ns;
        self.timeouts += other.timeouts;
        self.exchanges += other.exchanges;
        self.cpu_ns += other.cpu_ns;
        self.preempted_ns += other.preempted_ns;
        self.holds |= other.holds;
        self.eager.merge(&other.eager);
    }

    pub fn demand(&self) -> Demand {
        (self.waits.iter()).fold(self.rest, |sum, waits| sum + waits.demand)
    }

    /// Pieces of work that it was given, for a thread that reads no requests itself.
    pub fn items(&self) -> f64 {
        let items = self.waits.iter().map(|waits| waits.items);
        items.fold(0.0, f64::max)
    }

    /// How it gets its `items` pieces of work.
    pub fn intake(&self, items: f64) -> Intake {
        // What eager reads found says nothing about how the thread waits.
        let items = (items - self.eager.requests()).max(items.min(1.0));
        let brings_most = |intake: &Intake| self.waits[*intake as usize].items >= items / 2.0;
        let found = [Intake::Poll, Intake::Receive]
            .into_iter()
            .find(brings_most);
        found.unwrap_or(Intake::Handoff)
    }
}

/// What a call means to the conversation on a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Socket {
    None,
    Accept,
    /// The first read since the connection was made or last written to.
    Request,
    Reply,
    /// Any call on a connection that the server made itself.
    Upstream,
}
