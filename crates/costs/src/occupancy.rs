//! What takes room in the EPC beside a process's own pages: version arrays, the runtime, files
//! held inside, the job's other processes and the machine's other enclaves.
//!
//! If all of these fit, nothing that has been used faults. Otherwise each gets a share in
//! proportion to its size, so a program can page although its own data is a little smaller than the
//! EPC. Other enclaves take room, but no cores.
//!
//! The runtime's own memory is one constant, whatever the numbers of threads and files. A `tmpfs`
//! file that is renamed keeps its room under the old name.

use alloc::vec::Vec;

use enclavelab_events::{Call, CallFlags, Kind, PAGE_BYTES, Pages, slot};

use crate::accesses::price_faults;
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{FileKind, Files, Settings, misses};

/// Version arrays that would take more than the rest belong to an enclave that cannot be built.
const LEAST_FREE_SHARE: f64 = 0.125;

impl Settings {
    /// The pages of the EPC that a working set gets, when the job's `enclaves` together use
    /// `total_bytes`. The driver keeps one list for the machine, so shares follow the working sets.
    pub fn epc_share_pages(&self, working_set_bytes: u64, total_bytes: u64, enclaves: u32) -> u64 {
        let runtimes = f64::from(enclaves) * self.runtime_resident_bytes() as f64;
        let total = total_bytes.max(working_set_bytes) as f64 + runtimes;
        self.epc_room_bytes(working_set_bytes as f64, total, enclaves) as u64 / PAGE_BYTES
    }

    /// All that is not pinned if everything fits, and otherwise a share by size.
    pub(crate) fn epc_room_bytes(&self, own: f64, total: f64, enclaves: u32) -> f64 {
        let (epc, copies) = (self.epc_bytes as f64, f64::from(self.epc_replicas));
        let added = if self.edmm {
            total
        } else {
            f64::from(enclaves) * self.built_bytes() as f64
        };
        let free = (epc - copies * added * self.version_array_share).max(epc * LEAST_FREE_SHARE);
        let wanted = copies * total + self.other_epc_bytes as f64;
        if wanted <= free {
            free
        } else {
            free * own / wanted
        }
    }

    pub(crate) fn runtime_resident_bytes(&self) -> u64 {
        if self.runtime.capabilities().library_os {
            self.libos_resident_bytes
        } else {
            self.shim_resident_bytes
        }
    }
}

/// The files that an enclave holds in its own memory. The page sampler does not see them, since
/// natively they are the kernel's.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeldFiles {
    /// By path, as far as each has been read or written.
    sizes: Vec<u64>,
    bytes: u64,
    /// The part that was used lately enough to compete with the program's pages.
    active_bytes: f64,
    /// What the program itself has touched, and still maps.
    program_bytes: u64,
}

impl HeldFiles {
    pub fn active_bytes(&self) -> u64 {
        self.active_bytes as u64
    }

    #[inline]
    pub fn follow(&mut self, bill: &mut Bill<'_>, class: Class, call: &Call, files: &Files) {
        if call.object.kind == Kind::File && files.kind(call.object.path) == FileKind::Tmpfs {
            self.follow_held(bill, class, call);
        }
    }

    #[cold]
    fn follow_held(&mut self, bill: &mut Bill<'_>, class: Class, call: &Call) {
        if call.errno != 0 {
            return;
        }
        let size = slot(&mut self.sizes, call.object.path as usize);
        let before = *size;
        let (mut moved, mut reused) = (0, 0);
        match class {
            Class::Read | Class::Write if call.bytes > 0 => {
                let end = call.offset.saturating_add(call.bytes).min(1 << 47);
                (moved, reused) = (call.bytes, end.min(before).saturating_sub(call.offset));
                *size = before.max(end);
            }
            Class::Truncate => *size = before.min(call.bytes),
            Class::Open if call.has(CallFlags::CREATED) => *size = 0,
            Class::Unlink => *size = 0,
            _ => return,
        }
        self.bytes = self.bytes.saturating_sub(before).saturating_add(*size);
        self.active_bytes = (self.active_bytes + moved as f64).min(self.bytes as f64);

        // Any held page is taken to be as likely as another to be wanted next.
        let total = self.bytes.saturating_add(self.program_bytes);
        let room = bill.settings.epc_share_pages(self.bytes, total, 1) * PAGE_BYTES;
        if room < self.bytes {
            let evicted = 1.0 - room as f64 / self.bytes as f64;
            price_faults(bill, evicted * reused as f64 / PAGE_BYTES as f64);
        }
    }

    /// File pages that are not used again leave the EPC as the program's own pages pass through.
    pub fn age(&mut self, settings: &Settings, pages: &Pages, mapped_bytes: u64) {
        let touched = pages.first_touches.saturating_mul(PAGE_BYTES);
        self.program_bytes = self.program_bytes.saturating_add(touched).min(mapped_bytes);
        if self.active_bytes > 0.0 {
            let visited = touched as f64 + misses(&pages.reuses, 0) * PAGE_BYTES as f64;
            self.active_bytes /= 1.0 + visited / settings.epc_bytes as f64;
        }
    }
}
