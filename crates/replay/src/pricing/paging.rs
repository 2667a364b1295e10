//! Paging by a chosen policy, in the place of the count from reuse distances.

use enclavelab_costs::{Price, misses};
use enclavelab_events::{PAGE_BYTES, Pages};
use enclavelab_paging::{Pager, PagingPolicy};

use super::Ledger;

impl Ledger {
    /// Corrects the `price` of these accesses, made by a thread of this process and enclave.
    pub(super) fn page_by_policy(
        &mut self,
        price: &mut Price,
        [process, enclave]: [usize; 2],
        pages: &Pages,
        epc_pages: u64,
    ) {
        let settings = &self.settings;
        let driver_pages = settings.protection().has_epc && settings.driver_pages_heap();
        if settings.paging_policy == PagingPolicy::AUTO || !driver_pages {
            return;
        }
        let working_set = self.working_set_bytes(process) / PAGE_BYTES;
        let is_traced = self.summary.sampling.is_traced;
        let new = || Pager::new(settings.paging_policy, working_set, is_traced);
        let pager = self.processes[process].pager.get_or_insert_with(new);
        let misses = misses(&pages.reuses, epc_pages);
        let paged = pager.follow(pages, epc_pages, misses);
        self.enclaves[enclave].repage(price, misses, paged);
        self.bill.read_aheads += paged.read_aheads;
    }
}
