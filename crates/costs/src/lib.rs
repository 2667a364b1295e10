//! The one cost model: what an event costs inside an enclave.
//!
//! A [`Pricer`] follows one process and turns each of its events into a [`Price`]. A price counts
//! OCALLs but does not say how they leave the enclave: the replay and the emulator decide that,
//! and ask [`Settings`] what an exit or a hand-over takes. All times are nanoseconds.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
#![no_std]

extern crate alloc;

mod cause;
mod files;
mod modes;
mod price;
mod pricer;
mod settings;
mod spec;
mod transitions;

pub use cause::{Cause, Costs};
pub use files::{FileFacts, FileKind, Files};
pub use modes::{Calling, Runtime};
pub use price::Price;
pub use pricer::{Pricer, Stretch};
pub use settings::Settings;
pub use spec::{Group, SettingError, Spec, Unit};
