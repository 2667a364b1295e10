//! Which pages leave the EPC, and which are loaded before they are asked for.
//!
//! A [`Policy`] decides, and an [`Epc`] counts what follows. The EPC holds only the sampled pages,
//! and is smaller by the same factor. The emulator feeds it the sampler's faults, and a [`Pager`]
//! feeds it a profile's.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
//!
//! A fault costs `epc_fault_ns`. A page that is read ahead saves only the exit, `aex_ns`: it is
//! still decrypted, and evicts another, while the thread waits. None of this was measured on SGX,
//! and it has these limits:
//!
//! - The first two sampled pages of a scan count as plain faults, so a thin sample overstates the
//!   faults of `prefetch`, by up to 6 in 100 accesses on a loop. Descending scans are not seen.
//! - Uses within the sampler's open window, 8 to 32 MiB, are not seen. A policy that counts uses
//!   gets too few for the hottest pages.
//! - The EPC may hold as few as 11 sampled pages. With fewer than 32, a warning says that small
//!   differences mean nothing.
//! - Each process pages within its own share of the EPC. First uses of pages, and files that are
//!   held inside, are priced as under any policy.
//! - A trace does not show unmapping, so in a prediction such pages stay until they are evicted.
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
