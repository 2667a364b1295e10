//! From sampled faults to a thread's page accesses, the sampler's rests included.

use std::collections::BTreeMap;

use enclavelab_events::{Pages, Reuse, Visits};
use enclavelab_profile::Sampling;
use enclavelab_session::{Record, visit};
use enclavelab_tracker::Misses;

use crate::shared::Clock;
use crate::steps::Step;
use crate::trace::Trace;

/// CPU time that one `Pages` event covers, at least.
const INTERVAL_NS: u64 = 10_000_000;
/// A rest is filled in from between one and two times this much sampled CPU time.
const RECENT_NS: u64 = 3_000_000;
/// No thread gets from page to page faster, whatever is left when the faults' cost is taken out.
const FASTEST_REUSE_NS: f64 = 2.0;
/// Distances keep this many significant bits, so a bucket is at most 6% wide.
const DISTANCE_BITS: u32 = 5;

/// Counts by the ends of their range of distances.
type Histogram = BTreeMap<(u64, u64), f64>;

/// When one address space's sampler was resting, and what stands in for those times.
#[derive(Clone, Default)]
pub struct Rests {
    since: Option<u64>,
    earlier_ticks: u64,
    /// The latest reuses, and the CPU time in which they were seen. They are of every thread,
    /// because a burst of sampling may see one thread only briefly, or not at all.
    recent: Histogram,
    recent_visits: Visits,
    recent_ns: u64,
}

impl Rests {
    pub fn begin(&mut self, time: u64) {
        self.since.get_or_insert(time);
    }

    pub fn end(&mut self, time: u64) {
        (self.earlier_ticks, self.since) = (self.ticks_until(time), None);
    }

    pub fn ticks_until(&self, time: u64) -> u64 {
        self.earlier_ticks + self.since.map_or(0, |since| time.saturating_sub(since))
    }

    /// Counts sampled CPU time. Older reuses fade once there is enough of it.
    #[inline]
    fn sampled(&mut self, cpu_ns: u64) {
        self.recent_ns += cpu_ns;
        if self.recent_ns >= 2 * RECENT_NS {
            let kept = RECENT_NS as f64 / self.recent_ns as f64;
            self.recent_ns = RECENT_NS;
            self.recent_visits = scaled(self.recent_visits, kept);
            self.recent.retain(|_, count| {
                *count *= kept;
                *count >= 1.0
            });
        }
    }
}

#[derive(Default)]
pub struct ThreadPages {
    first_touches: u64,
    reuses: Histogram,
    visits: Visits,
    cpu_ns: u64,
    /// The part of `cpu_ns` that has no samples.
    rested_ns: u64,
    /// The space's resting time at the thread's last record.
    pub rest_mark: u64,
    pub trace: Trace,
    pub misses: Misses,
}

impl ThreadPages {
    /// Gives the touched pages of the whole process, if the fault says.
    pub fn fault(
        &mut self,
        record: &Record,
        rests: &mut Rests,
        sampling: &mut Sampling,
    ) -> Option<u64> {
        let [one_in, distance, first, touched, window, _] = record.args;
        sampling.faults += 1;
        sampling.is_traced = true;
        sampling.one_in = sampling.one_in.max(one_in as u32);
        sampling.floor_pages = sampling.floor_pages.max(window * one_in);
        if first != 0 {
            self.first_touches += one_in;
            return Some(touched * one_in);
        }
        let range = distances(distance, one_in);
        for reuses in [&mut self.reuses, &mut rests.recent] {
            *reuses.entry(range).or_default() += one_in as f64;
        }
        self.count_visit(record, rests);
        None
    }

    /// For a reuse, or a write that followed one.
    pub fn count_visit(&mut self, record: &Record, rests: &mut Rests) {
        self.visits += visit::counted(record);
        rests.recent_visits += visit::counted(record);
    }

    /// Counts the CPU time up to the end of a step. If the thread was preempted, it ran in the
    /// sampler's rests as far as they allow: at any other time it would have been sampled.
    #[inline]
    pub fn ran(&mut self, step: &Step, rests: &mut Rests, clock: &Clock) {
        let cpu_ns = step.before.running_ns + step.during.running_ns;
        let mark = rests.ticks_until(step.bare().end);
        let rested_ns = match mark.saturating_sub(std::mem::replace(&mut self.rest_mark, mark)) {
            0 => 0,
            ticks => cpu_ns.min(clock.ns(ticks)),
        };
        self.cpu_ns += cpu_ns;
        self.rested_ns += rested_ns;
        rests.sampled(cpu_ns - rested_ns);
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.cpu_ns >= INTERVAL_NS
    }

    pub fn take(&mut self, rests: &Rests, sampling: &mut Sampling) -> Option<Pages> {
        let mut reuses = std::mem::take(&mut self.reuses);
        let mut visits = std::mem::take(&mut self.visits);
        self.cpu_ns = 0;
        if let rested_ns @ 1.. = std::mem::take(&mut self.rested_ns) {
            sampling.extrapolated_ns += rested_ns;
            let least_ns = rests.recent.values().sum::<f64>() * FASTEST_REUSE_NS;
            let scale = rested_ns as f64 / (rests.recent_ns as f64).max(least_ns);
            for (&range, count) in &rests.recent {
                *reuses.entry(range).or_default() += count * scale;
            }
            visits += scaled(rests.recent_visits, scale);
        }
        let reuse = |((from_pages, to_pages), count): (_, f64)| Reuse {
            from_pages,
            to_pages,
            count: count.round() as u64,
        };
        let pages = Pages {
            first_touches: std::mem::take(&mut self.first_touches),
            trace: self.trace.take(),
            reuses: reuses
                .into_iter()
                .map(reuse)
                .filter(|reuse| reuse.count != 0)
                .collect(),
            visits: Some(visits),
            mapped_reads: self.misses.take_mapped(),
        };
        let nothing = Pages {
            visits: Some(Visits::default()),
            ..Pages::default()
        };
        (pages != nothing).then_some(pages)
    }
}

/// The bucket of a fault's distance, in real pages.
pub fn distances(distance: u64, one_in: u64) -> (u64, u64) {
    let others = distance.saturating_sub(1);
    let width = 1 << (others.max(1).ilog2() + 1).saturating_sub(DISTANCE_BITS);
    let from = others / width * width;
    (from * one_in, (from + width) * one_in)
}

fn scaled(visits: Visits, scale: f64) -> Visits {
    let scale = |count: u64| (count as f64 * scale).round() as u64;
    Visits {
        at_edge: scale(visits.at_edge),
        edge_writes: scale(visits.edge_writes),
        scattered_writes: scale(visits.scattered_writes),
    }
}
