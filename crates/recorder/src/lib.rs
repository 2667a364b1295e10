//! Recording, outside the target.
//!
//! While the job runs, a [`Recorder`] only copies the threads' full chunks to a spool file.
//! Afterwards it merges the threads by time and resolves their records into a profile.
//! An [`Emulation`] is the same link to the interposer, used to charge costs instead.

mod builder;
mod collector;
mod disk;
mod emulation;
mod error;
mod files;
mod pages;
mod processes;
mod shared;
mod spool;
mod stacks;
mod steps;
mod totals;
mod trace;
mod wakes;

pub use collector::{MAX_SPOOL_BYTES, Recorder, Recording};
pub use emulation::Emulation;
pub use enclavelab_session::{Failure, MAX_ECALLS, MAX_SYMBOL_BYTES, MAX_THREADS, Plan};
pub use error::Error;
pub use files::Root;
pub use shared::SharedSession;
