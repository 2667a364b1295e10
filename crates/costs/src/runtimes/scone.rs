//! SCONE: a C library inside the enclave that passes syscalls on and schedules threads itself.
//!
//! Its source is closed, so these rules follow its documentation. Its file shield is taken to cost
//! what the SDK's protected files do, and its network shield to be off.

use enclavelab_events::Call;

use super::{Capabilities, Enclave, RuntimeModel, shim};
use crate::bill::Bill;
use crate::class::Class;
use crate::{Calling, Cause, Files, Settings};

#[derive(Clone, Debug, Default)]
pub(crate) struct Scone;

impl RuntimeModel for Scone {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "SCONE",
        callings: &[Calling::Exit, Calling::Mn],
        own_settings: &["sdk_ocall_ns"],
        forks: true,
        tuned_crypto: true,
        ..Capabilities::NONE
    };

    #[inline]
    fn exit_ns(settings: &Settings) -> f64 {
        settings.sdk_ocall_ns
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
            Class::Futex | Class::Yield | Class::Thread => {
                bill.charge(Cause::LibraryOs, settings.user_switch_ns);
            }
            Class::Fork if call.errno == 0 => {
                bill.forward_by_exit();
                let byte_ns = 2.0 * (settings.tuned_gcm_byte_ns + settings.copy_byte_ns);
                bill.charge(
                    Cause::Fork,
                    settings.startup_ns() + call.bytes as f64 * byte_ns,
                );
            }
            // The new program is an enclave of its own. The first one's is the start-up.
            Class::Exec if call.errno == 0 && enclave.is_child => {
                bill.forward_by_exit();
                bill.charge(Cause::Fork, settings.startup_ns());
                enclave.heap = Default::default();
            }
            _ => shim::price(enclave, bill, class, call, files),
        }
    }
}
