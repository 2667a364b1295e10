//! Recording, outside the target.
//!
//! While the job runs, a [`Recorder`] only copies the threads' full chunks to a spool file.
//! Afterwards it merges the threads by time and resolves their records into a profile.

mod builder;
mod collector;
mod error;
mod pages;
mod processes;
mod shared;
mod spool;
mod steps;
mod totals;
mod wakes;

pub use collector::{MAX_SPOOL_BYTES, Recorder, Recording};
pub use enclavelab_session::{Failure, MAX_THREADS};
pub use error::Error;
pub use shared::SharedSession;
