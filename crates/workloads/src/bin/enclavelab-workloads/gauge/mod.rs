//! The drivers of SGXGauge's workloads.

mod bfs;
mod blockchain;
mod btree;
mod feed;
mod hashjoin;
mod io;
mod openssl;
mod pagerank;
mod svm;
mod xsbench;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[
    ("bfs", bfs::run),
    ("btree", btree::run),
    ("hashjoin", hashjoin::run),
    ("pagerank", pagerank::run),
    ("xsbench", xsbench::run),
    ("blockchain", blockchain::run),
    ("io", io::run),
    ("openssl", openssl::run),
    ("svm", svm::run),
];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}
