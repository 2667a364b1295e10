//! From sampled faults to a thread's page accesses, the sampler's rests included.

use std::collections::BTreeMap;

use enclavelab_events::{Pages, Reuse};
use enclavelab_profile::Sampling;
use enclavelab_session::Record;

/// CPU time that one `Pages` event covers, at least.
const INTERVAL_NS: u64 = 10_000_000;
/// Distances keep this many significant bits, so a bucket is at most 6% wide.
const DISTANCE_BITS: u32 = 5;

/// When one address space's sampler was resting.
#[derive(Clone, Copy, Default)]
pub struct Rests {
    since: Option<u64>,
    earlier_ticks: u64,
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
}

/// Counts by the ends of their range of distances.
type Histogram = BTreeMap<(u64, u64), f64>;

/// Reuses, and the CPU time in which they were seen.
#[derive(Default)]
struct Sample {
    reuses: Histogram,
    cpu_ns: u64,
}

#[derive(Default)]
pub struct ThreadPages {
    first_touches: u64,
    sampled: Sample,
    /// The latest sample that had any time to it. It stands in for rests.
    previous: Sample,
    rested_ns: u64,
    /// The space's resting time at the thread's last record.
    pub rest_mark: u64,
}

impl ThreadPages {
    /// Gives the touched pages of the whole process, if the fault says.
    pub fn fault(&mut self, record: &Record, sampling: &mut Sampling) -> Option<u64> {
        let [one_in, distance, first, touched, window, _] = record.args;
        sampling.faults += 1;
        sampling.one_in = sampling.one_in.max(one_in as u32);
        sampling.floor_pages = sampling.floor_pages.max(window * one_in);
        if first != 0 {
            self.first_touches += one_in;
            return Some(touched * one_in);
        }
        let others = distance.saturating_sub(1);
        let width = 1 << (others.max(1).ilog2() + 1).saturating_sub(DISTANCE_BITS);
        let from = others / width * width;
        *self
            .sampled
            .reuses
            .entry((from * one_in, (from + width) * one_in))
            .or_default() += one_in as f64;
        None
    }

    /// Counts CPU time, of which the sampler rested for `rested_ns`.
    #[inline]
    pub fn ran(&mut self, cpu_ns: u64, rested_ns: u64) {
        self.sampled.cpu_ns += cpu_ns - rested_ns;
        self.rested_ns += rested_ns;
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.sampled.cpu_ns + self.rested_ns >= INTERVAL_NS
    }

    pub fn take(&mut self, sampling: &mut Sampling) -> Option<Pages> {
        let (sampled, rested_ns) = (
            std::mem::take(&mut self.sampled),
            std::mem::take(&mut self.rested_ns),
        );
        let mut reuses = sampled.reuses.clone();
        if !reuses.is_empty() || sampled.cpu_ns >= INTERVAL_NS {
            self.previous.absorb(sampled);
        }
        if rested_ns != 0 {
            sampling.extrapolated_ns += rested_ns;
            let scale = rested_ns as f64 / self.previous.cpu_ns.max(1) as f64;
            for (&range, count) in &self.previous.reuses {
                *reuses.entry(range).or_default() += count * scale;
            }
        }
        let reuse = |((from_pages, to_pages), count): (_, f64)| Reuse {
            from_pages,
            to_pages,
            count: count.round() as u64,
        };
        let pages = Pages {
            first_touches: std::mem::take(&mut self.first_touches),
            reuses: reuses
                .into_iter()
                .map(reuse)
                .filter(|reuse| reuse.count != 0)
                .collect(),
        };
        (pages != Pages::default()).then_some(pages)
    }
}

impl Sample {
    /// Adds a newer sample. The older one fades in step with the newer one's length.
    fn absorb(&mut self, newer: Sample) {
        let kept =
            (INTERVAL_NS.saturating_sub(newer.cpu_ns) as f64 / self.cpu_ns.max(1) as f64).min(1.0);
        self.reuses.retain(|_, count| {
            *count *= kept;
            *count >= 1.0
        });
        self.cpu_ns = (self.cpu_ns as f64 * kept) as u64 + newer.cpu_ns;
        for (range, count) in newer.reuses {
            *self.reuses.entry(range).or_default() += count;
        }
    }
}
