//! The size of an enclave, and the time to build one.
//!
//! Without EDMM, every page passes through the EPC as the enclave is built, and most of a large
//! enclave is evicted again before the program starts. Each page then comes back at its first use
//! and evicts another, so even a small program causes evictions.
//!
//! The time that the SDK takes to zero its heap is left out.

use enclavelab_events::PAGE_BYTES;

use crate::bill::Bill;
use crate::heap::Heap;
use crate::{Price, Settings, abi};

/// Gramine's default `sgx.enclave_size`.
const SMALLEST_BYTES: u64 = 256 << 20;
/// Room for the runtime's own code, heap and thread slots.
const RUNTIME_BYTES: u64 = 64 << 20;
/// What is added at the start even with EDMM.
const EDMM_INITIAL_BYTES: u64 = 16 << 20;

impl Settings {
    /// The enclave memory that a process needs if it maps this much.
    pub fn needed_bytes(peak_mapped_bytes: u64) -> u64 {
        peak_mapped_bytes.min(1 << 48) + RUNTIME_BYTES
    }

    /// With `enclave_bytes` chosen for a process that maps this much, unless it is set already.
    pub fn sized_for(mut self, peak_mapped_bytes: u64) -> Self {
        if self.enclave_bytes == 0 {
            let needed = Self::needed_bytes(peak_mapped_bytes);
            self.enclave_bytes = if self.runtime.capabilities().power_of_two_size {
                needed.next_power_of_two().max(SMALLEST_BYTES)
            } else {
                needed
            };
        }
        self
    }

    /// Building an enclave. That of the first process is shown apart from the run, and each fork
    /// pays it again.
    pub fn startup_ns(&self) -> f64 {
        if !self.protection().has_enclave {
            return 0.0;
        }
        let (pages, evicted) = self.built_pages();
        let preheat_ns = if self.preheat {
            self.fresh_page_ns()
        } else {
            0.0
        };
        self.build_ns + pages * (self.build_page_ns + preheat_ns) + evicted * self.build_evict_ns
    }

    /// The pages that are added as an enclave is built, and those of them that do not stay.
    pub(crate) fn built_pages(&self) -> (f64, f64) {
        let bytes = if self.edmm {
            EDMM_INITIAL_BYTES
        } else {
            self.built_bytes()
        };
        let room = self.epc_room_bytes(bytes as f64, bytes as f64, 1) as u64;
        let pages = |bytes| (bytes / PAGE_BYTES) as f64;
        (pages(bytes), pages(bytes.saturating_sub(room)))
    }

    /// Reserving address space that the enclave has not used before, and touching none of it.
    pub fn reserve_ns(&self, bytes: u64, no_reserve: bool) -> f64 {
        let mut price = Price::default();
        let mut bill = Bill {
            settings: self,
            price: &mut price,
        };
        let flags = if no_reserve { abi::MAP_NORESERVE } else { 0 };
        Heap::default().map(&mut bill, bytes, abi::PROT_READ_WRITE | flags);
        price.inside.total()
    }

    /// The first use of a page that was added when the enclave was built. It has no page-table
    /// entry yet, and if the enclave is larger than the EPC it may have been evicted since.
    pub(crate) fn fresh_page_ns(&self) -> f64 {
        let evicted = self.evicted_share();
        evicted * self.epc_fault_ns + (1.0 - evicted) * self.first_use_ns
    }

    /// Whether the whole heap is touched at start-up.
    pub(crate) fn is_preheated(&self) -> bool {
        self.preheat || self.runtime.capabilities().zeroes_heap_at_start
    }

    /// The share of a newly built enclave's pages that are not in the EPC at their first use.
    pub(crate) fn evicted_share(&self) -> f64 {
        if !self.driver_pages_heap() {
            return 0.0;
        }
        let built = self.built_bytes() as f64;
        let beyond = (1.0 - self.epc_room_bytes(built, built, 1) / built).max(0.0);
        // The heap is handed out in the order in which it was zeroed, so each page that comes
        // back evicts one that is about to be used.
        if self.runtime.capabilities().zeroes_heap_at_start && beyond > 0.0 {
            1.0
        } else {
            beyond
        }
    }

    pub(crate) fn built_bytes(&self) -> u64 {
        match self.enclave_bytes {
            0 => SMALLEST_BYTES,
            bytes => bytes,
        }
    }
}
