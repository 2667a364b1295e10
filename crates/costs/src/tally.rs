//! Counts that follow from a run's totals: the driver's work on pages, and the TLB's.

use core::ops::Add;

use enclavelab_events::PAGE_BYTES;

use crate::{Price, Settings};

/// Pages that the kernel's driver handles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct EpcPages {
    pub allocations: f64,
    pub evictions: f64,
    pub load_backs: f64,
}

impl EpcPages {
    /// A page is only ever loaded back into a full EPC, so each evicts another.
    pub fn of_run(load_backs: f64, allocations: f64) -> Self {
        Self {
            allocations,
            evictions: load_backs,
            load_backs,
        }
    }
}

impl Price {
    pub fn epc_pages(&self) -> EpcPages {
        let load_backs = self.epc_faults + f64::from(self.first_uses);
        EpcPages::of_run(load_backs, self.added_pages.into())
    }
}

impl Add for EpcPages {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            allocations: self.allocations + other.allocations,
            evictions: self.evictions + other.evictions,
            load_backs: self.load_backs + other.load_backs,
        }
    }
}

/// From the model, never from a hardware counter. Their time is in the causes of the flushes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelledTlb {
    pub flushes: f64,
    /// Those that refill the TLB after the flushes, beyond the program's native misses.
    pub misses: f64,
}

impl Settings {
    /// Building the enclave and starting its runtime, before the program is loaded.
    pub fn startup_pages(&self) -> EpcPages {
        if !self.protection().has_epc {
            return EpcPages::default();
        }
        let used_bytes = match (self.edmm, self.is_preheated()) {
            (true, _) => 0,
            (false, true) => self.built_bytes(),
            (false, false) => self.runtime_resident_bytes(),
        };
        let load_backs = (used_bytes / PAGE_BYTES) as f64 * self.evicted_share();
        let (allocations, evicted) = self.built_pages();
        EpcPages {
            allocations,
            evictions: evicted + load_backs,
            load_backs,
        }
    }

    /// Every exit flushes the TLB: `exits` by call, one for each fault, and the interrupts.
    pub fn modelled_tlb(&self, exits: f64, faults: f64, user_ns: f64) -> ModelledTlb {
        if !self.protection().has_enclave {
            return ModelledTlb::default();
        }
        let flushes = exits + faults + user_ns * 1e-9 * self.interrupt_hz;
        let work_ns = user_ns / flushes.max(1.0);
        // However brief the work, the stack and one page of data must come back.
        let each = (self.refill_misses * work_ns / (work_ns + self.refill_work_ns)).max(2.0);
        ModelledTlb {
            flushes,
            misses: flushes * each,
        }
    }
}
