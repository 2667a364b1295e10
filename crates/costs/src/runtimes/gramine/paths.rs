//! Calls that name a path, and the cache of directory entries that they go through.

use alloc::vec::Vec;

use enclavelab_events::{Call, CallFlags, Kind, Object, slot};

use super::Gramine;
use super::file_io::CHUNK_BYTES;
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::files::ROOT;
use crate::nodes::{NodeCache, Traffic};
use crate::runtimes::Enclave;
use crate::{Cause, FileKind, Files, abi, protected};

/// The host's open, fstat and close.
const LOOKUP_OCALLS: u64 = 3;
/// Names are fetched from the host in buffers of this size.
const NAMES_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, Default)]
struct Dentry {
    cached: bool,
    /// Listing a directory looks up everything in it.
    listed: bool,
    /// The handle whose listing is being read, which is served from memory.
    listing: u32,
}

/// Indexed by the entries of [`Files`]. Nothing is ever evicted, and no miss is remembered.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dentries(Vec<Dentry>);

impl Dentries {
    fn is_cached(&self, entry: u32, files: &Files) -> bool {
        let get = |entry: u32| self.0.get(entry as usize).copied().unwrap_or_default();
        entry == ROOT || get(entry).cached || get(files.parent(entry)).listed
    }

    fn look_up_directories(&mut self, bill: &mut Bill<'_>, mut entry: u32, files: &Files) {
        while !self.is_cached(entry, files) {
            slot(&mut self.0, entry as usize).cached = true;
            bill.extra_ocalls(LOOKUP_OCALLS);
            entry = files.parent(entry);
        }
    }

    /// Finds a path that exists.
    fn look_up(&mut self, bill: &mut Bill<'_>, object: Object, files: &Files) {
        let file = files.get(object.path);
        if self.is_cached(file.entry, files) {
            return;
        }
        self.look_up_directories(bill, file.entry, files);
        if object.kind == Kind::File {
            verify(bill, file.kind, 1, file.size);
        }
    }

    fn list(&mut self, bill: &mut Bill<'_>, call: &Call, files: &Files) {
        let directory = files.get(call.object.path);
        let dentry = slot(&mut self.0, directory.entry as usize);
        bill.copy(call.bytes);
        bill.extra_ocalls(call.bytes / NAMES_BYTES);
        let first_call = dentry.listing != call.object.handle;
        if first_call {
            dentry.listing = call.object.handle;
            bill.forward(4);
        }
        if !dentry.listed {
            let dots = if first_call { 2 } else { 0 };
            bill.extra_ocalls(LOOKUP_OCALLS * u64::from(call.count.saturating_sub(dots)));
            if first_call {
                verify(
                    bill,
                    directory.kind,
                    directory.listed_files,
                    directory.listed_bytes,
                );
            }
            dentry.listed = call.bytes == 0;
        }
    }
}

/// What the first lookup of `count` regular files, of `bytes` in all, does with their contents.
fn verify(bill: &mut Bill<'_>, kind: FileKind, count: u64, bytes: u64) {
    if count == 0 {
        return;
    }
    match kind {
        // Opened again and hashed twice: as a whole, and chunk by chunk.
        FileKind::Trusted => {
            // Only the total size is known; on average a file ends half-way through a chunk.
            let chunks = (bytes.div_ceil(CHUNK_BYTES) + count / 2).max(count.min(bytes));
            bill.extra_ocalls(LOOKUP_OCALLS * count + chunks);
            bill.extra_io(bytes);
            bill.charge_locked(
                Cause::FileCrypto,
                2.0 * bytes as f64 * bill.settings.hash_byte_ns,
            );
        }
        // Opened again, for the size in its header.
        FileKind::Encrypted => {
            let mut traffic = Traffic::default();
            NodeCache::open(bytes / count, &mut traffic);
            traffic.read *= count;
            bill.extra_ocalls((LOOKUP_OCALLS + 1) * count);
            protected::charge_brief_recovery(bill, count);
            protected::charge(bill, traffic);
        }
        FileKind::Allowed | FileKind::Tmpfs => {}
    }
}

/// The header holds the file's path, so it is written again. A closed file is opened for that.
fn rename_encrypted(bill: &mut Bill<'_>, is_open: bool, size: u64) {
    let mut traffic = Traffic::default();
    if !is_open {
        NodeCache::open(size, &mut traffic);
        bill.extra_ocalls(LOOKUP_OCALLS + 1);
        protected::charge_brief_recovery(bill, 1);
    }
    traffic.written += 1;
    protected::charge(bill, traffic);
    bill.forward(1);
}

pub(super) fn price(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    bill.charge_locked(Cause::LibraryOs, bill.settings.libos_path_ns);
    if class == Class::Exec && call.errno == 0 {
        enclave.heap.exec();
    }
    // /proc, /sys and /dev are emulated inside.
    if !call.on_file() {
        return;
    }
    let file = files.get(call.object.path);
    let created =
        call.has(CallFlags::CREATED) || (class == Class::MakeDirectory && call.errno == 0);
    if file.kind == FileKind::Tmpfs {
        if call.errno == 0 && (created || class == Class::Unlink) {
            bill.read_clock(1);
            enclave
                .own
                .tmpfs
                .empty(&mut enclave.heap, bill, call.object.path);
        }
        return;
    }
    let dentries = &mut enclave.own.dentries;
    if call.errno == abi::ENOENT {
        return bill.forward(1);
    }
    if created {
        dentries.look_up_directories(bill, files.parent(file.entry), files);
        slot(&mut dentries.0, file.entry as usize).cached = true;
    } else {
        dentries.look_up(bill, call.object, files);
    }
    if call.errno != 0 {
        return;
    }
    let encrypted = file.kind == FileKind::Encrypted && call.object.kind == Kind::File;
    match class {
        Class::Open if call.object.kind == Kind::Directory => {
            slot(&mut dentries.0, file.entry as usize).listing = 0;
            // On an encrypted mount, only a regular file has a handle on the host.
            bill.forward((file.kind != FileKind::Encrypted).into());
        }
        Class::Open if encrypted => {
            if !enclave.protected.is_open(call.object.path) {
                bill.forward(3 + u64::from(created));
            }
            enclave.protected.open(bill, call);
        }
        Class::Open => bill.forward(2 + u64::from(created || call.detail & abi::O_TRUNC != 0)),
        Class::Exec => bill.forward(2),
        Class::SetAttribute if call.object.handle != 0 => bill.forward(1),
        Class::List => dentries.list(bill, call, files),
        Class::Rename => {
            slot(&mut dentries.0, file.entry as usize).cached = false;
            // A new name that has not been seen is looked up, and taken to be missing.
            let new = slot(&mut dentries.0, files.get(call.other.path).entry as usize);
            bill.extra_ocalls((!core::mem::replace(&mut new.cached, true)).into());
            if encrypted {
                rename_encrypted(bill, enclave.protected.is_open(call.object.path), file.size);
            } else {
                bill.forward(4);
            }
        }
        Class::Unlink => {
            slot(&mut dentries.0, file.entry as usize).cached = false;
            bill.forward(4);
        }
        Class::MakeDirectory | Class::SetAttribute => bill.forward(4),
        Class::RemoveDirectory => bill.forward(3),
        _ => {}
    }
}
