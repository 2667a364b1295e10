//! Mapping and unmapping.

use enclavelab_events::{Call, CallFlags, Kind, Object, PAGE_BYTES, Sysno};
use enclavelab_session::Record;
use linux_raw_sys::general::{MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_WRITE};

use crate::resolve::Step;
use crate::{Region, Space, Tracker};

fn whole_pages(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(PAGE_BYTES).unwrap_or(0)
}

impl Tracker {
    /// Follows a part of a program that `exec` mapped.
    pub fn load(&mut self, space: &mut Space, cwd: u32, record: &Record) -> Call {
        let [address, bytes, protection, ..] = record.args;
        let path = self.paths.number(cwd, record.text[0]);
        let size = self.paths.found(path, None).size;
        self.map(
            space,
            address,
            Region {
                bytes,
                protection: protection as u32,
                flags: MAP_PRIVATE,
                path,
                ..Region::default()
            },
        );
        Call {
            flags: CallFlags::IMPLICIT,
            object: Object {
                kind: Kind::File,
                handle: 0,
                path,
            },
            // The rest is the bss, which is not read from the file.
            bytes: bytes.min(whole_pages(size)),
            detail: MAP_PRIVATE << 8 | protection as u32,
            ..Call::new(Sysno::mmap)
        }
    }

    fn map(&mut self, space: &mut Space, address: u64, mut region: Region) {
        if region.path != 0 {
            let file = self.paths.file(region.path);
            file.mapped = true;
            file.executed |= region.protection & PROT_EXEC != 0;
            file.written |= region.flags & MAP_SHARED != 0 && region.protection & PROT_WRITE != 0;
            region.origin = file.origin();
        }
        space.map(address, region);
    }

    pub(crate) fn follow_memory(&mut self, step: &mut Step, sysno: Sysno) -> bool {
        let [address, length, third, flags, fd, offset] = step.record.args;
        let bytes = whole_pages(length);
        match sysno {
            Sysno::mmap => {
                let (protection, flags) = (third as u32 & 0xff, flags as u32);
                (step.call.bytes, step.call.detail) = (bytes, flags << 8 | protection);
                if flags & MAP_ANONYMOUS == 0 {
                    (step.call.object, step.call.offset) = (self.descriptor(step, fd), offset);
                }
                if step.succeeded() {
                    let path = if step.call.object.kind == Kind::File {
                        step.call.object.path
                    } else {
                        0
                    };
                    self.map(
                        step.space,
                        step.value,
                        Region {
                            bytes,
                            protection,
                            flags,
                            path,
                            ..Region::default()
                        },
                    );
                }
            }
            Sysno::munmap => {
                step.call.bytes = bytes;
                if step.succeeded() {
                    step.space.unmap(address..address + bytes);
                }
            }
            Sysno::mprotect | Sysno::pkey_mprotect | Sysno::madvise => {
                (step.call.bytes, step.call.detail) = (bytes, third as u32 & 0xff);
            }
            Sysno::mremap => {
                (step.call.bytes, step.call.offset) = (whole_pages(third), bytes);
                if let Some((_, region)) = step.space.at(address).filter(|_| step.succeeded()) {
                    step.space.unmap(address..address + bytes);
                    step.space.map(
                        step.value,
                        Region {
                            bytes: step.call.bytes,
                            ..region
                        },
                    );
                }
            }
            Sysno::brk => {
                let (heap, end) = (&mut step.space.heap, whole_pages(step.value));
                if heap.start == 0 {
                    *heap = end..end;
                }
                (step.call.bytes, step.call.detail) =
                    (heap.end.abs_diff(end), (end < heap.end).into());
                heap.end = end;
            }
            _ => return false,
        }
        true
    }
}
