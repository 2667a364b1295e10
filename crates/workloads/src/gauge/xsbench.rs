//! Macroscopic cross sections, looked up through a unionized energy grid as in Tramm's XSBench.

use alloc::vec;
use alloc::vec::Vec;

/// Total, elastic, absorption, fission and neutron yield.
pub type Sections = [f64; 5];

#[derive(Clone, Copy)]
pub struct Point {
    pub energy: f64,
    pub sections: Sections,
}

/// Nuclides, each with its concentration.
pub type Material = [(usize, f64)];

pub struct Grid {
    nuclides: Vec<Vec<Point>>,
    /// Every energy at which a nuclide's interval starts, in order, with that nuclide.
    union: Vec<(f64, usize)>,
    /// For each of those energies, the interval of every nuclide that holds it.
    intervals: Vec<u32>,
}

impl Grid {
    /// Each nuclide's energies rise from 0 to 1.
    pub fn new(nuclides: Vec<Vec<Point>>) -> Self {
        let mut union = Vec::with_capacity(nuclides.iter().map(Vec::len).sum());
        for (nuclide, points) in nuclides.iter().enumerate() {
            union.extend(points.windows(2).map(|pair| (pair[0].energy, nuclide)));
        }
        union.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let mut intervals = Vec::with_capacity(union.len() * nuclides.len());
        let mut row = vec![0; nuclides.len()];
        for &(energy, nuclide) in &union {
            row[nuclide] += u32::from(energy > 0.0);
            intervals.extend_from_slice(&row);
        }
        Self {
            nuclides,
            union,
            intervals,
        }
    }

    /// At an energy from 0 to 1.
    pub fn look_up(&self, material: &Material, energy: f64) -> Sections {
        let at = self.union.partition_point(|start| start.0 <= energy) - 1;
        let row = &self.intervals[at * self.nuclides.len()..];
        let mut sums = Sections::default();
        for &(nuclide, concentration) in material {
            let pair = &self.nuclides[nuclide][row[nuclide] as usize..][..2];
            let (low, high) = (&pair[0], &pair[1]);
            let share = (energy - low.energy) / (high.energy - low.energy);
            for (sum, (low, high)) in sums.iter_mut().zip(low.sections.iter().zip(high.sections)) {
                *sum += concentration * (low + share * (high - low));
            }
        }
        sums
    }

    pub fn bytes(&self) -> usize {
        let points: usize = self.nuclides.iter().map(Vec::len).sum();
        points * size_of::<Point>()
            + size_of_val(&self.union[..])
            + size_of_val(&self.intervals[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// Interpolating a square between steps of 1/n overshoots by a known amount.
    #[test]
    fn it_interpolates_in_the_right_interval_of_each_nuclide() {
        for seed in 0..50 {
            let mut random = Random::new(seed);
            let steps: Vec<usize> = (0..=seed % 7).map(|_| 1 + random.below(20)).collect();
            let point = |energy: f64| Point {
                energy,
                sections: [1.0, 2.0, 3.0, 4.0, 5.0].map(|scale| scale * energy * energy),
            };
            let nuclide = |&n: &usize| (0..=n).map(|at| point(at as f64 / n as f64)).collect();
            let grid = Grid::new(steps.iter().map(nuclide).collect());
            let material: Vec<_> = (0..steps.len()).map(|at| (at, 0.5 + at as f64)).collect();
            for energy in (0..=120).map(|step| f64::from(step) / 120.0) {
                let mut expected = 0.0;
                for &(nuclide, concentration) in &material {
                    let n = steps[nuclide] as f64;
                    let share = energy * n % 1.0;
                    expected += concentration * (energy * energy + share * (1.0 - share) / (n * n));
                }
                for (scale, found) in (1..).zip(grid.look_up(&material, energy)) {
                    assert!((found - f64::from(scale) * expected).abs() < 1e-9);
                }
            }
        }
    }
}
