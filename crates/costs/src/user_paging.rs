//! Eleos's user-level paging (Orenbach et al., EuroSys 2017; its source is acsl-technion/eleos).
//!
//! The heap lies encrypted outside, and the enclave decrypts what it needs into a page cache of its
//! own. A miss takes no exit and no lock of the driver. No published measurement validates this.
//!
//! The rules follow Eleos's source and add no constant. Their cost is booked as paging, but is no
//! EPC fault. The whole heap is taken to be paged this way, and the start-up is still that of an
//! enclave with the heap inside, so it is too long. The checks in Eleos's pointers are left out,
//! and its first-in, first-out cache is taken to miss as LRU does. The sampler misses reuse within
//! about 8 MiB, so `page_cache=false` looks too cheap for a program with hot data.

use enclavelab_events::{PAGE_BYTES, Reuse};

use crate::bill::Bill;
use crate::{Cause, Settings, misses};

/// With no page cache, each of this many parts of a page is encrypted by itself.
const SUB_PAGES: f64 = 16.0;

impl Settings {
    /// Whether the driver may have to page the heap. It does so to a page cache that outgrows the
    /// EPC, on top of the enclave's own paging.
    pub fn driver_pages_heap(&self) -> bool {
        !self.user_paging || (self.page_cache && self.page_cache_bytes > self.epc_bytes)
    }
}

/// Each visit to a page uses `visit_bytes` of it, and `in_order` of the visits are a scan's.
pub(crate) fn price(bill: &mut Bill<'_>, reuses: &[Reuse], visit_bytes: f64, in_order: f64) {
    let settings = bill.settings;
    if !settings.user_paging || !settings.protection().has_epc {
        return;
    }
    let page_bytes = settings.user_page_bytes as f64;
    let (kept_pages, unit_bytes) = match settings.page_cache {
        true => (settings.page_cache_bytes / PAGE_BYTES, page_bytes),
        false => (0, page_bytes / SUB_PAGES),
    };
    // A scan uses all of each unit that it fetches. Any other visit fetches at least one.
    let units = in_order * PAGE_BYTES as f64 / unit_bytes
        + (1.0 - in_order) * (visit_bytes / unit_bytes).max(1.0);
    // One unit is decrypted, and the one that makes room for it is taken to be dirty.
    let unit_ns = 2.0 * (settings.gcm_setup_ns + unit_bytes * settings.tuned_gcm_byte_ns);
    bill.charge(Cause::Paging, misses(reuses, kept_pages) * units * unit_ns);
}
