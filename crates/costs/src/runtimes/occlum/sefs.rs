//! SEFS, the encrypted file system: one of the SDK's protected files for each file and directory,
//! and one more for all the inodes.
//!
//! From `rcore-fs-sefs/src/lib.rs` of occlum/sefs at a4b47b5a, and `sdk/protected_fs` of
//! occlum/linux-sgx at cd4e96fd, which is 2.20. Assumed: the slightly later versions that Occlum
//! builds with do the same. Intel's 2.21 still has an OCALL for each node, and its 2.22 does not.
//!
//! Assumed: the inodes and the directories stay in their caches once they are open, a file of the
//! image that is only authenticated costs what an encrypted one does, and a file that the program
//! changes has been copied out of the image by an earlier run.

use alloc::collections::{BTreeMap, BTreeSet};

use crate::Files;
use crate::bill::Bill;
use crate::nodes::{NODE_BYTES, NodeCache, Traffic};
use crate::protected;

/// `file_init.cpp` asks whether the host's file exists, and opens it.
const OPEN_OCALLS: u64 = 2;
/// `file_flush.cpp` opens and closes the recovery file, and marks the header.
const RECOVERY_OCALLS: u64 = 3;
/// A data node, the root of the tree and the header.
const SMALL_CHANGE_NODES: u64 = 3;

#[derive(Clone, Debug)]
struct File {
    cache: NodeCache,
    /// Since the last flush: it was written below its end, and its inode has changed.
    overwritten: bool,
    resized: bool,
}

/// `fs/sefs/sgx_storage.rs` keeps each file open, with its 48 nodes, until it is removed. So the
/// cache outlives a close, and serves every process.
#[derive(Clone, Debug, Default)]
pub(super) struct Sefs {
    /// Both by path.
    files: BTreeMap<u32, File>,
    dirty: BTreeSet<u32>,
    /// By entry in the directory tree.
    directories: BTreeSet<u32>,
}

impl Sefs {
    /// Opens a directory and those above it. `rcore-fs-unionfs` then keeps their entries.
    pub fn enter(&mut self, bill: &mut Bill<'_>, mut entry: u32, files: &Files) {
        while self.directories.insert(entry) {
            open(bill, NODE_BYTES);
            entry = files.parent(entry);
        }
    }

    /// Even `stat` opens the file, since loading its inode does.
    pub fn look_up(&mut self, bill: &mut Bill<'_>, path: u32, size: u64) {
        self.file(bill, path, size);
    }

    pub fn create(&mut self, bill: &mut Bill<'_>, path: u32) {
        self.files.insert(path, File::new(NodeCache::emptied()));
        self.dirty.insert(path);
        bill.extra_ocalls(OPEN_OCALLS);
        self.flush(bill, path, false);
        // `create`: the free map, the new inode, the directory and the directory's inode.
        commit(bill, 4);
    }

    pub fn remove(&mut self, bill: &mut Bill<'_>, path: u32) {
        self.flush(bill, path, false);
        self.files.remove(&path);
        // `unlink` and `drop` commit the same four, and the host's file is removed and closed.
        commit(bill, 4);
        bill.extra_ocalls(2);
    }

    pub fn rename(&mut self, bill: &mut Bill<'_>, old: u32, new: u32) {
        self.flush(bill, old, true);
        if let Some(file) = self.files.remove(&old) {
            self.files.insert(new, file);
        }
        // `move_`: the directory and its inode. Assumed: the file stays in its directory.
        commit(bill, 2);
    }

    pub fn access(&mut self, bill: &mut Bill<'_>, path: u32, offset: u64, bytes: u64, write: bool) {
        let (file, mut traffic) = (self.file(bill, path, offset), Traffic::default());
        let size = file.cache.size();
        file.cache.access(offset, bytes, write, &mut traffic);
        bill.copy(bytes);
        let changes = write && bytes > 0;
        file.overwritten |= changes && offset < size;
        file.resized |= changes && file.cache.size() > size;
        charge(bill, traffic, file.overwritten);
        if changes {
            self.dirty.insert(path);
        }
    }

    /// A protected file cannot shrink, so `set_len` in `sgx_storage.rs` writes zeros either way.
    pub fn resize(&mut self, bill: &mut Bill<'_>, path: u32, size: u64) {
        let old = self.file(bill, path, size).cache.size();
        self.access(bill, path, old.min(size), old.abs_diff(size), true);
        if size < old {
            self.flush(bill, path, false);
            let file = self.file(bill, path, size);
            (file.cache, file.resized) = (NodeCache::of_size(size), true);
            self.dirty.insert(path);
        }
    }

    /// It ends with the host's `fflush`. Nothing calls `fsync`.
    pub fn flush(&mut self, bill: &mut Bill<'_>, path: u32, with_inode: bool) {
        let Some(file) = self.files.get_mut(&path) else {
            return;
        };
        if self.dirty.remove(&path) {
            let mut traffic = Traffic::default();
            file.cache.flush(&mut traffic);
            charge(bill, traffic, core::mem::take(&mut file.overwritten));
            bill.extra_ocalls(u64::from(traffic.written > 0) + traffic.guarded);
        }
        if with_inode && core::mem::take(&mut file.resized) {
            commit(bill, 1);
        }
    }

    pub fn flush_all(&mut self, bill: &mut Bill<'_>) {
        while let Some(&path) = self.dirty.first() {
            self.flush(bill, path, true);
            self.dirty.remove(&path);
        }
    }

    fn file(&mut self, bill: &mut Bill<'_>, path: u32, size: u64) -> &mut File {
        (self.files.entry(path)).or_insert_with(|| File::new(open(bill, size)))
    }
}

impl File {
    fn new(cache: NodeCache) -> Self {
        Self {
            cache,
            overwritten: false,
            resized: false,
        }
    }
}

fn open(bill: &mut Bill<'_>, size: u64) -> NodeCache {
    let mut traffic = Traffic::default();
    let cache = NodeCache::open(size, &mut traffic);
    bill.extra_ocalls(OPEN_OCALLS);
    protected::charge(bill, traffic);
    cache
}

/// Flushes of a small change to the inodes or to a directory, each with its two `fflush` calls.
pub(super) fn commit(bill: &mut Bill<'_>, times: u64) {
    let traffic = Traffic {
        read: 0,
        written: SMALL_CHANGE_NODES * times,
        guarded: times,
        saved: SMALL_CHANGE_NODES * times,
    };
    charge(bill, traffic, true);
    bill.extra_ocalls(2 * times);
}

/// Recovery is always on, and saves only the nodes that the host has already.
fn charge(bill: &mut Bill<'_>, traffic: Traffic, overwritten: bool) {
    protected::charge(bill, traffic);
    let saved = if overwritten {
        traffic.saved
    } else {
        traffic.saved.min(SMALL_CHANGE_NODES * traffic.guarded)
    };
    bill.extra_ocalls(RECOVERY_OCALLS * traffic.guarded + saved);
    bill.extra_io((traffic.guarded + saved).saturating_mul(NODE_BYTES));
}
