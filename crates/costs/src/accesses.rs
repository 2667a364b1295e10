//! What memory accesses cost: EPC faults, access checks and decryption.
//!
//! Each reuse of a page pays for the thresholds that its distance exceeds: the TLB, the last-level
//! cache, the two sizes at which page-walk entries leave the caches, and the process's share of the
//! EPC. Part of an EPC fault is under the driver's lock, so threads that page gain little from each
//! other.
//!
//! Limits:
//! - The sampler cannot see reuse within about 8 MiB, so a smaller working set pays nothing.
//! - Reuse does not show whether misses overlap. The estimate and its range assume that they do, so
//!   pointer chasing over gigabytes may lie above the range.
//! - The last-level cache holds all of a scan's data or none. A real one keeps part of a buffer of
//!   about its own size.

use enclavelab_events::{PAGE_BYTES, Pages, Reuse};

use crate::Cause;
use crate::bill::Bill;
use crate::lines::{self, Estimator, LINES_PER_PAGE, Lines};

/// The engine can catch up over this long, so that a chance cluster of samples does not stall.
const MOST_SLACK_NS: f64 = 1e6;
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
    if bill.settings.protection().has_epc && bill.settings.driver_pages_heap() {
        bill.price.epc_faults += faults;
        bill.charge_driver(Cause::Paging, faults * bill.settings.epc_fault_ns);
    }
}

/// Tells a scan from random accesses. A scan's reuses stay at one distance, the size of its data.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Accesses {
    /// The ends of the latest commonest distance.
    commonest: (u64, u64),
    estimator: Estimator,
    /// The furthest of the latest reuses, and how long the encryption engine has lately been idle.
    data_pages: u64,
    slack_ns: f64,
}

impl Accesses {
    /// `slowed_ns` is what store bypass adds throughout the stretch, while the engine works on.
    pub fn price(&mut self, bill: &mut Bill<'_>, pages: &Pages, stretch: Stretch, slowed_ns: f64) {
        let settings = bill.settings;
        let beyond = |bytes: u64| misses(&pages.reuses, bytes / PAGE_BYTES);

        price_faults(bill, misses(&pages.reuses, stretch.epc_pages));

        let cold_pages = beyond(settings.llc_bytes);
        let (each, lingering) = lines::length(settings, stretch.user_ns, cold_pages);
        let lines = self.estimator.lines(settings, pages, stretch);

        let in_order = lingering * self.steady_share(&pages.reuses);
        let visit_bytes = (1.0 + lingering * (each - 1.0)) * PAGE_BYTES as f64 / LINES_PER_PAGE;
        crate::user_paging::price(bill, &pages.reuses, visit_bytes, in_order);
        let walks_ns = beyond(settings.near_walk_bytes) * settings.near_walk_miss_ns
            + beyond(settings.far_walk_bytes) * settings.far_walk_miss_ns;
        let ns = lines.missed() * settings.cache_miss_ns
            + cold_pages * settings.cold_page_ns
            + beyond(settings.tlb_reach_bytes) * settings.tlb_miss_ns
            + walks_ns * (1.0 - in_order * (1.0 - 1.0 / ENTRIES_PER_LINE));
        bill.charge(Cause::Memory, ns);
        if settings.engine_transfer_ns > 0.0 {
            self.wait_for_engine(
                bill,
                pages,
                &lines,
                settings.native_ns(stretch.user_ns) + slowed_ns + ns,
            );
        }
    }

    /// The engine works while the thread does, which for `own_ns` has no need to wait for it.
    fn wait_for_engine(&mut self, bill: &mut Bill<'_>, pages: &Pages, lines: &Lines, own_ns: f64) {
        let furthest = pages.reuses.iter().map(|reuse| reuse.to_pages).max();
        self.data_pages = furthest.unwrap_or(self.data_pages);
        let data_bytes = self.data_pages as f64 * PAGE_BYTES as f64;
        bill.price.engine_ns = bill.settings.engine_ns(lines, data_bytes);
        let behind_ns = bill.price.engine_ns - own_ns - self.slack_ns;
        self.slack_ns = (-behind_ns).clamp(0.0, MOST_SLACK_NS);
        bill.charge(Cause::Memory, behind_ns.max(0.0));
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
