//! The order in which light and heavy requests came, since a run of heavy ones builds a queue.

/// Requests are kept in unbroken blocks of this many, from evenly through the recording.
const BLOCK: usize = 250;
const MOST_BLOCKS: usize = 40;
/// Heavy requests come in runs if the sums of so many in a row vary this many times as much as they
/// would by chance. Fewer requests than `FEWEST` cannot show it.
const RUN: usize = 50;
const BEYOND_CHANCE: f64 = 2.0;
const FEWEST: usize = 20 * RUN;

#[derive(Clone, Debug, Default)]
pub struct Order {
    totals_ns: Vec<f64>,
    seen: usize,
    /// One block in two to this power is kept.
    halvings: u32,
}

impl Order {
    pub fn add(&mut self, total_ns: f64) {
        if (self.seen / BLOCK).trailing_zeros() >= self.halvings {
            self.totals_ns.push(total_ns);
        }
        self.seen += 1;
        if self.totals_ns.len() == MOST_BLOCKS * BLOCK {
            let kept = self.totals_ns.chunks(BLOCK).step_by(2);
            self.totals_ns = kept.flatten().copied().collect();
            self.halvings += 1;
        }
    }

    /// Where each of `size` requests goes, from the lightest to the heaviest. `None` unless heavy
    /// ones come in runs: a load that takes its kinds in turn is more even than real traffic.
    pub fn places(&self, size: usize) -> Option<Vec<usize>> {
        if !self.has_runs() {
            return None;
        }
        let (kept, wanted) = (self.totals_ns.len() / BLOCK, size.div_ceil(BLOCK));
        let total_ns = |place: usize| {
            let block = match wanted < kept {
                true => place / BLOCK * kept / wanted,
                false => place / BLOCK % kept,
            };
            self.totals_ns[block * BLOCK + place % BLOCK]
        };
        let mut places: Vec<_> = (0..size).collect();
        places.sort_by(|&a, &b| total_ns(a).total_cmp(&total_ns(b)));
        Some(places)
    }

    fn has_runs(&self) -> bool {
        let runs = self.totals_ns.chunks_exact(RUN);
        let sums: Vec<f64> = runs.map(|run| run.iter().sum()).collect();
        self.totals_ns.len() >= FEWEST
            && variance(&sums) > BEYOND_CHANCE * RUN as f64 * variance(&self.totals_ns)
    }
}

fn variance(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    squares.sum::<f64>() / count
}
