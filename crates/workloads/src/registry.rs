//! Every kernel, by name.

use alloc::format;

use crate::kernel::{Args, Inside, Result};
use crate::{boundary, gauge, lmbench, port};

/// Makes a kernel's state. It runs inside, so what it allocates is enclave memory.
pub type Create = fn(Args) -> Result<Inside>;

/// `name` is `GROUP/NAME`.
pub fn create(name: &str, args: Args) -> Result<Inside> {
    let kernels = match name.split_once('/') {
        Some(("boundary", _)) => boundary::KERNELS,
        Some(("gauge", _)) => gauge::KERNELS,
        Some(("lmbench", _)) => lmbench::KERNELS,
        Some(("port", _)) => port::KERNELS,
        _ => &[],
    };
    match kernels.iter().find(|(known, _)| *known == name) {
        Some((_, create)) => create(args),
        None => Err(format!("there is no kernel '{name}'").into()),
    }
}
