//! The drivers of the LMbench tests of "Port or Shim?".

mod bandwidth;
mod rand;
mod syscall;

use std::time::Duration;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[
    ("bandwidth", bandwidth::run),
    ("rand", rand::run),
    ("syscall", syscall::run),
];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}

/// The report of a test that holds no memory to speak of.
fn latency(elapsed: Duration, count: u64) -> Report {
    Report::new(elapsed, count, 0).with("latency_ns", elapsed.as_nanos() as f64 / count as f64)
}
