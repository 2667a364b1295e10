//! A discrete-event core, and the replay of profiles on it.
//!
//! From the bottom up: [`agenda`] keeps the clock; [`machine`] puts tasks on cores; `engine` has
//! workers follow a script there, and `calling` takes their calls out of the enclave; `pricing`
//! turns events into demands. [`batch`] and [`server`] are the two scripts. [`stacks`] says
//! which code the bill is for.

pub mod agenda;
pub mod batch;
mod by_thread;
mod calling;
mod engine;
mod error;
pub mod machine;
mod pricing;
pub mod server;
pub mod stacks;

pub use engine::Overhead;
pub use error::Error;
pub use machine::GuestCosts;
pub use pricing::{Bill, CurvePoint, Ledger, Line, Model, Slice};

/// Told now and then what share of the work is done. It returns false to give up.
pub type Progress<'a> = &'a mut dyn FnMut(f64) -> bool;
