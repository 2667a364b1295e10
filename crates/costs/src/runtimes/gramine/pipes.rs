//! Pipes and UNIX sockets, which carry TLS records even within one process.

use alloc::vec::Vec;

use enclavelab_events::{Call, Kind, Object, slot};

use crate::Cause;
use crate::bill::Bill;
use crate::class::Facts;

pub(super) const RECORD_BYTES: u64 = 16 << 10;
/// Five for the host's sockets, 24 for the handshake and two for its helper thread.
const CREATE_OCALLS: u64 = 31;
const CONNECT_OCALLS: u64 = 14;

/// One end of a pipe, with what this process has written towards it.
#[derive(Clone, Copy, Debug, Default)]
struct End {
    peer: u32,
    queued_records: u64,
    queued_bytes: u64,
    /// What is left of the last record that was decrypted.
    plain_bytes: u64,
}

/// Indexed by handle.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pipes(Vec<End>);

impl Pipes {
    pub(super) fn create(&mut self, bill: &mut Bill<'_>, call: &Call) {
        let (one, other) = (call.object.handle, call.other.handle);
        *slot(&mut self.0, one as usize) = End {
            peer: other,
            ..End::default()
        };
        *slot(&mut self.0, other as usize) = End {
            peer: one,
            ..End::default()
        };
        bill.forward(CREATE_OCALLS);
        handshake(bill, 1.0);
    }

    pub(super) fn close(&mut self, handle: u32) {
        let Some(end) = self.0.get_mut(handle as usize) else {
            return;
        };
        let peer = core::mem::take(end).peer;
        if let Some(end) = self.0.get_mut(peer as usize) {
            end.peer = 0;
        }
    }

    pub(super) fn write(&mut self, bill: &mut Bill<'_>, object: Object, call: &Call) {
        // A socket gathers its iovec into one record; a pipe does not.
        let least = if object.kind == Kind::Pipe {
            call.buffers()
        } else {
            call.messages()
        };
        let records = call.bytes.div_ceil(RECORD_BYTES).max(least);
        bill.forward(records);
        seal(bill, records, call.bytes);
        let peer = self.0.get(object.handle as usize).map_or(0, |end| end.peer);
        if peer != 0 && call.bytes > 0 {
            let end = slot(&mut self.0, peer as usize);
            end.queued_records = end.queued_records.saturating_add(records);
            end.queued_bytes = end.queued_bytes.saturating_add(call.bytes);
        }
    }

    pub(super) fn read(&mut self, bill: &mut Bill<'_>, object: Object, call: &Call) {
        if call.bytes == 0 {
            return bill.forward(1);
        }
        let (records, bytes) = match self.0.get_mut(object.handle as usize) {
            Some(end) => end.take(call.bytes),
            None => End::default().take(call.bytes),
        };
        bill.forward(2 * records); // A record's header, then its body.
        seal(bill, records, bytes);
    }
}

impl End {
    /// The records and bytes that must be decrypted for a read of this size.
    fn take(&mut self, bytes: u64) -> (u64, u64) {
        let wanted = bytes.saturating_sub(self.plain_bytes);
        self.plain_bytes = self.plain_bytes.saturating_sub(bytes);
        if wanted == 0 {
            return (0, 0);
        }
        if self.queued_bytes < wanted || self.queued_records == 0 {
            // Another process wrote them, so take its records to be the size of this read.
            return (wanted.div_ceil(RECORD_BYTES), wanted);
        }
        let record_bytes = self.queued_bytes.div_ceil(self.queued_records);
        let records = wanted.div_ceil(record_bytes);
        let opened = records.saturating_mul(record_bytes).min(self.queued_bytes);
        self.queued_records -= records;
        self.queued_bytes -= opened;
        self.plain_bytes = opened - wanted;
        (records, opened)
    }
}

/// One side of a connection between UNIX sockets.
pub(super) fn connect(bill: &mut Bill<'_>) {
    bill.forward(CONNECT_OCALLS);
    handshake(bill, 0.5);
}

pub(super) fn handshake(bill: &mut Bill<'_>, share: f64) {
    bill.charge(Cause::PipeCrypto, share * bill.settings.handshake_ns);
    bill.price.forced_exits += 2; // The helper thread's start and end.
}

/// Each gets a byte on its wake-up pipe, drains the pipe with three reads, and polls again.
pub(super) fn wake_pollers(bill: &mut Bill<'_>, threads: u32) {
    let threads = u64::from(threads);
    bill.extra_ocalls(5 * threads);
    seal(bill, 2 * threads, 2 * threads);
}

/// A request and its reply. Each is a write, a poll and two reads, and the reply wakes the caller.
pub(super) fn ask_other_process(bill: &mut Bill<'_>) {
    const MESSAGE_BYTES: u64 = 64;
    bill.forward_by_exit();
    bill.extra_ocalls(9);
    seal(bill, 4, 4 * MESSAGE_BYTES);
}

fn seal(bill: &mut Bill<'_>, records: u64, bytes: u64) {
    let settings = bill.settings;
    let ns = records as f64 * settings.gcm_setup_ns + bytes as f64 * settings.gcm_byte_ns;
    bill.charge(Cause::PipeCrypto, ns);
    bill.copy(bytes);
}
