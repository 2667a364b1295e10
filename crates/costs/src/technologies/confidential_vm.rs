//! What confidential VMs have in common: a whole guest in encrypted memory.

use super::Protection;
use crate::Cause;

pub(super) const PROTECTION: Protection = Protection {
    title: "a confidential VM",
    place: "VM",
    a_place: "a confidential VM",
    has_enclave: false,
    has_epc: false,
    // Speculation is left to the guest.
    disables_store_bypass: false,
    interrupt_ns: |settings| settings.vm_exit_ns,
    labels: &[
        (Cause::Transitions, "leaving and re-entering the VM"),
        (Cause::Copies, "bounce copies of device data"),
        (Cause::Memory, "encrypted memory"),
        (Cause::Allocation, "accepting fresh pages"),
    ],
};
