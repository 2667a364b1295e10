//! What one event costs, whatever the calling mode.

use crate::Costs;

/// In order: the worker spends `inside`; then each OCALL leaves the enclave, and between them the
/// host spends `host_ns`, plus the recorded kernel time if `native_on_host`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    /// Time on the worker's own core, without the OCALLs' transitions.
    pub inside: Costs,
    /// The part of `inside` that is under a lock of the whole enclave.
    pub locked_ns: f64,
    /// Time for which the encryption engine is busy. `inside` has what one thread alone would
    /// wait for it; threads that share it may wait longer.
    pub engine_ns: f64,
    /// Host time that the native call did not take. Its cause is [`crate::Cause::HostWork`].
    pub host_ns: f64,
    /// EPC faults, whose time is in `inside`. An expected value, so not always whole.
    pub epc_faults: f64,
    /// Pages that were evicted as the enclave was built, and come back at their first use.
    pub first_uses: f32,
    /// Pages that EDMM adds.
    pub added_pages: f32,
    pub ocalls: u32,
    /// Those of the `ocalls` that exit in every calling mode. If the call blocked and this is not
    /// 0, the worker itself sleeps outside; otherwise a responder would block for it.
    pub forced_exits: u32,
    /// Packets and disk requests that a guest hands to a device without waiting for them. Few of
    /// them notify it, if the guest is busy.
    pub sends: u32,
    /// Packets for a load that is inside the guest. They pass no device, but may have to wake it.
    pub load_sends: u32,
    /// Disk requests of a guest that the call waits for, one after another.
    pub disk_waits: u32,
    /// Whether the recorded kernel time is still spent. It is not for a call that is served
    /// inside, which can therefore be cheaper than it was natively, unless that time stands for
    /// the same work done inside.
    pub native_on_host: bool,
    /// The runtime answers ENOSYS.
    pub unsupported: bool,
}
