//! The memory system of a tiled chip: private L1 caches, slices of a shared inclusive L2, a MESI
//! directory with ACKwise, a mesh with XY routing and unlimited buffers, and DRAM.
//!
//! Lines are physical: line `n` lives in slice `n % cores`, unless a [`Placement`] says otherwise.
//! Lines that are a large power of two apart compete for one set, so callers should not put every
//! worker's data at the same offset from one.
//!
//! The SSE paper leaves these open, and we assume them:
//!
//! - The L1s are write-back and write-allocate. Caches replace the least recently used line, and
//!   nothing prefetches. An L1 hit does not refresh the line in the L2.
//! - The directory is kept with the L2's lines, and costs no time or capacity of its own. Only a
//!   line's holders answer a broadcast invalidation.
//! - All data goes through the line's home slice, even between a core and the engine on its tile.
//!   Requests for one line take turns there, and requests for different lines do not.
//! - A link carries one flit a cycle. A message has a header of 64 bits, so by default a request is
//!   1 flit and a line is 9. Every place in the tiles' rows has a router, and off-CPU engines are
//!   on the same mesh at the CPU's clock.
//! - Line `n` belongs to controller `n % controllers`. DRAM has no banks or row buffers.
//! - A miss does not wait for the line that it evicts, but that line takes up links and DRAM slots.
//!
//! States change at once, so a second access to a line that is still on its way to the same L1 is a
//! hit. The tests check one core's misses against Cachegrind's, within 2%, and so need valgrind and
//! a C compiler.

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
