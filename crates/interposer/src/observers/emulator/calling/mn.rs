//! SCONE's and SGX-LKL's M:N threading.
//!
//! Workers stay kernel threads, but only one that holds a turn runs, and there are ETHREADS turns.
//! A worker whose call is pending gives its turn to one that is ready. If none is, it stands in for
//! the idle enclave thread: it polls for ESPINS, then exits and sleeps for ESLEEP. An idle syscall
//! thread polls for SSPINS, then sleeps for SSLEEP, twice as long each time.
//!
//! A switch between workers is one between kernel threads, and so takes microseconds.

use alloc::collections::VecDeque;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering};

use enclavelab_events::Sysno;

use super::pool::{self, Pool, WATCH_NS, Watch};
use super::slot::Slot;
use super::{exit_now, poll, poll_for, workers};
use crate::base::os::lock::Mutex;
use crate::base::os::{self, Raw};
use crate::base::thread::Thread;
use crate::observer::Request;
use crate::observers::emulator::settings;

/// The pool of threads that poll for the turns that no worker holds.
pub const IDLERS: usize = 1;

/// How often an idler looks at whether it is needed.
const IDLER_LOOK_NS: u64 = 2_000_000;

pub static SCHEDULER: Mutex<Scheduler> = Mutex::new(Scheduler {
    turns: 0,
    ready: VecDeque::new(),
    parked: VecDeque::new(),
});
/// Changed only under the lock. `FREE` is negative while a turn is borrowed.
static FREE: AtomicI32 = AtomicI32::new(0);
static ANY_READY: AtomicBool = AtomicBool::new(false);
static HANDOVERS: AtomicU32 = AtomicU32::new(0);

pub struct Scheduler {
    turns: u32,
    /// Workers with no turn: those that could run, and those whose call is pending.
    ready: VecDeque<&'static Slot>,
    parked: VecDeque<&'static Slot>,
}

fn has_turn(slot: &Slot) -> bool {
    slot.turn.load(Ordering::Acquire) != 0
}

impl Scheduler {
    /// Passes on a turn that nobody holds.
    fn pass(&mut self) {
        let borrowed = FREE.load(Ordering::Relaxed) < 0;
        match (!borrowed)
            .then(|| self.ready.pop_front().or_else(|| self.parked.pop_front()))
            .flatten()
        {
            Some(next) => {
                next.turn.store(1, Ordering::Release);
                os::wake_all(&next.turn);
            }
            None => drop(FREE.fetch_add(1, Ordering::Relaxed)),
        }
        HANDOVERS.fetch_add(1, Ordering::Relaxed);
        ANY_READY.store(!self.ready.is_empty(), Ordering::Release);
    }

    fn enqueue(&mut self, slot: &'static Slot) {
        self.ready.push_back(slot);
        ANY_READY.store(true, Ordering::Release);
    }
}

pub fn reset() {
    let mut scheduler = SCHEDULER.lock();
    (scheduler.turns, scheduler.ready, scheduler.parked) = (0, VecDeque::new(), VecDeque::new());
    FREE.store(0, Ordering::Relaxed);
    ANY_READY.store(false, Ordering::Relaxed);
}

fn turns_wanted() -> u32 {
    match settings().ethreads {
        0 => workers().min(settings().cores),
        given => given,
    }
}

pub fn join(thread: &Thread) {
    let mut scheduler = SCHEDULER.lock();
    while scheduler.turns < turns_wanted() {
        scheduler.turns += 1;
        scheduler.pass();
    }
    drop(scheduler);
    take_turn(thread);
}

fn take_turn(thread: &Thread) {
    let (slot, mut scheduler) = (Slot::of(thread), SCHEDULER.lock());
    if FREE.load(Ordering::Relaxed) > 0 {
        FREE.fetch_sub(1, Ordering::Relaxed);
        return slot.turn.store(1, Ordering::Release);
    }
    scheduler.enqueue(slot);
    drop(scheduler);
    await_turn(slot, || WATCH_NS);
}

/// If every holder is stuck somewhere unforeseen, a ready worker borrows a turn, so nothing hangs.
fn await_turn(slot: &Slot, mut look: impl FnMut() -> u64) {
    let mut seen = (HANDOVERS.load(Ordering::Relaxed), os::ticks());
    while !has_turn(slot) {
        os::wait_on(&slot.turn, 0, look());
        let now = (HANDOVERS.load(Ordering::Relaxed), os::ticks());
        if now.0 != seen.0 {
            seen = now;
        } else if crate::observers::emulator::ledger::ns(now.1 - seen.1) > 2.0 * WATCH_NS as f64 {
            let mut scheduler = SCHEDULER.lock();
            if let Some(place) = scheduler
                .ready
                .iter()
                .position(|&other| ptr::eq(other, slot))
            {
                scheduler.ready.remove(place);
                ANY_READY.store(!scheduler.ready.is_empty(), Ordering::Release);
                FREE.fetch_sub(1, Ordering::Relaxed);
                slot.turn.store(1, Ordering::Release);
            }
            seen = now;
        }
    }
}

pub fn give_way(thread: &Thread) {
    let mut scheduler = SCHEDULER.lock();
    if Slot::of(thread).turn.swap(0, Ordering::AcqRel) != 0 {
        scheduler.pass();
    }
}

/// The real runtimes never preempt a worker, and a program that spins on a flag hangs them.
pub fn tick(thread: &Thread) {
    if ANY_READY.load(Ordering::Acquire) {
        give_way(thread);
        take_turn(thread);
    }
}

/// A call that no responder can make gives up the turn, unless it is sure to be brief.
pub fn call_here(request: &mut Request) -> Raw {
    use Sysno::*;
    let wakes = request.sysno == Some(futex)
        && request.args[1] & 0x7f == linux_raw_sys::general::FUTEX_WAKE.into();
    let brief = matches!(
        request.sysno,
        Some(
            mmap | munmap
                | mprotect
                | pkey_mprotect
                | mremap
                | brk
                | madvise
                | fstat
                | newfstatat
                | stat
                | lseek
                | getpid
                | gettid
                | getuid
                | geteuid
                | rt_sigprocmask
                | epoll_ctl
                | clock_gettime
                | getrandom
                | getsockname
                | getpeername
                | getdents64
                | getcwd
                | access
        )
    );
    if wakes || brief {
        return request.call_here();
    }
    give_way(request.thread);
    let result = request.call_here();
    take_turn(request.thread);
    request.record.end = os::ticks();
    result
}

pub fn call(thread: &Thread) -> bool {
    let settings = settings();
    pool::staffed(IDLERS, turns_wanted(), thread);
    let pool = pool::staffed(
        0,
        settings.fixed_responders().unwrap_or_else(workers),
        thread,
    );
    if !pool.submit(thread) {
        return false;
    }
    let (slot, mut watch) = (Slot::of(thread), Watch::new(thread, pool));
    while !slot.is_answered() {
        if poll_for(settings.mn_idle_ns(), || {
            slot.is_answered() || ANY_READY.load(Ordering::Acquire)
        }) {
            park(slot, &mut watch);
        } else {
            exit_now(thread);
            os::sleep_ns((settings.esleep as u64).min(watch.look()));
        }
    }
    true
}

/// Lets a ready worker run while this one's call is pending.
fn park(slot: &'static Slot, watch: &mut Watch) {
    if slot.is_answered() {
        return;
    }
    let mut scheduler = SCHEDULER.lock();
    if slot.is_answered() || scheduler.ready.is_empty() {
        return;
    }
    slot.turn.store(0, Ordering::Release);
    scheduler.pass();
    scheduler.parked.push_back(slot);
    drop(scheduler);
    await_turn(slot, || watch.look());
}

/// A responder has answered this slot.
pub fn make_ready(slot: &'static Slot) {
    let mut scheduler = SCHEDULER.lock();
    if let Some(place) = scheduler
        .parked
        .iter()
        .position(|&other| ptr::eq(other, slot))
    {
        scheduler.parked.remove(place);
        scheduler.enqueue(slot);
    }
}

pub fn idle(pool: &Pool, rounds: u32) {
    let settings = settings();
    match rounds.checked_sub(1) {
        None => drop(poll(settings.sspins, || pool.has_news())),
        Some(naps) => pool.nap(settings.mn_nap_ns(naps)),
    }
}

/// Spends the processor time of an enclave thread that has no worker at all.
pub fn idle_enclave_thread(thread: &Thread, pool: &Pool, number: u32) {
    let is_needed = || (number as i32) < FREE.load(Ordering::Relaxed) && !pool.is_retired();
    while !pool.is_retired() {
        if poll_for(settings().mn_idle_ns(), || !is_needed()) {
            pool.nap(IDLER_LOOK_NS);
        } else {
            exit_now(thread);
            pool.nap(settings().esleep as u64);
        }
    }
}
