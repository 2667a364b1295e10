//! `lmbench bandwidth`: LMbench's `bw_mem`.
//!
//! The sum and a digest of the buffer must equal those that are worked out without it.
//! `bytes_per_second` counts one buffer's bytes in each pass, touched or not. A port makes one
//! ECALL for the whole loop.

use std::time::Instant;

use enclavelab_workloads::lmbench::bandwidth::{
    BCOPY, BZERO, COPY, DIGEST, READ, READ_WRITE, STEP, STRIDE, WRITE, digest, initial,
};

use crate::enclave::{Enclave, Form};
use crate::{Arguments, Report, Result};

const STEP_BYTES: usize = STEP * size_of::<u32>();

/// An operation is one pass. Its bytes are those of one buffer, whether touched or skipped.
pub fn run(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let function = match arguments.take("operation", "read".to_owned())?.as_str() {
        "read" => READ,
        "write" => WRITE,
        "read-write" => READ_WRITE,
        "bzero" => BZERO,
        "copy" => COPY,
        "bcopy" => BCOPY,
        other => return Err(format!("operation cannot be '{other}'").into()),
    };
    let steps = arguments.take("bytes", 20_usize << 20)? / STEP_BYTES;
    let passes = arguments.positive("passes", 100)? as u64;
    let seed = arguments.take("seed", 1)?;
    arguments.finish()?;
    if steps == 0 {
        return Err(format!("bytes cannot be under {STEP_BYTES}").into());
    }
    let copying = u64::from(matches!(function, COPY | BCOPY));
    let enclave = Enclave::create(form, "lmbench/bandwidth", &[steps as u64, copying, seed])?;

    let start = Instant::now();
    let sum = enclave.call(function, &[passes])?;
    let elapsed = start.elapsed();

    if (sum, enclave.call(DIGEST, &[])?) != expected(function, steps * STEP, passes, seed) {
        return Err("wrong answer: the sum or the buffer is not as it should be".into());
    }
    let bytes = (steps * STEP_BYTES) as u64;
    let rate = bytes as f64 * passes as f64 / elapsed.as_secs_f64();
    Ok(Report::new(elapsed, passes, bytes * (1 + copying)).with("bytes_per_second", rate))
}

/// The sum of what is read and the digest of what is left, worked out without a buffer.
fn expected(function: u32, count: usize, passes: u64, seed: u64) -> (u64, u64) {
    let touched = (0..count).step_by(STRIDE).map(|index| initial(seed, index));
    let first = touched.fold(0, u32::wrapping_add);
    let in_pass = |pass: u64| match function {
        READ => first,
        READ_WRITE => first.wrapping_add((pass as u32).wrapping_mul((count / STRIDE) as u32)),
        _ => 0,
    };
    let left = (0..count).map(|index| {
        let integer = initial(seed, index);
        match (function, index % STRIDE) {
            (WRITE, 0) => 1,
            (READ_WRITE, 0) => integer.wrapping_add(passes as u32),
            (BZERO, _) => 0,
            (COPY, 0) | (BCOPY, _) => !integer,
            _ => integer,
        }
    });
    let sums = (0..passes).map(in_pass).map(u64::from);
    (sums.fold(0, u64::wrapping_add), digest(left))
}
