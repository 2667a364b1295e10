//! How much of the waits for storage may have been waits for a core.
//!
//! A thread that the disk wakes on a busy machine queues before its call returns, and its clocks
//! cannot tell that from the disk's own time. Some calls find a core at once, so the quicker calls
//! of each kind show what the disk takes.

use enclavelab_events::slot;

/// Fewer waits than this do not show what is usual.
const FEWEST_WAITS: u64 = 20;
/// A few of the scheduler's time slices. What a wait has beyond that is the disk's.
const LONGEST_QUEUEING_NS: u64 = 12_000_000;
const STEPS_AN_OCTAVE: f64 = 4.0;

#[derive(Clone, Copy, Default)]
struct Waits {
    count: u64,
    ns: u64,
}

/// For each syscall, a histogram of its waits.
#[derive(Default)]
pub struct DiskWaits(Vec<Vec<Waits>>);

impl DiskWaits {
    pub fn add(&mut self, number: u16, ns: u64) {
        let step = (ns.max(1) as f64).log2() * STEPS_AN_OCTAVE;
        let waits = slot(slot(&mut self.0, number.into()), step as usize);
        waits.count += 1;
        waits.ns += ns;
    }

    pub fn total_ns(&self) -> u64 {
        self.0.iter().flatten().map(|waits| waits.ns).sum()
    }

    /// The time by which they exceed the lower quartile of their syscall.
    pub fn excess_ns(&self) -> u64 {
        self.0.iter().filter_map(|steps| excess_ns(steps)).sum()
    }
}

fn excess_ns(steps: &[Waits]) -> Option<u64> {
    let count: u64 = steps.iter().map(|waits| waits.count).sum();
    if count < FEWEST_WAITS {
        return None;
    }
    let mut so_far = 0;
    let quartile = steps.iter().find(|waits| {
        so_far += waits.count;
        so_far >= count / 4
    })?;
    let usual_ns = quartile.ns / quartile.count;
    let excess = |waits: &Waits| {
        (waits.ns.saturating_sub(waits.count * usual_ns)).min(waits.count * LONGEST_QUEUEING_NS)
    };
    Some(steps.iter().map(excess).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_queueing_could_explain_is_excess() {
        let mut waits = DiskWaits::default();
        for _ in 0..50 {
            waits.add(75, 100_000);
            waits.add(75, 4_100_000);
            waits.add(0, 8_000_000); // another call, which is always slow
        }
        waits.add(75, 1_000_000_000);
        waits.add(1, 5_000_000); // too rare to judge
        assert_eq!(waits.excess_ns(), 50 * 4_000_000 + LONGEST_QUEUEING_NS);
        assert_eq!(waits.total_ns(), 1_615_000_000);
    }
}
