//! The drivers of the algorithms of "Port or Shim?".

mod algorithms;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[
    ("read", algorithms::read),
    ("split", algorithms::split),
    ("ecalls", algorithms::ecalls),
    ("combined", algorithms::combined),
];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}
