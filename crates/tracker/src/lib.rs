//! Follows a program's descriptors, paths and mappings, to turn the interposer's records into
//! [`Call`]s. It needs no standard library, so it can run inside the target as well as after it.
#![no_std]

extern crate alloc;

mod descriptors;
mod devices;
mod files;
mod io;
mod memory;
mod misses;
mod paths;
mod resolve;
mod space;

use alloc::vec::Vec;

use enclavelab_events::Call;

pub use descriptors::{Description, Descriptions, Table};
pub use misses::Misses;
pub use paths::{File, MAX_PATHS, Paths, Status};
pub use space::{Origin, Region, Space};

/// What the processes of a job share.
pub struct Tracker {
    pub paths: Paths,
    pub descriptions: Descriptions,
    /// Implicit calls that the last record caused, for the caller to take.
    pub implicit: Vec<Call>,
}

impl Tracker {
    pub fn new(probe: impl Fn(&[u8]) -> Option<Status> + 'static) -> Self {
        Self {
            paths: Paths::new(probe),
            descriptions: Descriptions::default(),
            implicit: Vec::new(),
        }
    }
}
