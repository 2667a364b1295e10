//! Trains a support vector machine, and checks that the model is optimal and classifies.
//!
//! The check tests the constraints on every row and the optimality conditions on 100, with separate
//! code in double precision. `accuracy` is on 100 unseen rows. The classes overlap, so about 84% is
//! the most to expect. An operation is a step of the solver.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use enclavelab_workloads::gauge::svm::{Data, Model, Settings, train};
use enclavelab_workloads::random::Random;

use crate::{Arguments, Report, Result};

/// Libsvm's defaults, as is a gamma of one over the features.
const COST: f64 = 1.0;
const TOLERANCE: f64 = 1e-3;
const CHECKED_ROWS: usize = 100;

/// From the definition, in double precision, with none of the solver's code.
fn decide(data: &Data, model: &Model, row: &[f32]) -> f64 {
    let vectors = (0..data.rows()).filter(|&vector| model.weights[vector] != 0.0);
    let terms = vectors.map(|vector| {
        let pairs = data.row(vector).iter().zip(row);
        let distance: f64 = pairs
            .map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2))
            .sum();
        model.weights[vector] * (-distance / data.features as f64).exp()
    });
    terms.sum::<f64>() + model.bias
}

/// The constraints on every row, and the Karush-Kuhn-Tucker conditions on a sample.
fn verify(data: &Data, model: &Model, random: &mut Random) -> Result<()> {
    let multiplier = |row: usize| model.weights[row] * data.labels[row];
    let bounded = (0..data.rows()).all(|row| (0.0..=COST).contains(&multiplier(row)));
    if !bounded || model.weights.iter().sum::<f64>().abs() > 1e-6 || !model.bias.is_finite() {
        return Err("the model breaks its constraints".into());
    }
    for row in random
        .permutation(data.rows())
        .into_iter()
        .take(CHECKED_ROWS)
    {
        let margin = data.labels[row] * decide(data, model, data.row(row)) - 1.0;
        if multiplier(row) < COST && margin < -TOLERANCE
            || multiplier(row) > 0.0 && margin > TOLERANCE
        {
            return Err(format!("the model is not optimal at row {row}").into());
        }
    }
    Ok(())
}

/// In libsvm's format.
fn export(data: &Data, path: &str) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for (row, label) in data.labels.iter().enumerate() {
        write!(file, "{label}")?;
        for (feature, value) in data.row(row).iter().enumerate() {
            write!(file, " {}:{value}", feature + 1)?;
        }
        writeln!(file)?;
    }
    Ok(file.flush()?)
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let rows = arguments.positive("rows", 1000)?;
    let features = arguments.positive("features", 128)?;
    let test_rows = arguments.positive("test_rows", 100)?;
    let cache_bytes = arguments.take("cache", 100 << 20)?;
    let mut random = Random::new(arguments.take("seed", 0)?);
    let prefix = arguments.take("export", String::new())?;
    arguments.finish()?;
    if rows < 2 {
        return Err("rows must be at least 2, one of each class".into());
    }
    let data = Data::generate(rows, features, &mut random);
    let unseen = Data::generate(test_rows, features, &mut random);
    if !prefix.is_empty() {
        export(&data, &format!("{prefix}.train"))?;
        export(&unseen, &format!("{prefix}.test"))?;
    }
    let settings = Settings {
        cost: COST,
        gamma: 1.0 / features as f32,
        tolerance: TOLERANCE,
        cache_bytes,
        shrinking: true,
    };

    let start = Instant::now();
    let model = train(&data, settings);
    let elapsed = start.elapsed();

    verify(&data, &model, &mut random)?;
    let right = |&row: &usize| unseen.labels[row] * decide(&data, &model, unseen.row(row)) > 0.0;
    let accuracy = (0..test_rows).filter(right).count() as f64 / test_rows as f64;
    let vectors = model
        .weights
        .iter()
        .filter(|&&weight| weight != 0.0)
        .count();
    let footprint = model.cache_bytes + rows * features * size_of::<f32>();
    Ok(Report::new(elapsed, model.steps as u64, footprint as u64)
        .with("accuracy", accuracy)
        .with("objective", model.objective)
        .with("support_vectors", vectors as f64)
        .with("kernel_rows", model.kernel_rows as f64))
}
