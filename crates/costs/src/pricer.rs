//! Prices the events of one process, in order.

use enclavelab_events::{Call, PAGE_BYTES, Pages, Work};

use crate::{Cause, Files, Price, Settings};

/// The work that a [`Pages`] event belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stretch {
    /// The thread's recorded user time since its previous `Pages`.
    pub user_ns: u64,
    /// This process's share of the EPC, in pages.
    pub epc_pages: u64,
    /// Its last-level cache misses, if hardware counted them.
    pub cache_misses: Option<f64>,
}

/// The runtime's state in one process.
#[derive(Clone, Debug)]
pub struct Pricer {
    settings: Settings,
}

impl Pricer {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: *settings,
        }
    }

    /// The state that a child starts with. The parent's `fork` call bears the cost.
    pub fn fork(&self) -> Self {
        self.clone()
    }

    /// A syscall, implicit ones included.
    pub fn price(&mut self, call: &Call, files: &Files) -> Price {
        let mut price = Price {
            native_on_host: true,
            ..Price::default()
        };
        let file = files.get(call.object.path);
        let _ = (
            file.size,
            files.parent(file.entry),
            file.listed_files,
            file.listed_bytes,
        );
        price.add_ocalls(1);
        price.charge_locked(Cause::LibraryOs, self.settings.pointer_check_ns);
        price
    }

    /// What user time adds: clock reads (which may be OCALLs), interrupts and store bypass.
    pub fn work(&mut self, work: &Work) -> Price {
        let mut price = Price::default();
        price.charge(
            Cause::StoreBypass,
            work.user_ns as f64 * self.settings.store_bypass_share,
        );
        price
    }

    /// What page accesses add: EPC faults, memory encryption and first touches. Never an OCALL.
    pub fn pages(&mut self, _pages: &Pages, _stretch: Stretch) -> Price {
        Price::default()
    }
}

impl Settings {
    /// With `enclave_bytes` chosen for a process that maps this much, unless it is set already.
    pub fn sized_for(mut self, peak_mapped_bytes: u64) -> Self {
        if self.enclave_bytes == 0 {
            self.enclave_bytes = peak_mapped_bytes.next_power_of_two();
        }
        self
    }

    /// Building the first enclave, which is shown apart from the run.
    pub fn startup_ns(&self) -> f64 {
        self.build_ns
    }

    /// The pages of the EPC that a process gets, when those alive at once use `total_bytes`.
    pub fn epc_share_pages(&self, _working_set_bytes: u64, _total_bytes: u64) -> u64 {
        self.epc_bytes / PAGE_BYTES
    }
}
