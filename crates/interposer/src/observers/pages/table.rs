//! The list of sampled pages, laid out for the job's other processes to read.

use alloc::vec;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_interposer_logic::plain;

use crate::base::os::user;
use crate::base::peer::Peer;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Page {
    pub number: u64,
    /// The clock at its last fault, or 0 if it has never been touched.
    pub used: u64,
    /// What the target asked for.
    pub protection: u32,
    pub open: bool,
    /// It is open for reading only, so that a write shows.
    pub watched: bool,
    /// How its latest visit began.
    pub visit: u8,
}

/// A [`Page`], as another process reads it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    number: u64,
    used: u64,
    protection: u32,
    open: u32,
}

// SAFETY: it holds only integers.
plain!(Entry);
const _: () = assert!(size_of::<Entry>() == size_of::<Page>());

/// A count that is odd during a change, the list's address, and its length.
static TABLE: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// Both this and [`publish`] are called under the sampler's lock.
pub fn withdraw() {
    TABLE[0].store(TABLE[0].load(Ordering::Relaxed) | 1, Ordering::Relaxed);
    core::sync::atomic::fence(Ordering::Release);
}

pub fn publish(pages: &[Page]) {
    TABLE[1].store(pages.as_ptr() as u64, Ordering::Relaxed);
    TABLE[2].store(pages.len() as u64, Ordering::Relaxed);
    TABLE[0].store(TABLE[0].load(Ordering::Relaxed) + 1, Ordering::Release);
}

/// The protection that `peer`'s target gave a page, or 0 if it is not sampled. `None` if the list
/// was changing.
pub fn protection(peer: &Peer, number: u64) -> Option<u32> {
    let header @ [changes, address, length] = peer.read_static::<[u64; 3]>(TABLE.as_ptr() as u64)?;
    if changes % 2 == 1 {
        return None;
    }
    let mut entries = vec![user::zeroed::<Entry>(); length as usize];
    peer.read(address, &mut entries)?;
    let found = entries.iter().find(|entry| entry.number == number);
    (peer.read_static(TABLE.as_ptr() as u64) == Some(header))
        .then(|| found.map_or(0, |entry| entry.protection))
}
