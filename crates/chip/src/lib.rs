//! A many-core chip.

mod error;
pub mod program;
pub mod workloads;

pub use error::Error;
