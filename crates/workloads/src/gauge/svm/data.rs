//! Labelled rows, and the kernel between them.

use alloc::vec::Vec;

use crate::random::Random;

/// The distance between the classes' centres, in standard deviations. No classifier can be right
/// much more than 84% of the time.
const SEPARATION: f32 = 2.0;
/// Of a feature that is uniform from -1 to 1.
const DEVIATION: f32 = 0.577_350_3;
const LANES: usize = 16;

pub struct Data {
    pub features: usize,
    /// 1 or -1.
    pub labels: Vec<f64>,
    values: Vec<f32>,
}

impl Data {
    /// Two overlapping clouds, whose rows alternate.
    pub fn generate(rows: usize, features: usize, random: &mut Random) -> Self {
        let shift = SEPARATION / 2.0 * DEVIATION / libm::sqrtf(features as f32);
        let labels: Vec<f64> = (0..rows).map(|row| [1.0, -1.0][row % 2]).collect();
        let values = (0..rows * features)
            .map(|at| {
                let noise = random.below(1 << 16) as f32 / 32768.0 - 1.0;
                noise + labels[at / features] as f32 * shift
            })
            .collect();
        Self {
            features,
            labels,
            values,
        }
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.features..][..self.features]
    }

    /// The kernel between one row and every row.
    pub(super) fn kernels(&self, row: usize, gamma: f32, kernels: &mut [f32]) {
        let row = self.row(row);
        for (kernel, other) in kernels
            .iter_mut()
            .zip(self.values.chunks_exact(self.features))
        {
            *kernel = -gamma * squared_distance(row, other);
        }
        for kernel in kernels {
            *kernel = libm::expf(*kernel);
        }
    }
}

/// Summed in separate lanes, which lets the compiler use vectors.
fn squared_distance(left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let square = |(a, b): (&f32, &f32)| (a - b) * (a - b);
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for (sum, pair) in sums.iter_mut().zip(left.iter().zip(right)) {
            *sum += square(pair);
        }
    }
    sums.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(square).sum::<f32>()
}
