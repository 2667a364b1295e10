//! User space, which all processes take their memory from (`vm/process_vm.rs`, `vm/vm_area.rs`).
//!
//! Memory is zeroed when it is given back, not when it is mapped, and EDMM never removes a page.

use alloc::collections::VecDeque;

use enclavelab_events::{Call, Kind, PAGE_BYTES};

use super::{Occlum, file_systems};
use crate::bill::Bill;
use crate::class::Class;
use crate::heap::{NATIVE_STACK_BYTES, zero};
use crate::runtimes::Enclave;
use crate::{Cause, Files, Settings, abi};

/// `default_heap_size` and `default_stack_size` in `etc/template/Occlum.json`.
pub(super) const HEAP_BYTES: u64 = 32 << 20;
pub(super) const STACK_BYTES: u64 = 4 << 20;
const PROTECTION: u32 = 7;
const MOST_CHILDREN: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    /// What is left of the latest mapping, if that only set address space aside.
    reserved: u64,
    /// The native size of a thread's default stack.
    stack_mapping: u64,
    /// What was mapped as each running child started.
    before_children: VecDeque<u64>,
}

pub(super) fn price(
    enclave: &mut Enclave<Occlum>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    let settings = bill.settings;
    bill.charge_locked(Cause::LibraryOs, settings.libos_map_ns);
    if call.errno != 0 {
        return;
    }
    let (heap, own) = (&mut enclave.heap, &mut enclave.own.memory);
    let is_stack = class == Class::Map && call.detail & abi::MAP_STACK != 0;
    if is_stack && call.bytes >= NATIVE_STACK_BYTES {
        own.stack_mapping = call.bytes;
    }
    // glibc leaves a guard page out when it opens a stack.
    let whole_stack = own.stack_mapping > 0 && own.stack_mapping.abs_diff(call.bytes) <= PAGE_BYTES;
    let bytes = if whole_stack {
        stack_bytes(settings)
    } else {
        call.bytes
    };
    match class {
        Class::Map => {
            let (protection, on_file) = (call.detail & PROTECTION, call.object.kind == Kind::File);
            let reserves = protection == 0 && !is_stack && !on_file;
            let fresh_pages = heap.claim(bytes * u64::from(call.detail & abi::MAP_FIXED == 0));
            own.reserved = bytes * u64::from(reserves);
            // EDMM adds a file or a stack at once, and any other mapping whole at its fourth
            // fault. Assumed: a mapping that can be used gets that far.
            if on_file || settings.edmm && !reserves {
                heap.touch(bill, fresh_pages);
            }
            if protection != abi::PROT_READ_WRITE && !(reserves && settings.edmm) {
                protect(bill, bytes);
            }
            if on_file {
                read_in(enclave, bill, call, files);
            }
        }
        Class::Brk if call.detail == 0 => {
            heap.claim(bytes);
        }
        // Assumed: only a reservation that is trimmed at once, as an arena's is, was never touched.
        Class::Unmap if bytes <= own.reserved => {
            own.reserved -= bytes;
            heap.release(bytes);
            if !settings.edmm {
                heap.touch(bill, bytes / PAGE_BYTES);
                protect(bill, bytes);
                zero(bill, bytes);
            }
        }
        Class::Brk | Class::Unmap => {
            heap.release(bytes);
            zero(bill, bytes);
        }
        // Assumed: a mapping cannot grow where it is, and so moves.
        Class::Remap if call.bytes > call.offset => {
            heap.claim(call.bytes);
            heap.touch(bill, call.offset / PAGE_BYTES);
            bill.copy_inside(call.offset);
            heap.release(call.offset);
            zero(bill, call.bytes);
        }
        Class::Remap => {
            heap.release(call.offset - call.bytes);
            zero(bill, call.offset - call.bytes);
        }
        _ if settings.edmm => heap.price(bill, class, &Call { bytes, ..*call }),
        _ => bill.forward(1),
    }
}

pub(super) fn start_child(enclave: &mut Enclave<Occlum>) {
    let before = &mut enclave.own.memory.before_children;
    if before.len() == MOST_CHILDREN {
        before.pop_front();
    }
    before.push_back(enclave.heap.mapped_bytes());
}

/// A child's mappings, heap and stack are zeroed. The first process's end is not part of the run.
///
/// Assumed: the latest child ends first, and owns all that was mapped since it started.
pub(super) fn end_process(enclave: &mut Enclave<Occlum>, bill: &mut Bill<'_>) {
    let before = enclave.own.memory.before_children.pop_back();
    if let Some(before) = before.or(enclave.is_child.then_some(0)) {
        let bytes = enclave.heap.mapped_bytes().saturating_sub(before);
        enclave.heap.release(bytes);
        zero(bill, bytes);
        zero(bill, HEAP_BYTES + stack_bytes(bill.settings));
    }
}

/// The setting's own default is Gramine's.
fn stack_bytes(settings: &Settings) -> u64 {
    if settings.stack_bytes == Settings::FREE.stack_bytes {
        STACK_BYTES
    } else {
        settings.stack_bytes
    }
}

/// `modify_permission` in `vm/vm_epc.rs`: the host's `mprotect`, and with EDMM a change to each page.
fn protect(bill: &mut Bill<'_>, bytes: u64) {
    bill.extra_ocalls(1);
    if bill.settings.edmm {
        let pages = bytes.div_ceil(PAGE_BYTES) as f64;
        bill.charge_driver(Cause::Edmm, pages * bill.settings.edmm_change_ns);
    }
}

/// `init_slice` in `vm/vm_util.rs` reads a mapped file in whole. Writing a shared one back, at
/// `msync` and `munmap`, is not priced, since a profile does not say which mapping those name.
fn read_in(enclave: &mut Enclave<Occlum>, bill: &mut Bill<'_>, call: &Call, files: &Files) {
    let path = call.object.path;
    let left = files.get(path).size.saturating_sub(call.offset);
    let read = Call {
        bytes: left.min(call.bytes),
        count: 0,
        ..*call
    };
    file_systems::move_data(&mut enclave.own.sefs, bill, path, &read, files, false);
}
