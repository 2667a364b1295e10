//! Calls whose number depends on timing: polls, sleeps, and reads that a server tries on spec.
//!
//! A recording has as many of them as its own load and machine brought about, so the simulation
//! decides them again, and [`Retimed`] says how that differs from the bill.
//!
//! A load on the server's own core answers before the server reads again, which saves lighttpd
//! nearly one OCALL in four. Predictions are for clients elsewhere, so a run that is compared with
//! one must keep its load on other cores.

use enclavelab_costs::{Settings, is_poll};
use enclavelab_events::{Call, CallFlags, Kind, Sysno, Timing, Wait};
use serde::Serialize;

use super::activity::{Activity, Intake, Socket};
use super::stages::Stage;
use crate::calling::delegates;
use crate::pricing::{Demand, Priced, is_one_of};

const EAGAIN: u16 = 11;
/// A client's time to answer is taken to vary evenly by this much either way.
const TURNAROUND_SPREAD: f64 = 1.0 / 3.0;

#[derive(Clone, Copy, Debug)]
struct Replied {
    handle: u32,
    preempted: bool,
    since: Demand,
}

/// Reads of a connection straight after its reply, with no poll to say that a request has come.
/// Such a read races the client. One that finds data though the thread never left its core was no
/// race: the client had sent ahead, and still will.
#[derive(Clone, Copy, Debug, Default)]
pub struct EagerReads {
    replied: Option<Replied>,
    /// Those that found nothing, and those that found a request after the thread was preempted,
    /// usually by the client itself.
    missed: f64,
    found: f64,
    /// Those that were no race.
    ahead: f64,
    /// Sums over the races: the read, and all that the thread did from the reply to the read's end.
    read: Demand,
    gap: Demand,
}

impl EagerReads {
    #[inline]
    pub fn follow(&mut self, call: &Call, timing: &Timing, priced: &Priced, socket: Socket) {
        use Sysno::{read, readv, recvfrom, recvmsg};
        let preempted = timing.work.preempted_ns > 0;
        if socket == Socket::Reply {
            self.replied = Some(Replied {
                // `sendfile` names its source first.
                handle: match call.other.kind {
                    Kind::Tcp => call.other.handle,
                    _ => call.object.handle,
                },
                preempted,
                since: Demand::default(),
            });
            return;
        }
        let Some(replied) = &mut self.replied else {
            return;
        };
        replied.preempted |= preempted;
        replied.since += priced.work + priced.call;
        let reads = matches!(call.object.kind, Kind::Tcp | Kind::Unix)
            && is_one_of(call, [read, readv, recvfrom, recvmsg]);
        if reads
            && call.object.handle == replied.handle
            && call.flags.contains(CallFlags::NONBLOCKING)
        {
            let found = socket == Socket::Request && replied.preempted;
            if found || call.errno == EAGAIN {
                self.found += f64::from(u8::from(found));
                self.missed += f64::from(u8::from(!found));
                self.read += priced.call;
                self.gap += replied.since;
            } else if socket == Socket::Request {
                self.ahead += 1.0;
            }
        }
        if reads || is_poll(call.number) || !matches!(timing.wait, Wait::None | Wait::Disk) {
            self.replied = None;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.missed += other.missed;
        self.found += other.found;
        self.ahead += other.ahead;
        self.read += other.read;
        self.gap += other.gap;
    }

    /// The recorded requests that came with no wait for them.
    pub fn requests(&self) -> f64 {
        self.found + self.ahead
    }

    fn count(&self) -> f64 {
        self.missed + self.found
    }

    /// How many find a request, if clients elsewhere send it `turnaround_ns` after the reply.
    fn finding(&self, settings: &Settings, turnaround_ns: f64) -> f64 {
        let gap_ns = self.gap.under(settings, false).total_ns() / self.count();
        let lead = gap_ns / turnaround_ns.max(1.0) - 1.0;
        self.count() * (0.5 + lead / (2.0 * TURNAROUND_SPREAD)).clamp(0.0, 1.0)
    }
}

/// A stage's calls that depend on timing. Demands are for each request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timed {
    eager: EagerReads,
    pub requests: f64,
    /// The intake calls as recorded, less the time that goes with the items that they returned.
    intakes: Demand,
    /// The failed reads that the simulation has beyond those recorded. It may be negative.
    extra_reads: Demand,
}

impl Timed {
    /// `pace` is target nanoseconds for each recorded one.
    pub fn new(all: &Activity, intake: Intake, requests: f64, pace: f64) -> Self {
        let waits = &all.waits[intake as usize];
        let (per_item_ns, ..) = waits.variable_ns();
        let intakes = waits.demand + Demand::own(-per_item_ns * waits.items * pace);
        Self {
            eager: all.eager,
            requests,
            intakes: intakes * (1.0 / requests),
            extra_reads: Demand::default(),
        }
    }
}

/// Decides each eager read's race again. A request that it finds needs no poll, and one that it
/// misses needs a second read. `turnaround_ns` is `None` if no reply brings on a request.
pub fn race(stage: &mut Stage, settings: &Settings, turnaround_ns: Option<f64>) {
    let (eager, requests) = (stage.timed.eager, stage.timed.requests);
    if eager.count() == 0.0 {
        return;
    }
    let finding = turnaround_ns.map_or(0.0, |ns| eager.finding(settings, ns));
    let visits = stage.visits * requests;
    let extra = eager.read * ((eager.found - finding) / eager.count());
    stage.timed.extra_reads = extra * (1.0 / requests);
    stage.request += extra * (1.0 / visits);
    if stage.intake == Intake::Poll {
        let polled = (1.0 - (finding + eager.ahead) / visits).max(0.0);
        stage.wait = stage.wait * polled;
        stage.sleeping_ns *= polled;
    }
}

/// What to add to the bill, whose calls are those that were recorded. Each may be negative.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Retimed {
    /// At the peak.
    pub peak_ocalls: f64,
    /// Under the recorded load: the time of transitions, and the rest.
    pub exit_ns: f64,
    pub other_ns: f64,
}

impl Retimed {
    /// `intakes` has each stage's intake calls at the peak, and those of them that slept, for
    /// each of the `requests`. `load` is the recorded throughput over the peak, and `cpu_ns` the bill's.
    pub fn new(
        stages: &[Stage],
        intakes: impl Iterator<Item = [f64; 2]>,
        requests: f64,
        settings: &Settings,
        load: f64,
        cpu_ns: f64,
    ) -> Self {
        let (mut reads, mut waits) = (Demand::default(), Demand::default());
        for (stage, [calls, sleeps]) in stages.iter().zip(intakes) {
            reads += stage.timed.extra_reads;
            waits += stage.wait * calls + Demand::own(stage.sleeping_ns * sleeps);
            waits += stage.timed.intakes * -1.0;
        }
        let (reads, waits) = (reads * requests, waits * requests);
        // A server with time to spare polls as it did. It batches only as far as it must to keep up.
        let change_ns = waits.under(settings, true).total_ns();
        let spare_ns = (1.0 / load - 1.0).max(0.0) * (cpu_ns + change_ns).max(0.0);
        let share = (1.0 - spare_ns / change_ns.abs().max(1.0)).max(0.0);
        let mut retimed = Self {
            peak_ocalls: reads.calls + waits.calls,
            ..Self::default()
        };
        for (demand, may_block) in [(reads, false), (waits * share, true)] {
            let exit_ns = match delegates(settings.calling, may_block) {
                true => 0.0,
                false => demand.exit_ns,
            };
            retimed.exit_ns += exit_ns;
            retimed.other_ns += demand.under(settings, may_block).total_ns() - exit_ns;
        }
        retimed
    }
}
