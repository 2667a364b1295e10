//! Calls on an open regular file, for each kind of file.

use alloc::vec::Vec;

use enclavelab_events::{Call, CallFlags, PAGE_BYTES, slot};

use super::Gramine;
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::heap::{self, Heap};
use crate::runtimes::Enclave;
use crate::{Cause, FileKind, Files, abi};

/// A trusted file has a hash for each chunk of this size.
pub(super) const CHUNK_BYTES: u64 = 16 << 10;

/// The buffer of each tmpfs file, by path; `None` for one that was there before the run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tmpfs(Vec<Option<u64>>);

impl Tmpfs {
    pub(super) fn empty(&mut self, heap: &mut Heap, bill: &mut Bill<'_>, path: u32) {
        if let Some(bytes) = slot(&mut self.0, path as usize).replace(0) {
            heap.unmap(bill, bytes);
        }
    }

    /// A file that outgrows its buffer moves to one of twice the size.
    fn grow(&mut self, heap: &mut Heap, bill: &mut Bill<'_>, path: u32, size: u64) {
        let Some(Some(bytes)) = self.0.get_mut(path as usize) else {
            return;
        };
        if size > *bytes {
            let larger = size.checked_next_power_of_two().unwrap_or(size);
            heap.map(bill, larger, abi::PROT_READ_WRITE);
            bill.copy_inside(*bytes);
            heap.unmap(bill, *bytes);
            *bytes = larger;
        }
    }
}

#[inline]
pub(super) fn move_data(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    path: u32,
    call: &Call,
    files: &Files,
    write: bool,
) {
    let file = files.get(path);
    match file.kind {
        FileKind::Trusted if !write => {
            let (buffers, each) = (call.buffers(), call.bytes / call.buffers());
            let (chunks, hashed) = if buffers == 1 {
                chunks_touched(call.offset, call.bytes, file.size)
            } else {
                // The sizes of the iovec's entries are not recorded, so take them to be equal.
                let (chunks, hashed) = chunks_touched(call.offset, each, file.size);
                (chunks * buffers, hashed.saturating_mul(buffers))
            };
            if chunks > 0 {
                bill.forward(chunks);
                heap::scratch(bill, CHUNK_BYTES, buffers);
                bill.copy(call.bytes);
                bill.extra_io(hashed.saturating_sub(call.bytes));
                bill.charge(
                    Cause::FileCrypto,
                    hashed as f64 * bill.settings.hash_byte_ns,
                );
            }
        }
        // Gramine would refuse to write a trusted file; only a mount can ask for that.
        FileKind::Allowed | FileKind::Trusted => {
            bill.forward(call.buffers());
            bill.copy(call.bytes);
        }
        FileKind::Encrypted => enclave
            .protected
            .access(bill, path, call.offset, call.bytes, write),
        FileKind::Tmpfs => {
            bill.copy_inside(call.bytes);
            if write {
                bill.read_clock(1);
                let end = call.offset.saturating_add(call.bytes);
                enclave.own.tmpfs.grow(&mut enclave.heap, bill, path, end);
            }
        }
    }
    if write && call.bytes > 0 {
        let end = call.offset.saturating_add(call.bytes);
        for (offset, bytes) in enclave.own.shared.stale(path, end) {
            for _ in 0..call.buffers().min(abi::IOV_MAX) {
                reload(enclave, bill, path, file.kind, offset, bytes);
            }
        }
    }
}

#[cold]
fn reload(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    path: u32,
    kind: FileKind,
    offset: u64,
    bytes: u64,
) {
    match kind {
        FileKind::Allowed | FileKind::Trusted => {
            // If the file ends within a page, a second read finds that out.
            bill.extra_ocalls(1 + u64::from(!bytes.is_multiple_of(PAGE_BYTES)));
            bill.extra_io(bytes);
        }
        FileKind::Encrypted => enclave.protected.access(bill, path, offset, bytes, false),
        FileKind::Tmpfs => bill.copy_inside(bytes),
    }
}

/// A mapping is read in whole, at once.
pub(super) fn map(enclave: &mut Enclave<Gramine>, bill: &mut Bill<'_>, call: &Call, files: &Files) {
    let path = call.object.path;
    let bytes = files
        .get(path)
        .size
        .saturating_sub(call.offset)
        .min(call.bytes);
    move_data(
        enclave,
        bill,
        path,
        &Call {
            bytes,
            count: 0,
            ..*call
        },
        files,
        false,
    );
    if matches!(files.kind(path), FileKind::Allowed | FileKind::Trusted) {
        bill.price.host_ns += bytes as f64 * bill.settings.host_byte_ns;
    }
}

/// Closing, syncing and truncating.
pub(super) fn manage(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    let path = call.object.path;
    if call.errno != 0 || (class == Class::Close && !call.has(CallFlags::LAST_REFERENCE)) {
        return;
    }
    bill.charge(Cause::LibraryOs, bill.settings.libos_io_ns);
    match (files.kind(path), class) {
        (FileKind::Allowed | FileKind::Trusted, _) => bill.forward(1),
        (FileKind::Tmpfs, Class::Truncate) => {
            enclave
                .own
                .tmpfs
                .grow(&mut enclave.heap, bill, path, call.bytes);
        }
        (FileKind::Tmpfs, _) => {}
        (FileKind::Encrypted, Class::Truncate) => enclave.protected.resize(bill, path, call.bytes),
        (FileKind::Encrypted, Class::Sync) => {
            enclave.protected.flush(bill, path);
            bill.forward(1);
        }
        (FileKind::Encrypted, _) => {
            let last = enclave.protected.close(bill, path);
            bill.forward(last.into());
        }
    }
}

/// How many chunks a read touches, and their bytes. Nothing is cached between reads.
fn chunks_touched(offset: u64, bytes: u64, file_size: u64) -> (u64, u64) {
    if bytes == 0 {
        return (0, 0);
    }
    let end = offset.saturating_add(bytes);
    let (first, last) = (offset / CHUNK_BYTES, end.div_ceil(CHUNK_BYTES));
    let hashed_end = last.saturating_mul(CHUNK_BYTES).min(file_size.max(end));
    (last - first, hashed_end - first * CHUNK_BYTES)
}
