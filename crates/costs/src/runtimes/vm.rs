//! A confidential VM such as SEV-SNP's. The kernel is inside, so only device I/O exits, and its
//! data passes through unencrypted bounce buffers.
//!
//! Every peer of a TCP or UDP socket is taken to be outside the VM, and every file that is read to
//! be in the guest's page cache.

use enclavelab_events::{Call, Kind};

use super::{Capabilities, Clock, Enclave, RuntimeModel};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, FileKind, Files, Settings, Technology};

#[derive(Clone, Debug, Default)]
pub(crate) struct Vm;

impl RuntimeModel for Vm {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "a confidential VM",
        technology: Technology::SevSnp,
        own_settings: &["vm_exit_ns"],
        clock: Clock::Kernel,
        forks: true,
        tuned_crypto: true,
        ..Capabilities::NONE
    };

    #[inline]
    fn exit_ns(settings: &Settings) -> f64 {
        settings.vm_exit_ns
    }

    fn price(_: &mut Enclave<Self>, bill: &mut Bill<'_>, class: Class, call: &Call, files: &Files) {
        bill.price.native_on_host = true;
        if call.errno != 0 {
            return;
        }
        let object = if class == Class::Transfer {
            call.other
        } else {
            call.object
        };
        let network = matches!(object.kind, Kind::Tcp | Kind::Udp);
        let file = files.kind(object.path);
        let disk = object.kind == Kind::File && file != FileKind::Tmpfs;
        match class {
            // One exit tells the device of a packet, or tells the guest of one.
            Class::Read | Class::Write | Class::Transfer if network => {
                exit(bill, call.messages());
                bill.copy(call.bytes);
            }
            Class::Connect | Class::Close if network => exit(bill, 1),
            // Written back later, in requests too large for their exits to count.
            Class::Write | Class::Transfer if disk => {
                bill.copy(call.bytes);
                if file == FileKind::Encrypted {
                    bill.charge(
                        Cause::FileCrypto,
                        call.bytes as f64 * bill.settings.tuned_gcm_byte_ns,
                    );
                }
            }
            // The request, and the interrupt that completes it.
            Class::Sync if disk => exit(bill, 2),
            _ => {}
        }
    }
}

fn exit(bill: &mut Bill<'_>, count: u64) {
    bill.count_ocalls(count);
    bill.price.forced_exits = bill.price.ocalls;
}
