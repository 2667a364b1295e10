//! How much of the waits for storage may have been waits for a core.
//!
//! A thread that the disk wakes on a busy machine queues before its call returns, and its clocks
//! cannot tell that from the disk's own time. Some calls find a core at once, so the quicker calls
//! of each kind show what the disk takes.

use enclavelab_events::slot;

/// Fewer waits than this do not show what is usual.
const FEWEST_WAITS: u64 = 20;
/// On a very busy machine, hardly more calls than one in this many find a core at once.
const QUICKEST_ONE_IN: u64 = 50;
/// Queueing lasts for much of a time slice. Smaller differences between waits are the disk's.
const SHORTEST_QUEUEING_NS: u64 = 500_000;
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

    /// The time by which those that may have queued exceed the mean of their syscall's others.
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
    let quickest = steps.iter().find(|waits| {
        so_far += waits.count;
        so_far > count / QUICKEST_ONE_IN
    })?;
    let longest_usual_ns = 2 * (quickest.ns / quickest.count) + SHORTEST_QUEUEING_NS;
    let (usual, long): (Vec<&Waits>, Vec<&Waits>) =
        (steps.iter()).partition(|waits| waits.ns <= waits.count * longest_usual_ns);
    let usual_ns = usual.iter().map(|waits| waits.ns).sum::<u64>()
        / usual.iter().map(|waits| waits.count).sum::<u64>();
    let excess = |waits: &Waits| {
        (waits.ns.saturating_sub(waits.count * usual_ns)).min(waits.count * LONGEST_QUEUEING_NS)
    };
    Some(long.into_iter().map(excess).sum())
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

    #[test]
    fn what_is_left_is_the_same_however_many_calls_queued() {
        for queued_in_ten in [0, 1, 5, 9] {
            let mut waits = DiskWaits::default();
            for index in 0..400 {
                let queued_ns = u64::from(index / 4 % 10 < queued_in_ten) * 3_000_000;
                waits.add(
                    75,
                    [40_000, 80_000, 120_000, 240_000][index % 4] + queued_ns,
                );
            }
            assert_eq!(waits.total_ns() - waits.excess_ns(), 400 * 120_000);
        }
    }
}
