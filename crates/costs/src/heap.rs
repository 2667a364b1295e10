//! Mapping and unmapping memory inside an enclave, with and without EDMM.
//!
//! Without EDMM, Gramine zeroes each whole mapping, and each page faults at its first use. With
//! EDMM, pages are added when they are mapped, or with `MAP_NORESERVE` when they are touched, and
//! removed when they are unmapped.
//!
//! Pages that EDMM adds to a full EPC are not charged for the evictions that they cause. Native
//! page faults stay in the user time, although an enclave that maps and unmaps the same memory does
//! not take them again.

use enclavelab_events::{Call, PAGE_BYTES};

use crate::bill::Bill;
use crate::class::Class;
use crate::{Cause, abi};

/// The stack that glibc gives a thread under Linux's usual limit.
pub(crate) const NATIVE_STACK_BYTES: u64 = 8 << 20;
/// What a call on a whole stack may leave out: the guard, thread-local data and the top frames.
const STACK_SLACK_BYTES: u64 = 128 << 10;

/// A profile holds no addresses, so this keeps totals and assumes that freed space is used again
/// before fresh space.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heap {
    mapped: u64,
    most_mapped: u64,
    /// Mapped pages that will be added or first used when they are touched.
    untouched_pages: u64,
    /// Thread stacks of the default size, which the runtime makes smaller, and their native size.
    stacks: u64,
    stack_mapping_bytes: u64,
}

impl Heap {
    /// Any call that changes the memory map, apart from reading a mapped file in.
    pub fn price(&mut self, bill: &mut Bill<'_>, class: Class, call: &Call) {
        if call.errno != 0 {
            return;
        }
        match class {
            Class::Map => self.map(bill, call.bytes, call.detail),
            Class::Brk if call.detail == 0 => self.map(bill, call.bytes, abi::PROT_READ_WRITE),
            Class::Unmap if self.stacks > 0 && call.bytes == self.stack_mapping_bytes => {
                self.stacks -= 1;
                self.unmap(bill, bill.settings.stack_bytes);
                let rest = call.bytes.saturating_sub(bill.settings.stack_bytes);
                self.mapped = self.mapped.saturating_sub(rest);
            }
            Class::Brk | Class::Unmap => self.unmap(bill, call.bytes),
            // As realloc does without mremap: a new block, a copy and a free.
            Class::Remap if call.bytes > call.offset => {
                self.map(bill, call.bytes, abi::PROT_READ_WRITE);
                bill.copy_inside(call.offset);
                self.unmap(bill, call.offset);
            }
            Class::Remap => self.unmap(bill, call.offset - call.bytes),
            Class::Protect if bill.settings.edmm => {
                change(bill, self.committed_pages(self.range(bill, call.bytes)), 1);
            }
            Class::Advise if call.detail == abi::MADV_DONTNEED => {
                zero(bill, self.range(bill, call.bytes));
            }
            _ => {}
        }
    }

    /// The size that a range has in the enclave. glibc opens a thread's stack with `mprotect` and
    /// gives it up with `madvise`, each time nearly the whole of it.
    fn range(&self, bill: &Bill<'_>, bytes: u64) -> u64 {
        let left_out = self.stack_mapping_bytes.checked_sub(bytes);
        if self.stacks > 0 && left_out.is_some_and(|rest| rest <= STACK_SLACK_BYTES) {
            bill.settings.stack_bytes
        } else {
            bytes
        }
    }

    pub fn map(&mut self, bill: &mut Bill<'_>, bytes: u64, detail: u32) {
        let settings = bill.settings;
        if detail & abi::MAP_FIXED == 0 {
            self.mapped = self.mapped.saturating_add(bytes);
        }
        let fresh = self.mapped.saturating_sub(self.most_mapped);
        self.most_mapped += fresh;

        let default_stack = detail & abi::MAP_STACK != 0 && bytes >= NATIVE_STACK_BYTES;
        let bytes = if default_stack {
            (self.stacks, self.stack_mapping_bytes) = (self.stacks + 1, bytes);
            settings.stack_bytes
        } else {
            bytes
        };
        let pages = bytes.div_ceil(PAGE_BYTES);
        let fresh_pages = fresh.div_ceil(PAGE_BYTES).min(pages);
        if !settings.edmm {
            if settings.runtime.capabilities().zeroes_mappings {
                zero(bill, bytes);
                first_use(bill, fresh_pages);
            } else {
                self.untouched_pages = self.untouched_pages.saturating_add(fresh_pages);
            }
        } else if detail & abi::MAP_NORESERVE != 0 {
            self.untouched_pages = self.untouched_pages.saturating_add(pages);
        } else {
            add(bill, pages);
            if detail & abi::PROT_READ_WRITE != abi::PROT_READ_WRITE {
                change(bill, pages, 1);
            }
        }
    }

    pub fn unmap(&mut self, bill: &mut Bill<'_>, bytes: u64) {
        if bill.settings.edmm {
            let committed = self.committed_pages(bytes);
            self.untouched_pages -= bytes.div_ceil(PAGE_BYTES) - committed;
            change(bill, committed, 2);
        }
        self.mapped = self.mapped.saturating_sub(bytes);
    }

    /// Maps without touching, in a runtime that keeps each page that it has once had. It returns
    /// the pages that were never used before.
    pub fn claim(&mut self, bytes: u64) -> u64 {
        self.mapped = self.mapped.saturating_add(bytes);
        let fresh = self.mapped.saturating_sub(self.most_mapped);
        self.most_mapped += fresh;
        let pages = fresh.div_ceil(PAGE_BYTES);
        self.untouched_pages = self.untouched_pages.saturating_add(pages);
        pages
    }

    /// Undoes [`Heap::claim`].
    pub fn release(&mut self, bytes: u64) {
        self.mapped = self.mapped.saturating_sub(bytes);
    }

    /// Pays for the pages whose cost was put off until now.
    pub fn touch(&mut self, bill: &mut Bill<'_>, first_touches: u64) {
        let pages = first_touches.min(self.untouched_pages);
        self.untouched_pages -= pages;
        if bill.settings.edmm {
            add(bill, pages);
        } else {
            first_use(bill, pages);
        }
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.mapped
    }

    /// The program is replaced, in the same enclave.
    pub fn exec(&mut self) {
        self.mapped = 0;
        self.untouched_pages = 0;
        self.stacks = 0;
    }

    /// The child's enclave is new, and only what was copied into it has been used.
    pub fn fork(&self) -> Self {
        Self {
            most_mapped: self.mapped,
            ..self.clone()
        }
    }

    /// Of a range, taking it to be a reservation if that many pages are untouched.
    fn committed_pages(&self, bytes: u64) -> u64 {
        let pages = bytes.div_ceil(PAGE_BYTES);
        pages.saturating_sub(self.untouched_pages)
    }
}

/// A buffer too large for the library OS's slabs, which it maps for one use and unmaps again.
pub(crate) fn scratch(bill: &mut Bill<'_>, bytes: u64, times: u64) {
    let pages = (bytes / PAGE_BYTES + 1) * times;
    bill.charge_locked(Cause::LibraryOs, times as f64 * bill.settings.libos_map_ns);
    if bill.settings.edmm {
        add(bill, pages);
        change(bill, pages, 2 * times);
    } else {
        zero(bill, pages * PAGE_BYTES);
    }
}

pub(crate) fn zero(bill: &mut Bill<'_>, bytes: u64) {
    bill.charge(Cause::Allocation, bytes as f64 * bill.settings.zero_byte_ns);
}

fn first_use(bill: &mut Bill<'_>, pages: u64) {
    let (settings, pages) = (bill.settings, pages as f64);
    let fault_ns = settings.evicted_share() * settings.epc_fault_ns;
    if settings.protection().has_epc {
        bill.price.first_uses += (pages * settings.evicted_share()) as f32;
    }
    bill.charge_driver(Cause::Allocation, pages * fault_ns);
    if !settings.is_preheated() {
        bill.charge(
            Cause::Allocation,
            pages * (settings.fresh_page_ns() - fault_ns),
        );
    }
}

fn add(bill: &mut Bill<'_>, pages: u64) {
    bill.price.added_pages += pages as f32;
    bill.charge_driver(Cause::Edmm, pages as f64 * bill.settings.edmm_add_ns);
}

fn change(bill: &mut Bill<'_>, pages: u64, ocalls: u64) {
    if pages > 0 {
        bill.extra_ocalls(ocalls);
        bill.charge_driver(Cause::Edmm, pages as f64 * bill.settings.edmm_change_ns);
    }
}
