//! The memory system of a tiled chip: private L1 caches, slices of a shared inclusive L2, a MESI
//! directory, a mesh and DRAM. docs/chip-memory.md describes the model.
//!
//! Lines are physical: line `n` lives in slice `n % cores`, unless a [`Placement`] says otherwise.
//! Lines that are a large power of two apart compete for one set, so callers should not put every
//! worker's data at the same offset from one.

mod config;
mod controllers;
mod error;
mod history;
mod l1;
mod l2;
mod links;
mod memory;
mod modulus;
mod network;
mod placement;
mod stats;

pub use config::{Agent, Config, Directory, Dram, L2, MAX_CORES, Mesh, Role, period};
pub use error::{Error, within};
pub use memory::{Kind, Memory};
pub use placement::Placement;
pub use stats::{AgentStats, CacheStats, DramStats, L2Stats, MeshStats, Stats};

/// Picoseconds.
pub type Time = u64;

#[cfg(test)]
extern crate self as enclavelab_tiles;
#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;
