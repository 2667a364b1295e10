//! A confidential VM, as AMD SEV-SNP makes it: a whole guest in encrypted memory.

use super::Protection;
use crate::Cause;

pub(super) const PROTECTION: Protection = Protection {
    title: "SEV",
    place: "VM",
    a_place: "a confidential VM",
    has_enclave: false,
    has_epc: false,
    // Speculation is left to the guest.
    disables_store_bypass: false,
    interrupt_ns: |settings| settings.vm_exit_ns,
    labels: &[(Cause::Transitions, "leaving and re-entering the VM")],
};
