//! What memory accesses cost: EPC faults, access checks and decryption.

use enclavelab_events::{PAGE_BYTES, Pages, Reuse};

use crate::bill::Bill;
use crate::{Cause, Runtime, Settings};

const LINES_PER_PAGE: f64 = 64.0;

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

impl Settings {
    /// The pages of the EPC that a process gets, when those alive at once use `total_bytes`.
    /// The driver keeps one list for the machine, so shares follow the working sets.
    pub fn epc_share_pages(&self, working_set_bytes: u64, total_bytes: u64) -> u64 {
        let pages = self.epc_bytes / PAGE_BYTES;
        if total_bytes <= self.epc_bytes.max(working_set_bytes) {
            return pages;
        }
        (pages as f64 * working_set_bytes as f64 / total_bytes as f64) as u64
    }
}

/// The accesses that a memory of this many pages misses, taking the distances within each bucket
/// to be evenly spread.
pub fn misses(reuses: &[Reuse], capacity_pages: u64) -> f64 {
    let missed = |reuse: &Reuse| {
        if capacity_pages <= reuse.from_pages {
            1.0
        } else if capacity_pages >= reuse.to_pages {
            0.0
        } else {
            (reuse.to_pages - capacity_pages) as f64 / (reuse.to_pages - reuse.from_pages) as f64
        }
    };
    reuses
        .iter()
        .map(|reuse| reuse.count as f64 * missed(reuse))
        .sum()
}

pub(crate) fn price_faults(bill: &mut Bill<'_>, faults: f64) {
    if bill.settings.runtime != Runtime::Vm {
        bill.price.epc_faults += faults;
        bill.charge_driver(Cause::Paging, faults * bill.settings.epc_fault_ns);
    }
}

pub(crate) fn price(bill: &mut Bill<'_>, pages: &Pages, stretch: Stretch) {
    let settings = bill.settings;
    let beyond = |bytes: u64| misses(&pages.reuses, bytes / PAGE_BYTES);

    price_faults(bill, misses(&pages.reuses, stretch.epc_pages));

    let cold_pages = beyond(settings.llc_bytes);
    // A visit to a cold page misses between one line and all of them. No more can have been
    // missed than a scan would fetch in the same time.
    let lines = stretch.cache_misses.unwrap_or_else(|| {
        let scanned = settings.native_ns(stretch.user_ns) / settings.scan_line_ns;
        scanned.clamp(cold_pages, cold_pages * LINES_PER_PAGE)
    });
    let ns = lines * settings.cache_miss_ns
        + cold_pages * settings.cold_page_ns
        + beyond(settings.tlb_reach_bytes) * settings.tlb_miss_ns
        + beyond(settings.near_walk_bytes) * settings.near_walk_miss_ns
        + beyond(settings.far_walk_bytes) * settings.far_walk_miss_ns;
    bill.charge(Cause::Memory, ns);
}
