//! Sharing out what the kernel read from storage for a thread among the thread's events.
//!
//! The interposer asks the kernel only after slow calls and now and then, so the bytes of a quick
//! read-ahead go to a later call on a file.

use enclavelab_events::{Call, Kind, MappedReads, Route, Sysno};
use enclavelab_session::Record;

/// All zeros is valid.
#[derive(Clone, Copy, Default)]
pub struct Misses {
    /// Bytes that no call has yet. It is negative while direct reads are still to be reported.
    bytes: i64,
    mapped: MappedReads,
}

impl Misses {
    /// What was read since the last report, and the faults on mapped files that waited for it.
    pub fn report(&mut self, bytes: u64, faults: u64) {
        self.bytes += bytes as i64;
        if faults != 0 && self.bytes > 0 {
            self.mapped.bytes += core::mem::take(&mut self.bytes) as u64;
            self.mapped.faults += faults;
        }
    }

    #[inline]
    pub fn follow(&mut self, call: &mut Call, record: &Record) {
        use Sysno::*;
        let is_submit = call.number == io_submit as u16;
        if call.route == Route::Direct {
            self.bytes -= match call.sysno() {
                Some(io_submit) => call.bytes.saturating_sub(record.facts[2]),
                Some(read | pread64 | readv | preadv | preadv2) => call.bytes,
                _ => 0,
            } as i64;
        } else if self.bytes > 0
            && (is_submit || matches!(call.object.kind, Kind::File | Kind::Directory))
            && call.disk_bytes == 0
            && !call.writes()
        {
            call.set_disk_bytes(core::mem::take(&mut self.bytes) as u64);
        }
    }

    pub fn take_mapped(&mut self) -> MappedReads {
        core::mem::take(&mut self.mapped)
    }
}
