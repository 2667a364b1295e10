//! The kernels of SGXGauge's workloads.

pub mod blockchain;
pub mod openssl;
pub mod svm;

use crate::registry::Create;

/// Each by its full name, which begins with `gauge/`.
pub const KERNELS: &[(&str, Create)] = &[
    ("gauge/blockchain", blockchain::create),
    ("gauge/openssl", openssl::create),
];
