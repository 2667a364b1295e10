//! A many-core chip that runs enclave workloads, with or without Security Service Engines. It
//! follows Nye, Ali and Khan, "SSE: Security Service Engines to Scale Enclave Parallelism for
//! System Interactive Applications".
//!
//! From the bottom up: [`workloads`] give each worker a [`program`] of steps; `protocol` turns
//! steps into tasks for workers and responders; `core` times their instructions against the memory
//! system; `machine` runs them all in the order of time; [`simulate`] sums up.

mod chip;
mod core;
mod design;
mod error;
mod machine;
pub mod program;
mod protocol;
mod run;
mod split;
mod trace;
pub mod workloads;

pub use chip::{Chip, Enclave, Engine, L2, Pipeline, Software};
pub use design::Design;
pub use enclavelab_tiles::{MAX_CORES, Time};
pub use error::Error;
pub use run::{Outcome, Request, simulate};
pub use split::Split;
pub use workloads::Source;

fn picoseconds(nanoseconds: f64) -> Time {
    (nanoseconds * 1e3).round() as Time
}
