//! How a visit to a sampled page begins, and the second fault that shows a write after a read.
//!
//! A program that updates what it reads takes a quarter more faults for this, and one that only
//! reads takes none more. A write is seen even if it changes nothing.

use enclavelab_events::PAGE_BYTES;
use enclavelab_session::visit::{AT_EDGE, WRITES};
use enclavelab_session::{Record, note};
use linux_raw_sys::general::{PROT_NONE, PROT_READ, PROT_WRITE};

use super::table::Page;
use crate::base::os::sys;

/// Bits of a page fault's error code.
pub const WAS_WRITE: u64 = 2;
pub const WAS_FETCH: u64 = 16;

const LINE_BYTES: u64 = 64;
/// Of the visits that begin with a read, one in this many is watched for a write.
const WATCHED_ONE_IN: u64 = 4;
/// Multiples of the golden ratio spread evenly, and follow no program's rhythm.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub struct Visit {
    /// The bits of [`enclavelab_session::visit`].
    pub flags: u8,
    /// The kernel takes no fault, so its pages must be wholly open.
    by_kernel: bool,
}

impl Visit {
    pub fn of_fault(address: u64, error_code: u64) -> Self {
        let at_edge = !(LINE_BYTES..PAGE_BYTES - LINE_BYTES).contains(&(address % PAGE_BYTES));
        Self {
            flags: u8::from(at_edge) * AT_EDGE + u8::from(error_code & WAS_WRITE != 0) * WRITES,
            by_kernel: false,
        }
    }

    /// It counts as a read. A buffer that spans more than two pages is a scan.
    pub fn of_buffer(pages: u64) -> Self {
        Self {
            flags: u8::from(pages > 2) * AT_EDGE,
            by_kernel: true,
        }
    }
}

impl Page {
    fn protect(&self, protection: u32) -> bool {
        sys!(mprotect, self.number * PAGE_BYTES, PAGE_BYTES, protection) == 0
    }

    pub fn set_open(&mut self, open: bool) {
        let protection = if open { self.protection } else { PROT_NONE };
        if (self.open != open || self.watched) && self.protect(protection) {
            (self.open, self.watched) = (open, false);
        }
    }

    /// Opens a closed page. If the visit is `counted`, that may be for reading only.
    pub fn begin(&mut self, visit: Visit, counted: bool) {
        let only_reads = !visit.by_kernel && visit.flags & WRITES == 0;
        let chosen = self.used.wrapping_mul(GOLDEN) < u64::MAX / WATCHED_ONE_IN;
        let writable = self.protection & PROT_WRITE != 0;
        self.visit = visit.flags;
        if counted && only_reads && chosen && writable && self.protect(PROT_READ) {
            (self.open, self.watched) = (true, true);
        } else {
            self.set_open(true);
        }
    }

    /// A further access to an open page. Gives a note if that is the write being watched for.
    pub fn go_on(&mut self, visit: Visit, one_in: u64) -> Option<Record<'static>> {
        let written = self.watched && visit.flags & WRITES != 0;
        if written || visit.by_kernel {
            self.set_open(true);
        }
        written.then(|| Record {
            number: note::WRITTEN,
            args: [
                one_in * WATCHED_ONE_IN,
                0,
                0,
                0,
                0,
                (self.visit | WRITES).into(),
            ],
            ..Record::default()
        })
    }
}
