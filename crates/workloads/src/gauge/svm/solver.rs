//! Sequential minimal optimisation, with the second-order choice of pairs of Fan, Chen and Lin
//! (JMLR 6, 2005) and Joachims's shrinking.
//!
//! A row's weight is its multiplier times its label. Its residual is its label less the weighted
//! sum of its kernels. At the optimum, no weight that can rise has a greater residual than one
//! that can fall.

use alloc::{vec, vec::Vec};

use super::{Data, cache::Cache};

const STEPS_BETWEEN_SHRINKS: usize = 1000;
/// Stands in for the curvature between two equal rows.
const LEAST_CURVATURE: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Settings {
    pub cost: f64,
    pub gamma: f32,
    pub tolerance: f64,
    pub cache_bytes: usize,
    pub shrinking: bool,
}

pub struct Model {
    pub weights: Vec<f64>,
    pub bias: f64,
    /// The dual's value, as a minimum.
    pub objective: f64,
    pub steps: usize,
    pub kernel_rows: usize,
    pub cache_bytes: usize,
    /// The fewest rows that shrinking left in play.
    pub fewest_active: usize,
}

struct Solver<'a> {
    labels: &'a [f64],
    cache: Cache<'a>,
    weights: Vec<f64>,
    /// Each weight's least and greatest value.
    bounds: Vec<(f64, f64)>,
    /// Up to date for the active rows only.
    residuals: Vec<f64>,
    /// What the residuals would be with only the weights that are at the cost. Always up to date.
    capped_residuals: Vec<f64>,
    active: Vec<usize>,
    cost: f64,
}

/// The active row that most wants to rise, its residual, and the least of those that can fall.
struct Extremes {
    riser: usize,
    high: f64,
    low: f64,
}

impl Solver<'_> {
    fn extremes(&self) -> Extremes {
        let (mut riser, mut high, mut low) = (0, f64::NEG_INFINITY, f64::INFINITY);
        for &row in &self.active {
            let (residual, weight) = (self.residuals[row], self.weights[row]);
            if residual > high && weight < self.bounds[row].1 {
                (riser, high) = (row, residual);
            }
            if residual < low && weight > self.bounds[row].0 {
                low = residual;
            }
        }
        Extremes { riser, high, low }
    }

    /// The row whose fall against `riser` gains most, and by how much it would fall if unbounded.
    fn partner(&mut self, riser: usize) -> (usize, f64) {
        let kernels = self.cache.row(riser);
        let high = self.residuals[riser];
        let (mut best, mut best_gain) = ((riser, 0.0), 0.0);
        for &row in &self.active {
            let slope = high - self.residuals[row];
            let curvature = (2.0 - 2.0 * f64::from(kernels[row])).max(LEAST_CURVATURE);
            let falls = (slope > 0.0) & (self.weights[row] > self.bounds[row].0);
            if falls & (slope * slope > best_gain * curvature) {
                (best, best_gain) = ((row, slope / curvature), slope * slope / curvature);
            }
        }
        best
    }

    fn step(&mut self, riser: usize) {
        let (faller, wanted) = self.partner(riser);
        let (top, bottom) = (self.bounds[riser].1, self.bounds[faller].0);
        let (up, down) = (self.weights[riser], self.weights[faller]);
        let change = wanted.min(top - up).min(down - bottom);
        let [rising, falling] = self.cache.pair(riser, faller);
        for &row in &self.active {
            self.residuals[row] -= change * (f64::from(rising[row]) - f64::from(falling[row]));
        }
        // A weight that reaches its bound must equal it, whatever the rounding.
        self.set(riser, if change < top - up { up + change } else { top });
        self.set(
            faller,
            if change < down - bottom {
                down - change
            } else {
                bottom
            },
        );
    }

    fn set(&mut self, row: usize, weight: f64) {
        let capped = |weight: f64| {
            if weight.abs() < self.cost {
                0.0
            } else {
                weight
            }
        };
        let change = capped(weight) - capped(self.weights[row]);
        self.weights[row] = weight;
        if change != 0.0 {
            subtract(&mut self.capped_residuals, change, self.cache.row(row));
        }
    }

    /// Sets aside the rows that are at a bound and are pushed against it.
    fn shrink(&mut self, Extremes { high, low, .. }: &Extremes) {
        self.active.retain(|&row| {
            let (residual, weight) = (self.residuals[row], self.weights[row]);
            let (bottom, top) = self.bounds[row];
            !(weight == top && residual > *high || weight == bottom && residual < *low)
        });
    }

    /// Brings every row back. Returns whether any had been set aside.
    fn restore(&mut self) -> bool {
        let rows = self.labels.len();
        if self.active.len() == rows {
            return false;
        }
        self.residuals.copy_from_slice(&self.capped_residuals);
        for (row, &weight) in self.weights.iter().enumerate() {
            if weight != 0.0 && weight.abs() < self.cost {
                subtract(&mut self.residuals, weight, self.cache.row(row));
            }
        }
        self.active = (0..rows).collect();
        true
    }
}

fn subtract(residuals: &mut [f64], weight: f64, kernels: &[f32]) {
    for (residual, &kernel) in residuals.iter_mut().zip(kernels) {
        *residual -= weight * f64::from(kernel);
    }
}

/// `data` must have rows of both classes.
pub fn train(data: &Data, settings: Settings) -> Model {
    let Settings {
        cost, tolerance, ..
    } = settings;
    let labels = &data.labels[..];
    let bounds = |&label: &f64| {
        if label > 0.0 {
            (0.0, cost)
        } else {
            (-cost, 0.0)
        }
    };
    let mut solver = Solver {
        labels,
        cache: Cache::new(data, settings.gamma, settings.cache_bytes),
        weights: vec![0.0; data.rows()],
        bounds: labels.iter().map(bounds).collect(),
        residuals: labels.to_vec(),
        capped_residuals: labels.to_vec(),
        active: (0..data.rows()).collect(),
        cost,
    };
    let interval = STEPS_BETWEEN_SHRINKS.min(data.rows());
    let (mut steps, mut fewest_active) = (0, data.rows());
    let bias = loop {
        let extremes = solver.extremes();
        if extremes.high - extremes.low < tolerance {
            if solver.restore() {
                continue;
            }
            break (extremes.high + extremes.low) / 2.0;
        }
        steps += 1;
        if settings.shrinking && steps % interval == 0 {
            solver.shrink(&extremes);
            fewest_active = fewest_active.min(solver.active.len());
        }
        solver.step(extremes.riser);
    };
    let term = |row: usize| solver.weights[row] * (labels[row] + solver.residuals[row]);
    Model {
        objective: (0..data.rows()).map(term).sum::<f64>() / -2.0,
        bias,
        steps,
        kernel_rows: solver.cache.misses,
        cache_bytes: solver.cache.bytes(),
        fewest_active,
        weights: solver.weights,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn neither_shrinking_nor_the_cache_changes_the_optimum() {
        for seed in 0..4 {
            let data = Data::generate(150, 3 + 7 * seed, &mut Random::new(seed as u64));
            let plain = Settings {
                cost: 20.0,
                gamma: 0.1,
                tolerance: 1e-4,
                cache_bytes: usize::MAX,
                shrinking: false,
            };
            let thrifty = Settings {
                cache_bytes: 0,
                shrinking: true,
                ..plain
            };
            let (plain, thrifty) = (train(&data, plain), train(&data, thrifty));
            assert!(thrifty.fewest_active < data.rows());
            assert!(thrifty.kernel_rows > plain.kernel_rows);
            assert!((thrifty.objective / plain.objective - 1.0).abs() < 1e-6);
        }
    }
}
