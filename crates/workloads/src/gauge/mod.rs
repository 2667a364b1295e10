//! The kernels of SGXGauge's workloads.

use crate::registry::Create;

/// Each by its full name, which begins with `gauge/`.
pub const KERNELS: &[(&str, Create)] = &[];
