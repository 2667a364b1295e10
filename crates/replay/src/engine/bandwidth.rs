//! The memory encryption engine's time, which all the cores share.
//!
//! A worker learns what it asked of the engine only after the work that asked it. So it takes
//! whatever time the engine had free since then, and waits for the rest.

use std::collections::VecDeque;
use std::ops::Range;

use crate::agenda::Time;

/// Older gaps are forgotten.
const MOST_GAPS: usize = 32;

#[derive(Default)]
pub struct Bandwidth {
    /// When the engine was idle, oldest first. It is also free from `free_from` on.
    gaps: VecDeque<Range<Time>>,
    free_from: Time,
}

impl Bandwidth {
    /// Takes the first `ns` that are free after `since`, and says when they end.
    pub fn reserve(&mut self, since: Time, mut ns: u64) -> Time {
        let mut index = self.gaps.partition_point(|gap| gap.end <= since);
        while let Some(gap) = self.gaps.get(index).cloned() {
            let start = gap.start.max(since);
            let end = gap.end.min(start.saturating_add(ns));
            ns -= end - start;
            self.gaps.remove(index);
            for left in [gap.start..start, end..gap.end] {
                if !left.is_empty() {
                    self.gaps.insert(index, left);
                    index += 1;
                }
            }
            if ns == 0 {
                return self.ending_at(end);
            }
        }
        if since > self.free_from {
            self.gaps.push_back(self.free_from..since);
        }
        self.free_from = self.free_from.max(since).saturating_add(ns);
        self.ending_at(self.free_from)
    }

    fn ending_at(&mut self, end: Time) -> Time {
        if self.gaps.len() > MOST_GAPS {
            self.gaps.pop_front();
        }
        end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_takes_the_first_free_moments() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut bandwidth, mut busy) = (Bandwidth::default(), [false; 1000]);
            for _ in 0..MOST_GAPS {
                let (since, ns) = (random.usize(..300), random.usize(1..20));
                let free: Vec<usize> = (since..1000).filter(|&at| !busy[at]).take(ns).collect();
                free.iter().for_each(|&at| busy[at] = true);
                let end = bandwidth.reserve(since as Time, ns as u64);
                assert_eq!(end, free[ns - 1] as Time + 1);
            }
        }
    }
}
