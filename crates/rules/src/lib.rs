//! How each runtime answers a syscall, where that differs from Linux.
//!
//! A [`Case`] is one call. The rules either answer it, change its arguments, or leave it to the
//! kernel and then amend the result. Each difference has an id, under which it is reported and can
//! be waived. The rules learn all else from a [`Host`], which is a running process or a profile.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
#![no_std]

extern crate alloc;

mod case;
mod gramine;
mod host;
mod mounts;
mod occlum;
mod plan;
mod recorded;
mod unix;

pub use case::Case;
pub use host::{Effect, Host, Inherited, Key, Refusal, Socket, hash};
pub use mounts::{Mount, join};
pub use plan::{Plan, Rules};
pub use recorded::Recorded;
