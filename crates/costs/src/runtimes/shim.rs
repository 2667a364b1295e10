//! Rules for a thin layer with no library OS: a syscall is one OCALL, with its buffers copied.

use enclavelab_events::{Call, CallFlags, Kind, Object};

use super::Enclave;
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, FileKind, Files};

/// A `struct epoll_event`, the larger of the two kinds of poll entry.
const POLL_ENTRY_BYTES: u64 = 12;

pub(super) fn price<Own>(
    enclave: &mut Enclave<Own>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    if call.has(CallFlags::IMPLICIT) && class != Class::Close {
        return; // The executable is part of the enclave's image.
    }
    bill.charge(Cause::LibraryOs, bill.settings.shim_call_ns);
    let (path, kind) = (call.object.path, kind_of(call.object, files));
    let protected = matches!(kind, FileKind::Trusted | FileKind::Encrypted) && call.errno == 0;
    match class {
        Class::Read | Class::Write => move_data(
            enclave,
            bill,
            call.object,
            call,
            files,
            class == Class::Write,
        ),
        Class::Transfer => {
            move_data(enclave, bill, call.object, call, files, false);
            move_data(enclave, bill, call.other, call, files, true);
        }
        Class::Map | Class::Unmap | Class::Remap | Class::Brk | Class::Protect | Class::Advise => {
            enclave.heap.price(bill, class, call);
            if class == Class::Map && call.on_file() && call.errno == 0 {
                let bytes = files
                    .get(path)
                    .size
                    .saturating_sub(call.offset)
                    .min(call.bytes);
                move_data(
                    enclave,
                    bill,
                    call.object,
                    &Call { bytes, ..*call },
                    files,
                    false,
                );
            }
        }
        Class::Clock => bill.read_clock(1),
        Class::Random => bill.random(call.bytes),
        Class::Yield if bill.settings.mock_yield => {}
        Class::Exit => bill.forward_by_exit(),
        Class::Poll => {
            bill.forward(1);
            let entries = if call.object.kind == Kind::Epoll {
                call.ready
            } else {
                call.count
            };
            bill.copy(u64::from(entries) * POLL_ENTRY_BYTES);
        }
        _ if kind == FileKind::Tmpfs => {}
        _ => {
            bill.forward(1);
            match class {
                Class::Open if protected => enclave.protected.open(bill, call),
                Class::Sync if protected => enclave.protected.flush(bill, path),
                Class::Truncate if protected => enclave.protected.resize(bill, path, call.bytes),
                Class::Close if protected && call.has(CallFlags::LAST_REFERENCE) => {
                    enclave.protected.close(bill, path);
                }
                _ => bill.copy(if class == Class::List { call.bytes } else { 0 }),
            }
        }
    }
}

fn kind_of(object: Object, files: &Files) -> FileKind {
    match (object.kind, files.kind(object.path)) {
        (Kind::File, kind) | (Kind::Directory, kind @ FileKind::Tmpfs) => kind,
        _ => FileKind::Allowed,
    }
}

fn move_data<Own>(
    enclave: &mut Enclave<Own>,
    bill: &mut Bill<'_>,
    object: Object,
    call: &Call,
    files: &Files,
    write: bool,
) {
    match kind_of(object, files) {
        FileKind::Allowed => {
            bill.forward(1);
            bill.copy(call.bytes);
        }
        FileKind::Trusted | FileKind::Encrypted => {
            enclave
                .protected
                .access(bill, object.path, call.offset, call.bytes, write);
        }
        FileKind::Tmpfs => bill.copy_inside(call.bytes),
    }
}
