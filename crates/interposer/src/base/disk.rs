//! What the kernel has read from storage for a thread, which is how page-cache misses are seen.

use core::cell::Cell;

use enclavelab_events::Sysno;
use linux_raw_sys::general::rusage;

/// The unit of `ru_inblock`.
const BLOCK_BYTES: u64 = 512;

/// The kernel's counts at the last reading. A new thread's start at zero, and `exec` keeps them.
pub struct DiskReads {
    blocks: Cell<u64>,
    faults: Cell<u64>,
}

impl DiskReads {
    pub fn reset(&self) {
        self.blocks.set(0);
        self.faults.set(0);
    }

    /// The bytes since the last reading, and the faults on mapped files that waited for them.
    pub fn take(&self, usage: &rusage) -> [u64; 2] {
        let since = |last: &Cell<u64>, now: u64| now.saturating_sub(last.replace(now));
        [
            since(&self.blocks, usage.ru_inblock as u64) * BLOCK_BYTES,
            since(&self.faults, usage.ru_majflt as u64),
        ]
    }
}

/// Whether a call with this number may fetch a file's data.
#[inline(always)]
pub fn may_read(number: u32) -> bool {
    use Sysno::*;
    [read, pread64, readv, preadv, preadv2, sendfile, io_submit]
        .iter()
        .any(|&sysno| sysno as u32 == number)
}
