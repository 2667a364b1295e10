//! Where a call's data goes, and how much of it is for the disk.
//!
//! What a read finds in the page cache only the kernel knows, so the observer adds that.

use alloc::collections::BTreeMap;

use enclavelab_events::{Call, Kind, PAGE_BYTES, Route, Sysno};
use linux_raw_sys::general::O_TRUNC;

use crate::Tracker;
use crate::resolve::Step;

/// Beyond this many separate runs of dirty pages in a file, they are taken to be written back.
const MOST_DIRTY_RUNS: usize = 1 << 16;

/// The pages of a file that were written since it was last synced.
#[derive(Clone, Default)]
pub struct Dirty {
    /// From the first page of each run to the one after its last. No two runs touch.
    runs: BTreeMap<u64, u64>,
    pages: u64,
}

impl Dirty {
    /// Gives the bytes of the pages that were clean.
    fn write(&mut self, offset: u64, bytes: u64) -> u64 {
        if self.runs.len() > MOST_DIRTY_RUNS {
            self.clean();
        }
        let mut first = offset / PAGE_BYTES;
        let mut end = offset.saturating_add(bytes).div_ceil(PAGE_BYTES);
        let before = self.pages;
        while let Some((&from, to)) = self.runs.range_mut(..=end).next_back()
            && *to >= first
        {
            if from <= first {
                self.pages += end.saturating_sub(*to);
                *to = end.max(*to);
                return (self.pages - before).saturating_mul(PAGE_BYTES);
            }
            self.pages -= *to - from;
            (first, end) = (first.min(from), end.max(*to));
            self.runs.remove(&from);
        }
        self.runs.insert(first, end);
        self.pages += end - first;
        (self.pages - before).saturating_mul(PAGE_BYTES)
    }

    /// Gives the bytes that were dirty.
    fn clean(&mut self) -> u64 {
        core::mem::take(self).pages.saturating_mul(PAGE_BYTES)
    }
}

impl Tracker {
    /// For an observer that has found out who is at the other end of a socket.
    pub fn set_route(&mut self, handle: u32, route: Route) {
        if handle != 0 {
            self.descriptions.get_mut(handle).route = route;
        }
    }

    /// After the call's bytes and offset are known.
    #[inline]
    pub(crate) fn follow_devices(&mut self, step: &mut Step, sysno: Sysno) {
        use Sysno::*;
        let (call, facts) = (&mut step.call, step.record.facts);
        let (object, other) = (call.object, call.other);
        match sysno {
            connect => {
                if facts[1] != 0 {
                    self.set_route(object.handle, Route::Remote);
                }
                call.route = self.descriptions.get(object.handle).route;
            }
            _ if call.errno != 0 => {}
            read | readv | pread64 | preadv | preadv2 | recvfrom | recvmsg | recvmmsg => {
                self.moved(call, object.handle, None)
            }
            write | writev | pwrite64 | pwritev | pwritev2 | sendto | sendmsg | sendmmsg => {
                self.moved(call, object.handle, Some(call.offset))
            }
            sendfile | splice | copy_file_range if object.kind.is_network() => {
                self.moved(call, object.handle, None)
            }
            sendfile | splice | copy_file_range => {
                let end = self.descriptions.get(other.handle).position;
                self.moved(call, other.handle, Some(end.saturating_sub(call.bytes)));
            }
            fsync | fdatasync | sync_file_range => {
                if self.is_in_memory(object.path) {
                    call.route = Route::Memory;
                }
                call.set_disk_bytes(self.paths.file(object.path).dirty.clean());
            }
            unlink | unlinkat => _ = self.paths.file(object.path).dirty.clean(),
            open | openat | openat2 | creat if call.detail & O_TRUNC != 0 => {
                self.paths.file(object.path).dirty.clean();
            }
            io_submit => {
                (call.bytes, call.count) = (facts[0], step.value as u32);
                if self.descriptions.get(step.table.handle(facts[1])).direct {
                    call.route = Route::Direct;
                    call.set_disk_bytes(call.bytes);
                } else {
                    call.set_disk_bytes(facts[2]);
                }
            }
            io_getevents | io_pgetevents => call.ready = step.value as u32,
            _ => {}
        }
    }

    /// `written_at` is `None` for a read.
    #[inline]
    fn moved(&mut self, call: &mut Call, handle: u32, written_at: Option<u64>) {
        let description = self.descriptions.get(handle);
        let (kind, path) = (description.kind, description.path);
        let (direct, synced) = (description.direct, description.synced);
        call.route = description.route;
        // Only a block device can be opened with `O_DIRECT`.
        let is_stored = kind == Kind::File || kind == Kind::Device && direct;
        let is_cached_read = written_at.is_none() && !direct;
        if !is_stored || is_cached_read || call.bytes == 0 {
            return;
        }
        if self.is_in_memory(path) {
            call.route = Route::Memory;
            return;
        }
        let dirty = &mut self.paths.file(path).dirty;
        let (route, bytes) = match written_at {
            Some(_) if synced && direct => (Route::Synced, call.bytes),
            Some(offset) if synced => (Route::Synced, Dirty::default().write(offset, call.bytes)),
            Some(offset) if !direct => (Route::Usual, dirty.write(offset, call.bytes)),
            _ => (Route::Direct, call.bytes),
        };
        call.route = route;
        call.set_disk_bytes(bytes);
    }

    fn is_in_memory(&mut self, path: u32) -> bool {
        self.paths.file(path).path.starts_with(b"/dev/shm/")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_is_dirtied_once_between_syncs() {
        let mut seed = 1_u64;
        let mut next = |below: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) % below
        };
        for _ in 0..200 {
            let (mut dirty, mut pages) = (Dirty::default(), alloc::collections::BTreeSet::new());
            for _ in 0..30 {
                let (offset, bytes) = (next(400_000), 1 + next(40_000));
                let covered = offset / PAGE_BYTES..=(offset + bytes - 1) / PAGE_BYTES;
                let fresh = covered.filter(|&page| pages.insert(page)).count() as u64;
                assert_eq!(dirty.write(offset, bytes), fresh * PAGE_BYTES);
            }
            assert_eq!(dirty.clean(), pages.len() as u64 * PAGE_BYTES);
            assert_eq!(dirty.clean(), 0);
        }
    }
}
