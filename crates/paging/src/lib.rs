//! Which pages leave the EPC, and which are loaded before they are asked for.
//!
//! A [`Policy`] decides, and an [`Epc`] counts what follows. The EPC holds only the sampled pages,
//! and is smaller by the same factor. The emulator feeds it the sampler's faults, and a [`Pager`]
//! feeds it a profile's.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
#![no_std]

extern crate alloc;

mod epc;
mod pager;
mod policies;
mod policy;
mod scans;
mod synthetic;

pub use epc::{Counts, Epc};
pub use pager::{Paged, Pager};
pub use policies::PagingPolicy;
pub use policy::{Page, Policy, Watermarks};
pub use scans::Scans;
