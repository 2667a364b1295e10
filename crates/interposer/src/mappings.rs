//! The calls that change the target's address space, which the sampler and the rewriter follow.

use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::Sysno;
use linux_raw_sys::errno::EFAULT;
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_GROWSDOWN, MAP_HUGETLB, MAP_PRIVATE, MAP_STACK, MAP_TYPE,
    MREMAP_FIXED, MREMAP_MAYMOVE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE,
};

use crate::dispatch::Request;
use crate::os::{self, Raw, error, page_down, page_up, sys};
use crate::pages::{SAMPLER, Sampler};
use crate::sites::{SITES, Sites};
use crate::stream;
use crate::thread::Thread;

/// The end of the heap, or 0 before the first `brk`.
static BREAK: AtomicU64 = AtomicU64::new(0);

fn span(start: u64, bytes: u64) -> Range<u64> {
    page_down(start)..page_up(start.saturating_add(bytes))
}

/// Both locks are held across the call, so that no page is closed or patched while it changes.
pub fn change(request: &mut Request) -> Raw {
    let thread = request.thread;
    // Starting the clock may write a record, which is better done without the locks.
    stream::begin(thread, &mut request.record);
    let (mut sites, mut sampler) = (SITES.lock(), SAMPLER.lock());
    let mut space = Space {
        thread,
        sites: &mut sites,
        sampler: &mut sampler,
    };
    if request.sysno == Some(Sysno::mremap) {
        return space.remap(request);
    }
    let result = request.call();
    if let Ok(value) = os::checked(result) {
        thread.stream.slow(|| space.follow(request, value));
    }
    result
}

/// Tells the sampler and the rewriter about a mapping that the loader made.
pub fn loaded(thread: &Thread, range: Range<u64>, protection: u32) {
    let (mut sites, mut sampler) = (SITES.lock(), SAMPLER.lock());
    Space {
        thread,
        sites: &mut sites,
        sampler: &mut sampler,
    }
    .mapped(range, protection, MAP_PRIVATE);
}

struct Space<'a> {
    thread: &'a Thread,
    sites: &'a mut Sites,
    sampler: &'a mut Sampler,
}

impl Space<'_> {
    fn follow(&mut self, request: &Request, result: u64) {
        let [address, bytes, protection, flags, ..] = request.args;
        match request.sysno {
            Some(Sysno::mmap) => self.mapped(span(result, bytes), protection as u32, flags as u32),
            Some(Sysno::munmap) => self.unmapped(&span(address, bytes)),
            Some(Sysno::brk) => {
                let (old, new) = (
                    BREAK.swap(page_up(result), Ordering::Relaxed),
                    page_up(result),
                );
                if new < old {
                    self.unmapped(&(new..old));
                } else if old != 0 {
                    self.sampler.watch(old..new, PROT_READ | PROT_WRITE);
                }
            }
            _ => {
                let range = span(address, bytes);
                self.sites.forget(&range);
                let stack = self.thread.pages.new_stack.take();
                let is_stack =
                    stack.is_some_and(|[start, end]| start <= range.start && range.end <= end);
                self.sampler.reprotect(range, protection as u32, !is_stack);
            }
        }
    }

    fn mapped(&mut self, range: Range<u64>, protection: u32, flags: u32) {
        if flags & MAP_FIXED != 0 {
            self.unmapped(&range);
        }
        let private = flags & MAP_TYPE == MAP_PRIVATE;
        if private && flags & MAP_ANONYMOUS == 0 && protection == PROT_READ | PROT_EXEC {
            self.sites.add_code(range);
        } else if flags & (MAP_STACK | MAP_GROWSDOWN) != 0 {
            // glibc maps a thread's stack inaccessible, and opens it with the next `mprotect`.
            self.thread
                .pages
                .new_stack
                .set((protection == PROT_NONE).then_some([range.start, range.end]));
        } else if flags & MAP_HUGETLB == 0 {
            self.sampler.watch(range, protection);
        }
    }

    fn unmapped(&mut self, range: &Range<u64>) {
        self.sites.forget(range);
        self.sampler.forget(range);
    }

    /// `mremap` wants one mapping, so the closed pages that split it are opened first.
    fn remap(&mut self, request: &mut Request) -> Raw {
        let [address, old_bytes, new_bytes, flags, ..] = request.args;
        let old = span(address, old_bytes);
        let watched = self.thread.stream.slow(|| self.sampler.release(&old));
        let mut result = request.call();
        if result == error(EFAULT) && watched.protection.is_some() && flags == MREMAP_MAYMOVE.into()
        {
            result = request.timed(|_| move_in_pieces(&old, page_up(new_bytes)));
        }
        let now = os::checked(result).map_or(old.clone(), |start| span(start, new_bytes));
        self.thread.stream.slow(|| {
            self.sites.forget(&old);
            self.unmapped(&now);
            self.sampler.adopt(now, old.start, watched);
        });
        result
    }
}

/// The kernel cannot always join the pieces of a mapping again, for one after `fork`. This moves
/// each by itself, and lets the last one grow.
fn move_in_pieces(old: &Range<u64>, new_bytes: u64) -> Raw {
    let destination = sys!(
        mmap,
        0,
        new_bytes,
        PROT_NONE,
        MAP_PRIVATE | MAP_ANONYMOUS,
        -1i64,
        0
    );
    let (mut from, mut bytes) = (old.start, old.end - old.start);
    while os::checked(destination).is_ok() && from < old.end {
        let offset = from - old.start;
        let grown = if from + bytes == old.end {
            new_bytes - offset
        } else {
            bytes
        };
        let to = destination as u64 + offset;
        let result = sys!(
            mremap,
            from,
            bytes,
            grown,
            MREMAP_MAYMOVE | MREMAP_FIXED,
            to
        );
        if os::checked(result).is_ok() {
            from += bytes;
            bytes = old.end - from;
        } else if page_down(bytes / 2) != 0 {
            bytes = page_down(bytes / 2);
        } else {
            return result;
        }
    }
    destination
}
