//! Shared mappings of files. An enclave cannot map the host's page cache, so a mapping is a copy,
//! and after each write to its file Gramine reads all of it in again.
//!
//! A database that reads through a mapping and writes with `pwrite` therefore pays for its whole
//! file each time. A forked child is not charged for refreshing its parent's mappings, and writing
//! a shared mapping back is not priced.

use alloc::vec::Vec;

use enclavelab_events::{Call, Kind, PAGE_BYTES, slot};

use crate::abi;
use crate::class::Class;

#[derive(Clone, Copy, Debug)]
struct Mapping {
    path: u32,
    offset: u64,
    bytes: u64,
}

/// A profile holds no addresses, so an unmapping ends the latest mapping of its length.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedMappings {
    live: Vec<Mapping>,
    /// Of each file, by path.
    sizes: Vec<u64>,
}

impl SharedMappings {
    /// For a call that succeeded.
    #[inline]
    pub(super) fn follow(&mut self, class: Class, call: &Call) {
        let (path, on_file) = (call.object.path, call.object.kind == Kind::File);
        match class {
            Class::Open | Class::Truncate if on_file => *self.size(path) = call.bytes,
            // Files without a name cannot be told apart.
            Class::Map if on_file && path != 0 && call.detail & abi::MAP_SHARED != 0 => {
                let (offset, bytes) = (call.offset, call.bytes);
                self.live.push(Mapping {
                    path,
                    offset,
                    bytes,
                });
            }
            Class::Unmap => {
                if let Some(at) = self.latest(call.bytes) {
                    self.live.remove(at);
                }
            }
            Class::Remap => {
                if let Some(at) = self.latest(call.offset) {
                    self.live[at].bytes = call.bytes;
                }
            }
            Class::Exec => self.live.clear(),
            _ => {}
        }
    }

    /// The offsets and lengths that are read again after a write that ends at `end`.
    #[inline]
    pub(super) fn stale(&mut self, path: u32, end: u64) -> Vec<(u64, u64)> {
        let size = end.max(*self.size(path));
        *self.size(path) = size;
        (self.live.iter())
            .filter(|each| each.path == path && each.offset < size)
            .map(|each| (each.offset, each.bytes.min(size - each.offset)))
            .collect()
    }

    fn size(&mut self, path: u32) -> &mut u64 {
        slot(&mut self.sizes, path as usize)
    }

    fn latest(&self, bytes: u64) -> Option<usize> {
        let pages = bytes.div_ceil(PAGE_BYTES);
        (self.live.iter()).rposition(|each| each.bytes.div_ceil(PAGE_BYTES) == pages)
    }
}
