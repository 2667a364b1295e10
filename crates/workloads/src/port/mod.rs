//! The kernels of the algorithms of "Port or Shim?".

pub mod sums;

use crate::registry::Create;

/// Each by its full name, which begins with `port/`.
pub const KERNELS: &[(&str, Create)] = &[("port/sums", sums::create)];
