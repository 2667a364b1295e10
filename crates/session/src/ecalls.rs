//! The functions of shared libraries whose calls are recorded.

use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

pub const MAX_ECALLS: usize = 64;
pub const MAX_SYMBOL_BYTES: usize = 1024;

/// Written before the job starts. A record names a symbol by its index here.
#[repr(C)]
pub struct Symbols {
    count: AtomicUsize,
    names: [[AtomicU8; MAX_SYMBOL_BYTES]; MAX_ECALLS],
}

impl Symbols {
    /// `None` if there is no room for `name`.
    pub fn push(&self, name: &[u8]) -> Option<()> {
        let room = self.names.get(self.count())?.get(..name.len())?;
        for (slot, &byte) in room.iter().zip(name) {
            slot.store(byte, Relaxed);
        }
        self.count.fetch_add(1, Relaxed);
        Some(())
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub fn name(&self, index: usize) -> impl Iterator<Item = u8> {
        let bytes = self.names[index].iter().map(|byte| byte.load(Relaxed));
        bytes.take_while(|&byte| byte != 0)
    }
}
