//! What a program did, in the terms that the recorder, the cost model and the replay share.
//!
//! This crate has no I/O and needs no standard library, so the interposer can use it too.
#![no_std]

extern crate alloc;

mod call;
mod event;
mod table;
pub mod varint;

pub use call::{Call, CallFlags, Kind, Object, Route};
pub use event::{Event, MappedReads, Pages, Reuse, Timing, Touch, Visits, Wait, Work};
pub use syscalls::Sysno;
pub use table::slot;

/// Bytes in a page of ordinary memory and of the EPC.
pub const PAGE_BYTES: u64 = 4096;
