//! The whole program ported to the SGX SDK, with an OCALL written for each syscall it needs.
//!
//! Trusted and encrypted files use the SDK's protected files. Enclaves cannot fork or exec.

use enclavelab_events::{Call, Sysno};

use super::{Capabilities, Clock, Enclave, RuntimeModel, Support, shim};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Calling, Cause, Files, Settings, abi};

#[derive(Clone, Debug, Default)]
pub(crate) struct SdkPort;

impl RuntimeModel for SdkPort {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "the SGX SDK",
        callings: &[Calling::Exit, Calling::Switchless],
        own_settings: &["sdk_ocall_ns", "ecall_ns"],
        clock: Clock::Host,
        ported: true,
        thread_slots: true,
        tuned_crypto: true,
        // In `do_init_enclave`.
        zeroes_heap_at_start: true,
        ..Capabilities::NONE
    };

    #[inline]
    fn exit_ns(settings: &Settings) -> f64 {
        settings.sdk_ocall_ns
    }

    fn support(number: u16) -> Support {
        match Sysno::new(number.into()) {
            Some(Sysno::fork | Sysno::vfork | Sysno::execve | Sysno::execveat) => Support::Missing,
            _ => Support::Implemented,
        }
    }

    fn price(
        enclave: &mut Enclave<Self>,
        bill: &mut Bill<'_>,
        class: Class,
        call: &Call,
        files: &Files,
    ) {
        let settings = bill.settings;
        match class {
            // A port keeps its process's identity and signal masks to itself.
            Class::Local => bill.charge(Cause::LibraryOs, settings.shim_call_ns),
            // The SDK's locks sleep and wake by OCALLs that are never switchless.
            Class::Futex => match call.woken() {
                Some(0) => {}
                None if call.errno == abi::EAGAIN => {}
                _ => bill.forward_by_exit(),
            },
            Class::Thread => {
                bill.forward_by_exit();
                bill.charge(Cause::Transitions, settings.ecall_ns);
            }
            // Priced as the nearest thing that a port could do: start another enclave.
            Class::Fork | Class::Exec => {
                bill.price.unsupported = true;
                bill.forward_by_exit();
                if class == Class::Fork && call.errno == 0 {
                    bill.charge(Cause::Fork, settings.startup_ns());
                }
            }
            _ => shim::price(enclave, bill, class, call, files),
        }
    }
}
