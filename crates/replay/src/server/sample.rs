//! What each request demanded, before its reply and after, kept in bounded space.

use std::ops::{Add, AddAssign, Mul};

use enclavelab_events::{Call, CallFlags, Kind};
use rustc_hash::FxHashMap;

use super::activity::{Activity, Socket};
use super::order::Order;
use crate::pricing::{Demand, Priced};

/// A stretch of one thread's work, and its sleeps, such as for a disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part {
    pub demand: Demand,
    /// 1 if it slept at all. In a mean, the share that did.
    pub slept: f64,
    pub sleep_ns: f64,
}

impl AddAssign<Demand> for Part {
    fn add_assign(&mut self, demand: Demand) {
        self.demand += demand;
    }
}

impl Part {
    /// Takes over what `other` holds, and leaves it empty.
    fn absorb(&mut self, other: &mut Self) {
        let other = std::mem::take(other);
        self.demand += other.demand;
        self.sleep_ns += other.sleep_ns;
    }
}

/// The work up to a request's last reply, and the work after it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request(pub [Part; 2]);

impl Request {
    pub fn total_ns(&self) -> f64 {
        let each = |part: &Part| part.demand.total_ns() + part.sleep_ns;
        self.0.iter().map(each).sum()
    }
}

impl Add for Request {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (part, other) in self.0.iter_mut().zip(other.0) {
            part.demand += other.demand;
            part.slept += other.slept;
            part.sleep_ns += other.sleep_ns;
        }
        self
    }
}

impl Mul<f64> for Request {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|part| Part {
            demand: part.demand * factor,
            slept: part.slept * factor,
            sleep_ns: part.sleep_ns * factor,
        }))
    }
}

/// Requests that are nearly alike, summed. Unlike a random sample it loses neither the mean nor
/// the rarest request, and it grows only with the logarithm of their spread.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    sums: FxHashMap<[u16; 3], (f64, Request)>,
    pub order: Order,
}

impl Sample {
    fn add(&mut self, mut request: Request) {
        for part in &mut request.0 {
            part.slept = f64::from(u8::from(part.sleep_ns > 0.0));
        }
        // A float's leading bits are its logarithm, in 2^`bits` steps to each doubling.
        let class = |ns: f64, bits: u32| ((ns + 100.0).to_bits() >> (52 - bits)) as u16;
        let [before, after] = &request.0;
        let key = [
            class(before.demand.total_ns() + before.sleep_ns, 4),
            class(after.demand.total_ns() + after.sleep_ns, 1),
            class(before.sleep_ns + after.sleep_ns, 0),
        ];
        self.order.add(request.total_ns());
        let (count, sum) = self.sums.entry(key).or_default();
        (*count, *sum) = (*count + 1.0, *sum + request);
    }

    /// Each kind's count and mean request, the lightest first.
    pub fn kinds(&self) -> Vec<(f64, Request)> {
        let mean = |&(count, sum): &(f64, Request)| (count, sum * (1.0 / count));
        let mut kinds: Vec<_> = self.sums.values().map(mean).collect();
        kinds.sort_by(|a, b| a.1.total_ns().total_cmp(&b.1.total_ns()));
        kinds
    }
}

/// Where one thread has got to.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The connection that it last used, unless it has waited for work since.
    connection: Option<u32>,
    /// Its work since then.
    pub pending: Part,
}

/// An [`Activity`] just before a call is added, to tell what it took the call for.
pub struct Seen {
    intakes: f64,
    sleep_ns: f64,
}

impl Seen {
    #[inline]
    pub fn of(activity: &Activity) -> Self {
        Self {
            intakes: activity.waits.iter().map(|waits| waits.count).sum(),
            sleep_ns: activity.sleep_ns,
        }
    }
}

#[derive(Default)]
struct Open {
    request: Request,
    replied: bool,
}

impl Open {
    fn latest(&mut self) -> &mut Part {
        &mut self.request.0[usize::from(self.replied)]
    }
}

#[derive(Clone, Default)]
pub struct Samples {
    /// Of the threads that read requests.
    pub served: Sample,
    /// Of the threads that read none, but write the replies.
    pub handed: Sample,
}

/// Gives each thread's work to the request whose connection it last used.
#[derive(Default)]
pub struct Sampler {
    /// The latest request of each connection, by handle.
    open: FxHashMap<u32, Open>,
    samples: Samples,
    reentry_ns: f64,
}

impl Sampler {
    pub fn new(exit_ns: f64) -> Self {
        Self {
            reentry_ns: exit_ns / 2.0,
            ..Self::default()
        }
    }

    /// `activity` is the thread's, with the call added since it was `seen`.
    #[inline]
    pub fn follow(
        &mut self,
        cursor: &mut Cursor,
        (seen, activity): (Seen, &Activity),
        call: &Call,
        priced: &Priced,
        socket: Socket,
    ) {
        let now = Seen::of(activity);
        let is_intake = now.intakes > seen.intakes;
        let mut own = Part {
            sleep_ns: now.sleep_ns - seen.sleep_ns,
            ..Part::default()
        };
        if is_intake {
            // As in `Activity`, clock reads before a wait are the loop's.
            cursor.pending += Demand::own(priced.work.own_ns);
        } else {
            cursor.pending += priced.work;
            own += priced.call;
        }
        // `sendfile` names its source first.
        let handle = match call.other.kind {
            Kind::Tcp => call.other.handle,
            _ => call.object.handle,
        };
        let on_socket = matches!(call.object.kind, Kind::Tcp | Kind::Udp | Kind::Unix);
        match socket {
            Socket::Request => {
                self.settle(cursor);
                let mut open = Open::default();
                open.latest().absorb(&mut cursor.pending);
                if let Some(last) = self.open.insert(handle, open) {
                    self.samples.served.add(last.request);
                }
                cursor.connection = Some(handle);
            }
            Socket::Reply if activity.requests == 0.0 => {
                cursor.pending.absorb(&mut own);
                let before = std::mem::take(&mut cursor.pending);
                self.samples.handed.add(Request([before, Part::default()]));
            }
            Socket::Reply => return self.reply(cursor, handle, own),
            _ if is_intake || socket == Socket::Accept => self.settle(cursor),
            _ if on_socket && call.flags.contains(CallFlags::LAST_REFERENCE) => {
                self.settle(cursor);
                if let Some(mut last) = self.open.remove(&handle) {
                    last.latest().absorb(&mut own);
                    self.samples.served.add(last.request);
                }
            }
            _ => {}
        }
        cursor.pending.absorb(&mut own);
    }

    fn reply(&mut self, cursor: &mut Cursor, handle: u32, mut own: Part) {
        // Work before a reply is that reply's, unless it followed another's unanswered request.
        let other = cursor.connection.filter(|&last| last != handle);
        if other.is_some_and(|last| self.open.get(&last).is_some_and(|open| !open.replied)) {
            self.settle(cursor);
        }
        let Some(open) = self.open.get_mut(&handle) else {
            return cursor.pending.absorb(&mut own);
        };
        let [before, after] = &mut open.request.0;
        before.absorb(after);
        before.absorb(&mut cursor.pending);
        // The reply has left by the time that the thread enters the enclave again. The call's
        // earlier exits, and the refill that slowed the work before it, have delayed the reply.
        after.demand.exit_ns = self.reentry_ns.min(own.demand.exit_ns);
        own.demand.exit_ns -= after.demand.exit_ns;
        before.absorb(&mut own);
        (open.replied, cursor.connection) = (true, Some(handle));
    }

    /// Gives the pending work to the thread's last request. With none, it waits for the next.
    fn settle(&mut self, cursor: &mut Cursor) {
        let last = cursor.connection.take();
        if let Some(open) = last.and_then(|handle| self.open.get_mut(&handle)) {
            open.latest().absorb(&mut cursor.pending);
        }
    }

    pub fn finish(mut self) -> Samples {
        for open in self.open.values() {
            self.samples.served.add(open.request);
        }
        self.samples
    }
}
