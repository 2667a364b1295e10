//! The kernels of the LMbench tests of "Port or Shim?".

use crate::registry::Create;

/// Each by its full name, which begins with `lmbench/`.
pub const KERNELS: &[(&str, Create)] = &[];
