//! The drivers of the study of enclave parallelism.

mod copy;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[("copy", copy::run)];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}
