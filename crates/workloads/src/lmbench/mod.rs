//! The kernels of the LMbench tests of "Port or Shim?".

pub mod bandwidth;
pub mod rand;
pub mod syscall;

use crate::registry::Create;

/// Each by its full name, which begins with `lmbench/`.
pub const KERNELS: &[(&str, Create)] = &[
    ("lmbench/bandwidth", bandwidth::create),
    ("lmbench/rand", rand::create),
    ("lmbench/syscall", syscall::create),
];
