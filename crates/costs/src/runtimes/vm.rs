//! A confidential VM, priced against a plain one. The kernel is inside, so a syscall itself is
//! free. Data for a device is copied through unencrypted bounce buffers.
//!
//! A price also says how many requests the call hands to devices and waits for. What those cost
//! depends on whether the vCPU is busy, so the scheduler or the emulator charges it.
//!
//! The copies for a file system's journal and for pages that are dirtied through a mapping are not
//! priced, nor is write-back that competes for several busy vCPUs. UDP between the job's own
//! processes counts as traffic with the load. A profile of format 1 has no routes and no bytes for
//! the disk, so every peer is then the load, every read is cached, and a sync is one flush with no
//! data.

use enclavelab_events::{Call, CallFlags, Kind, MappedReads, Route, Sysno};

use super::{Capabilities, Clock, Enclave, RuntimeModel};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, FileKind, Files, Settings, Technology};

const EINPROGRESS: u16 = 115;

#[derive(Clone, Debug, Default)]
pub(crate) struct Vm;

impl RuntimeModel for Vm {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "a confidential VM",
        technology: Technology::SevSnp,
        own_settings: crate::guest::OWN_SETTINGS,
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
        if call.errno != 0 && call.errno != EINPROGRESS {
            return;
        }
        if call.route != Route::Job {
            network(bill, class, call);
        }
        if call.disk_bytes != 0 || class == Class::Sync {
            disk(bill, class, call, files);
        }
    }
}

impl Settings {
    /// Whether a socket's data passes the guest's network device.
    #[inline]
    pub fn leaves_guest(&self, route: Route) -> bool {
        route == Route::Remote || route != Route::Job && !self.load_inside
    }
}

fn network(bill: &mut Bill<'_>, class: Class, call: &Call) {
    let kind = call.object.kind;
    let (packets, bytes) = match class {
        Class::Write if kind.is_network() => (call.messages(), call.bytes),
        Class::Transfer if call.other.kind.is_network() => (1, call.bytes),
        Class::Read | Class::Transfer if kind.is_network() => (0, call.bytes),
        // Its side of the handshake, and of the end.
        Class::Connect if kind == Kind::Tcp => (1, 0),
        Class::Close if kind == Kind::Tcp && call.has(CallFlags::LAST_REFERENCE) => (1, 0),
        _ => return,
    };
    let packets = packets.min(u16::MAX.into()) as u32;
    if bill.settings.leaves_guest(call.route) {
        bill.price.sends += packets;
        bill.charge(Cause::Copies, bill.settings.network_bounce_ns(bytes));
    } else {
        bill.price.load_sends += packets;
    }
}

fn disk(bill: &mut Bill<'_>, class: Class, call: &Call, files: &Files) {
    let is_copied_to_file = class == Class::Transfer && call.writes();
    let file = files.kind(match is_copied_to_file {
        true => call.other.path,
        false => call.object.path,
    });
    if file == FileKind::Tmpfs || call.route == Route::Memory {
        return;
    }
    // Dirty pages are copied by a sync, or else by the kernel's flusher. That takes time from the
    // program only if the two share a vCPU, and then it is simplest to charge as they are dirtied.
    let shares_vcpu = bill.settings.hardware_threads() == 1;
    let has_data = u32::from(call.disk_bytes != 0);
    let (is_copied, sends, waits) = match call.route {
        // The data, and then a flush of the disk's cache.
        _ if class == Class::Sync => (!shares_vcpu, 0, has_data + u32::from(call.on_file())),
        Route::Synced => (true, 0, 2),
        _ if call.is(Sysno::sync_file_range) => (!shares_vcpu, 1, 0),
        // The wait for these is in `io_getevents`, if there is one.
        _ if call.is(Sysno::io_submit) => (true, 1, 0),
        Route::Direct => (true, 0, 1),
        _ if call.writes() => (shares_vcpu, 0, 0),
        // A miss of the page cache, or a read-ahead. Only a call that slept has waited for it.
        _ => (true, 1, 0),
    };
    bill.price.sends += sends;
    bill.price.disk_waits = waits;
    if is_copied {
        let (settings, bytes) = (bill.settings, u64::from(call.disk_bytes));
        bill.charge(Cause::Copies, settings.bounce_ns(bytes));
        if file == FileKind::Encrypted {
            bill.charge(Cause::FileCrypto, bytes as f64 * settings.tuned_gcm_byte_ns);
        }
    }
}

/// Faults on mapped files that went to the disk. Each is one request, which the thread waits for.
pub(crate) fn price_mapped_reads(bill: &mut Bill<'_>, reads: MappedReads) {
    let (settings, faults) = (bill.settings, reads.faults as f64);
    bill.charge(Cause::Copies, settings.bounce_ns(reads.bytes));
    bill.charge(Cause::Notifications, faults * settings.vm_exit_ns);
    let wake_up = settings.disk_wake_up();
    bill.charge(Cause::WakeUps, faults * (wake_up.cpu_ns + wake_up.delay_ns));
}
