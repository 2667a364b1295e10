//! The one cost model: what an event costs inside an enclave.
//!
//! A [`Pricer`] follows one enclave and turns each of its events into a [`Price`]. A price counts
//! OCALLs but does not say how they leave the enclave: the replay and the emulator decide that,
//! and ask [`Settings`] what an exit or a hand-over takes. All times are nanoseconds.
//!
//! `technologies` says what the hardware does, and `runtimes` what each runtime makes of a syscall.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
//!
//! No price covers attestation, NUMA, the bandwidth of memory itself, or the interrupts that an
//! eviction sends to other threads. The costs of plain software were measured on one AMD machine,
//! and `cpu_speed` does not scale them.
#![no_std]

extern crate alloc;

mod abi;
mod accesses;
mod bill;
mod cause;
mod class;
mod engine;
mod files;
mod guest;
mod heap;
mod lines;
mod modes;
mod nodes;
mod occupancy;
mod price;
mod pricer;
mod protected;
mod runtimes;
mod settings;
mod sleeps;
mod spec;
mod startup;
mod tally;
mod technologies;
mod transitions;
mod user_paging;

pub use accesses::{Stretch, misses};
pub use cause::{Cause, Costs};
pub use class::{Transfer, is_poll, transfer};
pub use files::{FileFacts, FileKind, Files};
pub use guest::{Notifier, WakeUp, Waker};
pub use modes::Calling;
pub use price::Price;
pub use pricer::Pricer;
pub use runtimes::{Capabilities, Clock, Runtime, Support, gramine_lacks_operation};
pub use settings::Settings;
pub use spec::{Group, SettingError, Spec, Unit};
pub use tally::{EpcPages, ModelledTlb};
pub use technologies::{Protection, Technology};
