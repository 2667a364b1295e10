//! The drivers of SGXGauge's workloads.

mod blockchain;
mod io;
mod openssl;
mod scratch;
mod svm;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[
    ("blockchain", blockchain::run),
    ("io", io::run),
    ("openssl", openssl::run),
    ("svm", svm::run),
];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}
