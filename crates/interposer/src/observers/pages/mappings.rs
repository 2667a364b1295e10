//! The calls that change the target's address space, which the sampler follows.

use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_session::Record;
use linux_raw_sys::errno::{EFAULT, EINVAL};
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_GROWSDOWN, MAP_HUGETLB, MAP_PRIVATE, MAP_STACK, MREMAP_DONTUNMAP,
    MREMAP_FIXED, MREMAP_MAYMOVE, MS_ASYNC, PROT_NONE, PROT_READ, PROT_WRITE,
};

use super::{SAMPLER, Sampler};
use crate::base::os::{self, Raw, error, page_down, page_up, span, sys};
use crate::base::thread::Thread;
use crate::base::untrapped::{self, RESTART};
use crate::observer::Request;

/// The end of the heap, or 0 before the first `brk`.
static BREAK: AtomicU64 = AtomicU64::new(0);

/// The lock is held across the call, so that no page is closed while it changes.
pub fn change(request: &mut Request) -> Raw {
    let (thread, sampler) = (request.thread, &mut *SAMPLER.lock());
    let mut space = Space { thread, sampler };
    if request.sysno == Some(Sysno::mremap) {
        return space.remap(request);
    }
    let result = request.call_here();
    if let Ok(value) = os::checked(result) {
        thread.overhead.slow(|| space.follow(request, value));
    } else if matches!(request.sysno, Some(Sysno::mprotect | Sysno::pkey_mprotect))
        && result != error(EINVAL)
        && result != RESTART
    {
        thread
            .overhead
            .slow(|| space.follow_partial_protection(request));
    }
    result
}

/// Follows a `note::LOADED`.
pub fn loaded(record: &Record) {
    let [start, bytes, protection, ..] = record.args;
    SAMPLER
        .lock()
        .watch(start..start + bytes, protection as u32);
}

struct Space<'a> {
    thread: &'a Thread,

    sampler: &'a mut Sampler,
}

impl Space<'_> {
    fn follow(&mut self, request: &Request, result: u64) {
        let [address, bytes, protection, flags, ..] = request.args;
        match request.sysno {
            Some(Sysno::mmap) => {
                self.mapped(span(result, bytes), protection as u32, flags as u32);
            }
            Some(Sysno::munmap) => self.sampler.forget(&span(address, bytes)),
            Some(Sysno::brk) => {
                let (old, new) = (
                    BREAK.swap(page_up(result), Ordering::Relaxed),
                    page_up(result),
                );
                if new < old {
                    self.sampler.forget(&(new..old));
                } else if old != 0 {
                    self.sampler.watch(old..new, PROT_READ | PROT_WRITE);
                }
            }
            _ => {
                let range = span(address, bytes);

                let stack = self.thread.pages().new_stack.take();
                let is_stack =
                    stack.is_some_and(|[start, end]| start <= range.start && range.end <= end);
                self.sampler.reprotect(range, protection as u32, !is_stack);
            }
        }
    }

    /// A failed `mprotect` may have changed the start of its range. Sampling stops there, which
    /// puts the old protection back on closed pages, so the call is made again.
    fn follow_partial_protection(&mut self, request: &Request) {
        let range = span(request.args[0], request.args[1]);

        self.sampler.release(&range);
        untrapped::own_syscall(request.number.into(), &request.args);
    }

    fn mapped(&mut self, range: Range<u64>, protection: u32, flags: u32) {
        if flags & MAP_FIXED != 0 {
            self.sampler.forget(&range);
        }
        if flags & (MAP_STACK | MAP_GROWSDOWN) != 0 {
            // glibc maps a thread's stack inaccessible, and opens it with the next `mprotect`.
            self.thread
                .pages()
                .new_stack
                .set((protection == PROT_NONE).then_some([range.start, range.end]));
        } else if flags & MAP_HUGETLB == 0 {
            self.sampler.watch(range, protection);
        }
    }

    /// `mremap` wants one mapping, so the closed pages that split it are opened first.
    fn remap(&mut self, request: &mut Request) -> Raw {
        let [address, old_bytes, new_bytes, ..] = request.args;
        let old = span(address, old_bytes);
        let watched = self.thread.overhead.slow(|| self.sampler.release(&old));
        let mut result = request.call_here();
        if result == error(EFAULT) && watched.protection.is_some() {
            result = request.timed(|request| remap_in_pieces(&old, &request.args));
        }
        let now = os::checked(result).map_or(old.clone(), |start| span(start, new_bytes));
        self.thread.overhead.slow(|| {
            self.sampler.forget(&now);
            self.sampler.adopt(now, old.start, watched);
        });
        result
    }
}

/// The kernel cannot always join the pieces of a mapping again, for one after `fork`. This does
/// what `mremap` would have done with the whole.
fn remap_in_pieces(old: &Range<u64>, args: &[u64; 6]) -> Raw {
    let (old_bytes, new_bytes, flags) = (old.end - old.start, page_up(args[2]), args[3] as u32);
    if sys!(msync, old.start, old_bytes.min(new_bytes), MS_ASYNC) != 0 {
        return error(EFAULT);
    }
    if flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) == 0 {
        let grown = PAGE_BYTES + new_bytes.saturating_sub(old_bytes);
        match os::checked(sys!(mremap, old.end - PAGE_BYTES, PAGE_BYTES, grown, 0)) {
            Ok(_) => return old.start as Raw,
            Err(error) if flags & MREMAP_MAYMOVE == 0 => return error,
            Err(_) => {}
        }
    }
    let destination = match flags & MREMAP_FIXED {
        0 => sys!(
            mmap,
            0,
            new_bytes,
            PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS,
            -1i64,
            0
        ),
        _ => args[4] as Raw,
    };
    os::checked(destination)
        .and_then(|to| {
            move_pieces(
                old.start..old.start + old_bytes.min(new_bytes),
                to,
                new_bytes,
                flags,
            )
        })
        .map_or_else(|error| error, |()| destination)
}

/// Moves each piece by itself, and lets the last one grow.
fn move_pieces(old: Range<u64>, to: u64, new_bytes: u64, flags: u32) -> Result<(), Raw> {
    let flags = flags | MREMAP_FIXED;
    let (mut from, mut bytes) = (old.start, old.end - old.start);
    while from < old.end {
        let offset = from - old.start;
        let grown = if from + bytes == old.end {
            new_bytes - offset
        } else {
            bytes
        };
        match os::checked(sys!(mremap, from, bytes, grown, flags, to + offset)) {
            Ok(_) => (from, bytes) = (from + bytes, old.end - from - bytes),
            Err(error) if bytes == PAGE_BYTES => return Err(error),
            Err(_) => bytes = page_down(bytes / 2),
        }
    }
    Ok(())
}
