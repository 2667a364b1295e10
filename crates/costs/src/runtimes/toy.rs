//! For tests only: Gramine's prices, but with all of a program's processes in one enclave.

use enclavelab_events::Call;

use super::gramine::Gramine;
use super::{Capabilities, Enclave, RuntimeModel};
use crate::bill::Bill;
use crate::class::Class;
use crate::{Files, Settings};

#[derive(Clone, Debug, Default)]
pub(crate) struct Toy(Enclave<Gramine>);

impl RuntimeModel for Toy {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "the toy runtime",
        shares_enclave: true,
        ..Gramine::CAPABILITIES
    };

    fn exit_ns(settings: &Settings) -> f64 {
        Gramine::exit_ns(settings)
    }

    fn price(
        enclave: &mut Enclave<Self>,
        bill: &mut Bill<'_>,
        class: Class,
        call: &Call,
        files: &Files,
    ) {
        if class != Class::Fork {
            Gramine::price(&mut enclave.own.0, bill, class, call, files);
        }
    }
}
