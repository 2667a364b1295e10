//! Measuring the working set by protecting a sample of the target's pages.
//!
//! The kernel does not raise `SIGSEGV` when a syscall touches a closed page: the call fails, comes
//! up short or loses a datagram. So each call's buffers are opened and pinned before it starts.

mod arguments;
pub mod mappings;
mod peek;
mod remote;
mod rest;
mod sampler;
pub mod share;
mod table;
mod visit;

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_interposer_logic::choice;
use enclavelab_interposer_logic::pacing::Policy;
use enclavelab_paging::{PagingPolicy, Scans};
use enclavelab_session::{Record, note};
use linux_raw_sys::errno::EFAULT;

pub use arguments::pin_arguments;
pub use peek::{peek, peek_anywhere};
pub use rest::{hide, is_resting};
pub use sampler::{SAMPLER, Sampler};

use crate::base::os::{self, Raw, error, sys, user};
use crate::base::session;
use crate::base::thread::Thread;
use crate::observer::{Event, Observer, Observers, Request};

/// One page in `2^LEVEL` is sampled. It only ever rises, so a stale value errs on the safe side.
static LEVEL: AtomicU32 = AtomicU32::new(Policy::RECORDING.first_level);
/// The level once sampling has stopped.
const STOPPED: u32 = u32::MAX;

const PINS: usize = 8;
const BUFFERS_REMEMBERED: usize = 256;
/// One fault in this many is taken twice, to time the part that the handler cannot see.
const PROBE_EVERY: u32 = 32;
const ROBUST_FUTEXES_FOLLOWED: usize = 64;

/// Other threads read the pins, under the sampler's lock.
pub struct ThreadPages {
    pinned: AtomicUsize,
    pins: [[AtomicU64; 2]; PINS],
    /// A stack that the thread has mapped and not yet opened.
    new_stack: Cell<Option<[u64; 2]>>,
    /// The sampler's generation at the last fault that it did not recognise.
    retried_at: Cell<u64>,
    faults: Cell<u32>,
    /// When the handler returned from a fault that it left to happen again, or 0.
    probe_left: Cell<u64>,
    scans: Cell<Scans>,
    /// Runs of pages that calls have used, and in which none is sampled, nor ever will be.
    unsampled: [Cell<[u64; 2]>; BUFFERS_REMEMBERED],
}

impl Thread {
    #[inline(always)]
    fn pages(&self) -> &ThreadPages {
        self.part()
    }
}

/// For a thread that is about to start.
pub fn reset(thread: &Thread) {
    unpin(thread);
    thread.pages().new_stack.set(None);
    thread.pages().probe_left.set(0);
}

#[inline(always)]
pub fn unpin(thread: &Thread) {
    thread.pages().pinned.store(0, Ordering::Relaxed);
}

impl ThreadPages {
    fn continues_scan(&self, page: u64, level: u32) -> bool {
        let mut scans = self.scans.get();
        let continues = scans.continues(page, level);
        self.scans.set(scans);
        continues
    }

    /// When the pins run out, the last one grows to cover the new pages too.
    fn pin(&self, pages: &Range<u64>) {
        let count = self.pinned.load(Ordering::Relaxed);
        let [start, end] = &self.pins[count.min(PINS - 1)];
        if count < PINS {
            start.store(pages.start, Ordering::Relaxed);
            end.store(pages.end, Ordering::Relaxed);
            self.pinned.store(count + 1, Ordering::Relaxed);
        } else {
            start.fetch_min(pages.start, Ordering::Relaxed);
            end.fetch_max(pages.end, Ordering::Relaxed);
        }
    }

    fn holds(&self, page: u64) -> bool {
        let pins = &self.pins[..self.pinned.load(Ordering::Relaxed)];
        pins.iter().any(|[start, end]| {
            (start.load(Ordering::Relaxed)..end.load(Ordering::Relaxed)).contains(&page)
        })
    }
}

#[inline(always)]
fn pages_of(address: u64, bytes: u64) -> Range<u64> {
    address / PAGE_BYTES..address.saturating_add(bytes).div_ceil(PAGE_BYTES)
}

#[inline(always)]
fn any_sampled(pages: &Range<u64>) -> bool {
    let level = LEVEL.load(Ordering::Relaxed);
    level != STOPPED && choice::any_sampled(pages.clone(), level)
}

/// Sets the sampler up for the emulator, before anything is mapped. With no EPC it does not run.
pub fn emulate(epc: Option<(u64, PagingPolicy)>) {
    let mut sampler = SAMPLER.lock();
    match epc {
        Some((pages, policy)) => sampler.emulate(pages, policy),
        None => drop(sampler.stop()),
    }
}

/// Keeps these bytes accessible until the thread's call is over.
#[inline(always)]
pub fn pin(thread: &Thread, address: u64, bytes: u64) {
    let pages = pages_of(address, bytes);
    let known = &thread.pages().unsampled[pages.start as usize % BUFFERS_REMEMBERED];
    let [start, end] = known.get();
    if address != 0 && (pages.start < start || end < pages.end) {
        pin_unknown(thread, pages, known);
    }
}

#[inline(never)]
fn pin_unknown(thread: &Thread, pages: Range<u64>, known: &Cell<[u64; 2]>) {
    match any_sampled(&pages) {
        true => pin_sampled(thread, pages),
        false => known.set([pages.start, pages.end]),
    }
}

#[cold]
fn pin_sampled(thread: &Thread, pages: Range<u64>) {
    thread.overhead.slow(|| {
        let mut sampler = SAMPLER.lock();
        thread.pages().pin(&pages);
        sampler.touch_all(thread, pages);
    });
}

/// Stops sampling these bytes, which the kernel may touch at any time.
pub fn exempt(thread: &Thread, address: u64, bytes: u64) {
    let pages = pages_of(address, bytes);
    if any_sampled(&pages) {
        thread.overhead.slow(|| {
            SAMPLER
                .lock()
                .release(&(pages.start * PAGE_BYTES..pages.end * PAGE_BYTES))
        });
    }
}

/// Prepares for a call that lets the kernel touch memory that its arguments do not show, or touch
/// it after the call has returned.
#[inline(always)]
pub fn expose_to_kernel(request: &Request, sysno: Option<Sysno>) {
    use Sysno::*;
    const REGISTERED_BYTES: u64 = 64;
    match sysno {
        Some(rseq | set_tid_address | set_robust_list) => {
            exempt(request.thread, request.args[0], REGISTERED_BYTES)
        }
        Some(io_setup | io_uring_setup | userfaultfd) => drop(stop(request.thread)),
        Some(exit | exit_group) => open_robust_futexes(request.thread),
        _ => {}
    }
}

/// Gives the result that the call would have had with no page closed.
#[inline(always)]
pub fn make_good(
    request: &mut Request,
    sysno: Option<Sysno>,
    result: Raw,
    again: fn(&mut Request) -> Raw,
) -> Raw {
    match sysno {
        Some(Sysno::process_vm_readv | Sysno::process_vm_writev) => {
            remote::finish_moving(request, result)
        }
        _ if result == error(EFAULT) && may_have_caused_fault(request) => again(request),
        _ => result,
    }
}

/// After `EFAULT` from a call whose pointers are not all known, such as an `ioctl`: stops sampling
/// for good, and says whether trying again might help.
#[cold]
fn may_have_caused_fault(request: &Request) -> bool {
    use enclavelab_session::signature::{POINTER, of};
    // Some socket options, such as a packet filter, hold a pointer.
    (of(request.sysno).contains(&POINTER) || request.sysno == Some(Sysno::setsockopt))
        && stop(request.thread)
}

fn stop(thread: &Thread) -> bool {
    let stopped = thread.overhead.slow(|| SAMPLER.lock().stop());
    if stopped {
        Observers::notify(
            thread,
            Event::Note(Record {
                number: note::SAMPLING_STOPPED,
                ..Record::default()
            }),
        );
    }
    stopped
}

/// The kernel walks an exiting thread's list of robust mutexes.
fn open_robust_futexes(thread: &Thread) {
    let (mut head, mut bytes) = (0u64, 0u64);
    sys!(get_robust_list, 0, &raw mut head, &raw mut bytes);
    let Ok([mut entry, offset]) = user::read::<[u64; 2]>(head) else {
        return;
    };
    for _ in 0..ROBUST_FUTEXES_FOLLOWED {
        let address = entry & !1;
        let Some(next) = user::read(address).ok().filter(|_| address != head) else {
            return;
        };
        exempt(thread, address, 8);
        exempt(thread, address.wrapping_add(offset), 4);
        entry = next;
    }
}

/// Handles a protection fault if it may be the sampler's. `start` is when the handler began.
pub fn fault(thread: &Thread, address: u64, error_code: u64, start: u64) -> bool {
    let state = thread.pages();
    let mut sampler = SAMPLER.lock();
    if !sampler.is_mine(address / PAGE_BYTES, error_code) {
        // The page may have left the sample since the fault, so it is the target's only if it
        // happens again with nothing changed.
        return state.retried_at.replace(sampler.generation) != sampler.generation;
    }
    if let left @ 1.. = state.probe_left.replace(0) {
        sampler
            .pacing
            .note_unseen(start.saturating_sub(left), session::ticks_per_us());
    }
    let count = state.faults.replace(state.faults.get().wrapping_add(1));
    let probing = count.is_multiple_of(PROBE_EVERY);
    if !probing {
        let visit = visit::Visit::of_fault(address, error_code);
        sampler.touch(thread, address / PAGE_BYTES, visit, start);
    }
    let unseen = sampler.pacing.unseen_ticks(session::ticks_per_us());
    drop(sampler);
    let now = os::ticks();
    thread.overhead.book(now.saturating_sub(start) + unseen);
    state.probe_left.set(if probing { now } else { 0 });
    true
}

/// Called now and then, between calls. Says whether the sampler was due to resume.
pub fn end_rest(thread: &Thread) -> bool {
    rest::is_over() && thread.overhead.slow(|| SAMPLER.lock().resume())
}
