//! Streams generated input to a kernel in batches, so that it is never held twice, and times the
//! kernel alone.
//!
//! When ported, a batch of about 64 KiB is one ECALL. `seconds` covers building the structure and
//! using it, and `load_seconds` is the building alone.

use std::time::{Duration, Instant};

use enclavelab_workloads::random::Random;

use crate::enclave::{Enclave, Form};
use crate::{Arguments, Report, Result};

const BATCH_BYTES: usize = 64 << 10;

/// A number that depends on nothing but these. Under one seed, no two indices give the same.
pub fn scramble(seed: u64, index: usize) -> u64 {
    Random::new(seed.rotate_left(32) ^ index as u64).next_u64()
}

/// The argument `name`, which counts things that a kernel numbers in 32 bits.
pub fn count(arguments: &Arguments, name: &str, least: usize, default: usize) -> Result<usize> {
    let most = i32::MAX as usize;
    match arguments.take(name, default)? {
        count if (least..=most).contains(&count) => Ok(count),
        _ => Err(format!("{name} must be from {least} to {most}").into()),
    }
}

pub struct Feed {
    enclave: Enclave,
    elapsed: Duration,
    damage: bool,
}

impl Feed {
    /// Takes the last of the arguments. `damage=true` blanks part of the first batch, to show that
    /// the check of the answer works.
    pub fn open(arguments: &Arguments, kernel: &str, args: &[usize]) -> Result<Self> {
        let (form, damage) = (Form::take(arguments)?, arguments.take("damage", false)?);
        arguments.finish()?;
        let args: Vec<u64> = args.iter().map(|&arg| arg as u64).collect();
        Ok(Self {
            enclave: Enclave::create(form, kernel, &args)?,
            elapsed: Duration::ZERO,
            damage,
        })
    }

    pub fn call(&mut self, function: u32, arg: usize, input: &[u8]) -> Result<u64> {
        let start = Instant::now();
        let answer = self.enclave.ecall(function, &[arg as u64], input, &mut []);
        self.elapsed += start.elapsed();
        Ok(answer?)
    }

    /// Sends a record for each index, as `write` makes it. Gives the wrapping sum of the answers.
    pub fn send(
        &mut self,
        function: u32,
        arg: usize,
        indices: std::ops::Range<usize>,
        mut write: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<u64> {
        let (mut batch, mut sum) = (Vec::new(), 0u64);
        for index in indices.clone() {
            write(index, &mut batch);
            if batch.len() >= BATCH_BYTES || index + 1 == indices.end {
                if std::mem::take(&mut self.damage) {
                    let half = batch.len() / 2;
                    batch[half..].fill(0);
                }
                sum = sum.wrapping_add(self.call(function, arg, &batch)?);
                batch.clear();
            }
        }
        Ok(sum)
    }

    /// Reads back `count` values of `N` bytes each, which is not timed.
    pub fn fetch<T, const N: usize>(
        &self,
        function: u32,
        count: usize,
        decode: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>> {
        let (mut values, mut batch) = (Vec::with_capacity(count), vec![0; BATCH_BYTES]);
        while values.len() < count {
            batch.truncate((count - values.len()) * N);
            let first = values.len() as u64;
            self.enclave.ecall(function, &[first], &[], &mut batch)?;
            values.extend(batch.as_chunks().0.iter().map(|&word| decode(word)));
        }
        Ok(values)
    }

    pub fn seconds(&self) -> f64 {
        self.elapsed.as_secs_f64()
    }

    /// `bytes` is the kernel's function that gives its size.
    pub fn report(&self, operations: usize, bytes: u32, load_seconds: f64) -> Result<Report> {
        let footprint = self.enclave.call(bytes, &[])?;
        let report = Report::new(self.elapsed, operations as u64, footprint);
        Ok(report.with("load_seconds", load_seconds))
    }
}

pub fn put<const N: usize>(batch: &mut Vec<u8>, words: [u64; N]) {
    batch.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
}
