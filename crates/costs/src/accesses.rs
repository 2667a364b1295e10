//! What memory accesses cost: EPC faults, access checks and decryption.

use enclavelab_events::{PAGE_BYTES, Pages, Reuse};

use crate::bill::Bill;
use crate::{Cause, Settings};

const LINES_PER_PAGE: f64 = 64.0;
/// A lone miss takes as long as a scan takes for this many lines. No scan gets through a page in
/// less than twice that.
const LONE_MISS_LINES: f64 = 16.0;
/// Neighbouring pages whose page-table entries share a cache line.
const ENTRIES_PER_LINE: f64 = 8.0;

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
    if bill.settings.protection().has_epc {
        bill.price.epc_faults += faults;
        bill.charge_driver(Cause::Paging, faults * bill.settings.epc_fault_ns);
    }
}

/// Tells a scan from random accesses. A scan's reuses stay at one distance, the size of its data.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Accesses {
    /// The ends of the latest commonest distance.
    commonest: (u64, u64),
}

impl Accesses {
    pub fn price(&mut self, bill: &mut Bill<'_>, pages: &Pages, stretch: Stretch) {
        let settings = bill.settings;
        let beyond = |bytes: u64| misses(&pages.reuses, bytes / PAGE_BYTES);

        price_faults(bill, misses(&pages.reuses, stretch.epc_pages));

        // A visit to a cold page misses between one line and all of them. No more can have been
        // missed than a scan would fetch in the same time, and a brief visit is a lone miss.
        let cold_pages = beyond(settings.llc_bytes);
        let scanned = settings.native_ns(stretch.user_ns) / settings.scan_line_ns;
        let each = (scanned / cold_pages.max(1.0)).clamp(1.0, LINES_PER_PAGE);
        let lingering = (each / LONE_MISS_LINES - 1.0).clamp(0.0, 1.0);
        let lines = (stretch.cache_misses).unwrap_or(cold_pages * (1.0 + lingering * (each - 1.0)));

        let in_order = lingering * self.steady_share(&pages.reuses);
        let walks_ns = beyond(settings.near_walk_bytes) * settings.near_walk_miss_ns
            + beyond(settings.far_walk_bytes) * settings.far_walk_miss_ns;
        let ns = lines * settings.cache_miss_ns
            + cold_pages * settings.cold_page_ns
            + beyond(settings.tlb_reach_bytes) * settings.tlb_miss_ns
            + walks_ns * (1.0 - in_order * (1.0 - 1.0 / ENTRIES_PER_LINE));
        bill.charge(Cause::Memory, ns);
    }

    /// The share of these reuses that are at or beside the commonest distance of those before.
    fn steady_share(&mut self, reuses: &[Reuse]) -> f64 {
        let Some(commonest) = reuses.iter().max_by_key(|reuse| reuse.count) else {
            return 0.0;
        };
        let (from, to) = self.commonest;
        self.commonest = (commonest.from_pages, commonest.to_pages);
        let (mut steady, mut all) = (0.0, 0.0);
        for reuse in reuses {
            all += reuse.count as f64;
            if to != 0 && reuse.from_pages <= to && from <= reuse.to_pages {
                steady += reuse.count as f64;
            }
        }
        steady / f64::max(all, 1.0)
    }
}
