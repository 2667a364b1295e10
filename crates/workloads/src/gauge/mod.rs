//! The kernels of SGXGauge's workloads.

pub mod bfs;
pub mod blockchain;
pub mod btree;
pub mod hashjoin;
pub mod openssl;
pub mod pagerank;
mod records;
pub mod svm;
pub mod xsbench;

use crate::registry::Create;

/// Each by its full name, which begins with `gauge/`.
pub const KERNELS: &[(&str, Create)] = &[
    ("gauge/bfs", bfs::create),
    ("gauge/btree", btree::create),
    ("gauge/hashjoin", hashjoin::create),
    ("gauge/pagerank", pagerank::create),
    ("gauge/blockchain", blockchain::create),
    ("gauge/openssl", openssl::create),
];
