//! Responders: real threads of the target's process, which its C library knows nothing about.

use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_costs::Calling;
use enclavelab_events::Sysno;
use linux_raw_sys::errno::{EFBIG, EINTR, EPIPE};
use linux_raw_sys::general::{SI_TKILL, SIGPIPE, SIGSYS, SIGXFSZ};
use linux_raw_sys::prctl::PR_SET_NAME;

use super::pool::{Pool, RESPONDERS};
use super::slot::Slot;
use super::{exitless, mn, rpc, sse_software, switchless};
use crate::base::context::{Registers, use_default_mxcsr};
use crate::base::os::{self, Raw, error, sys};
use crate::base::thread::{THREAD_FLAGS, Thread};
use crate::base::untrapped;
use crate::observers::emulator::{ledger, settings};
use crate::observers::pages;

/// What the last worker exited with.
pub static EXIT_STATUS: AtomicU64 = AtomicU64::new(0);

/// Starts a responder with the calling thread's credentials, and says whether that worked.
#[cold]
pub fn spawn(pool: &'static Pool) -> bool {
    let child = Thread::allocate();
    pages::reset(child);
    child.emulated().reset();
    child.own_handler.set(Some(signal));
    child.emulated().calls.duty.set(Some(pool));
    let args = [THREAD_FLAGS, child.hook_stack().end, 0, 0, 0, 0];
    RESPONDERS.fetch_add(1, Ordering::AcqRel);
    let mask = os::set_mask(!0);
    // SAFETY: the call names the child's hook stack, and signals are blocked.
    let started = unsafe { child.start(Sysno::clone.id() as u64, args, run) } > 0;
    os::set_mask(mask);
    if !started {
        RESPONDERS.fetch_sub(1, Ordering::AcqRel);
        child.in_use.store(false, Ordering::Release);
    }
    started
}

extern "C" fn run(thread: &Thread) -> ! {
    let pool = thread
        .emulated()
        .calls
        .duty
        .get()
        .expect("a responder has a pool");
    thread.adopt();
    sys!(prctl, PR_SET_NAME, c"responder".as_ptr());
    use_default_mxcsr();
    os::set_mask(!(1 << (SIGSYS - 1)));
    let number = pool.staff.started.fetch_add(1, Ordering::Relaxed);
    // Each group of `sse-software` is a pool of one.
    let serving = match settings().calling {
        Calling::SseSoftware => pool.index as u32 + 1,
        Calling::Mn if pool.index == mn::IDLERS => 0,
        _ => number + 1,
    };
    crate::observers::emulator::shared()
        .peak_responders
        .fetch_max(serving, Ordering::Relaxed);
    match settings().calling {
        Calling::Mn if pool.index == mn::IDLERS => mn::idle_enclave_thread(thread, pool, number),
        Calling::Mn => serve(thread, pool, mn::idle),
        Calling::Switchless => serve(thread, pool, switchless::idle),
        Calling::Rpc => serve(thread, pool, rpc::idle),
        Calling::SseSoftware => {
            sse_software::pin(pool);
            serve(thread, pool, sse_software::idle);
        }
        Calling::Exit | Calling::Exitless => serve(thread, pool, exitless::idle),
    }
    os::set_mask(!0);
    thread.emulated().close_counts();
    RESPONDERS.fetch_sub(1, Ordering::AcqRel);
    // SAFETY: signals are blocked, so nothing uses the thread's stacks again.
    unsafe { untrapped::exit_thread(EXIT_STATUS.load(Ordering::Relaxed), thread.in_use.as_ptr()) }
}

/// `idle` waits a while for news. It is told how often it has been called since the last request.
#[inline(always)]
fn serve(thread: &Thread, pool: &Pool, idle: impl Fn(&Pool, u32)) {
    let (id, mut rounds) = (sys!(gettid) as u32, 0u32);
    loop {
        if pool.has_news() {
            let retired = pool.is_retired();
            match pool.take(id) {
                Some(slot) => {
                    answer(thread, slot);
                    rounds = 0;
                }
                None if retired => return,
                None => {}
            }
        } else {
            idle(pool, rounds);
            rounds = rounds.saturating_add(1);
        }
    }
}

#[inline(always)]
fn answer(thread: &Thread, slot: &'static Slot) {
    // The time is only wanted to top a hand-over up to the platform's, and is slow to read.
    let now = || {
        if settings().handover_ns > 0.0 {
            os::ticks()
        } else {
            0
        }
    };
    let (order, start) = (slot.order(), now());
    let mut result = 0;
    if let Some(ns) = order.busy_ns() {
        ledger::spin(os::ticks(), ns, || false);
    } else {
        thread.emulated().calls.serving.set(Some(slot));
        result = untrapped::target_syscall(order.number, &order.args);
        while result == error(EINTR) && !slot.was_rung() {
            result = untrapped::target_syscall(order.number, &order.args);
        }
        thread.emulated().calls.serving.set(None);
    }
    slot.answer(result, now().saturating_sub(start), raised_signal(result));
    if settings().calling == Calling::Mn {
        mn::make_ready(slot);
    }
}

/// Takes the signal that a failed write left pending here, so that the worker can have it.
#[inline(always)]
fn raised_signal(result: Raw) -> u32 {
    let signal = match result {
        _ if result == error(EPIPE) => SIGPIPE,
        _ if result == error(EFBIG) => SIGXFSZ,
        _ => return 0,
    };
    let (wanted, at_once) = (1u64 << (signal - 1), [0u64; 2]);
    sys!(rt_sigtimedwait, &raw const wanted, 0, &raw const at_once, 8).max(0) as u32
}

/// A responder has received `SIGSYS`, the one signal that it lets in.
fn signal(thread: &Thread, code: i32, registers: &mut Registers) {
    if code != SI_TKILL {
        // It was sent to the whole process, and the kernel happened to pick this thread.
        sys!(tgkill, sys!(getpid), sys!(getpid), SIGSYS);
    } else if untrapped::was_rewound(registers)
        && thread
            .emulated()
            .calls
            .serving
            .get()
            .is_some_and(Slot::was_rung)
    {
        registers.rip = &raw const untrapped::target_restart as u64;
    }
}
