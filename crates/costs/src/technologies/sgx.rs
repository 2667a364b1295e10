//! Intel SGX: an enclave within a process, whose pages are held in the EPC.

use super::Protection;

pub(super) const PROTECTION: Protection = Protection {
    title: "SGX",
    place: "enclave",
    a_place: "an enclave",
    has_enclave: true,
    has_epc: true,
    disables_store_bypass: true,
    interrupt_ns: |settings| settings.aex_ns + settings.refill_ns,
    labels: &[],
};
