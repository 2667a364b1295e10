//! `lmbench rand`: LMbench's `lat_rand`, checked against the C library's generators.

use std::time::Instant;

use enclavelab_workloads::lmbench::rand::{DRAND48, LRAND48};

use super::latency;
use crate::enclave::{Enclave, Form};
use crate::{Arguments, Report, Result};

pub fn run(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let function = match arguments.take("operation", "drand48".to_owned())?.as_str() {
        "drand48" => DRAND48,
        "lrand48" => LRAND48,
        other => return Err(format!("operation cannot be '{other}'").into()),
    };
    let count = arguments.positive("count", 10_000_000)? as u64;
    let seed: u64 = arguments.take("seed", 1)?;
    arguments.finish()?;
    let enclave = Enclave::create(form, "lmbench/rand", &[seed])?;

    let start = Instant::now();
    let sum = enclave.call(function, &[count])?;
    let elapsed = start.elapsed();

    // SAFETY: no other thread uses the C library's generator.
    let expected = unsafe {
        libc::srand48(seed as libc::c_long);
        match function {
            DRAND48 => (0..count).map(|_| libc::drand48()).sum::<f64>().to_bits(),
            _ => (0..count).fold(0, |sum, _| u64::wrapping_add(sum, libc::lrand48() as u64)),
        }
    };
    if sum != expected {
        return Err("wrong answer: the numbers are not the C library's".into());
    }
    Ok(latency(elapsed, count))
}
