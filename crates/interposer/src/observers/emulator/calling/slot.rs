//! One worker's request, as it passes to a responder and back.
//!
//! A signal for the worker must interrupt a call that is blocked on a responder, just as it would
//! have on the worker. So the worker rings the responder with a `SIGSYS` until the call ends. A
//! call that has not begun is left to begin, since natively it might not have blocked at all.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering};

use linux_raw_sys::general::{__NR_futex, FUTEX_WAIT_PRIVATE, SIGSYS};

use crate::base::os::{self, Raw, sys};
use crate::base::thread::Thread;
use crate::base::untrapped;

const WAITING: u32 = 0;
const ASLEEP: u32 = 1;
const ANSWERED: u32 = 2;
/// Beside the responder's thread id: the worker is sending a signal, or has sent one.
const RINGING: u32 = 1 << 31;
const RUNG: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Order {
    pub number: u64,
    pub args: [u64; 6],
}

impl Order {
    const NO_CALL: u64 = u64::MAX;

    /// An OCALL that keeps the responder busy, in place of host work that the runtime would do.
    pub fn busy(ns: f64) -> Self {
        Self {
            number: Self::NO_CALL,
            args: [ns.to_bits(), 0, 0, 0, 0, 0],
        }
    }

    pub fn busy_ns(&self) -> Option<f64> {
        (self.number == Self::NO_CALL).then(|| f64::from_bits(self.args[0]))
    }
}

#[repr(C, align(64))]
struct Line<T>(T);

/// Each side writes cache lines of its own, and the worker polls only the answer. The cells pass
/// between threads under the queue's lock on the way out, and under `state` on the way back.
pub struct Slot {
    request: Line<(Cell<Order>, Cell<Option<&'static Slot>>)>,
    responder: Line<AtomicU32>,
    answer: Line<Answer>,
    /// For `mn`: 1 while the worker has an enclave thread.
    pub turn: AtomicU32,
}

struct Answer {
    state: AtomicU32,
    result: Cell<Raw>,
    served_ticks: Cell<u64>,
    /// A signal that the call raised, which belongs to the worker.
    signal: Cell<u32>,
}

impl Slot {
    #[inline(always)]
    pub fn of(thread: &Thread) -> &'static Self {
        // SAFETY: a thread's block is never unmapped.
        unsafe { &*core::ptr::from_ref(&thread.emulated().calls.slot) }
    }

    /// After `fork` the slot may still show a call of the parent's.
    pub fn reset(&self) {
        self.responder.0.store(0, Ordering::Relaxed);
        self.turn.store(0, Ordering::Relaxed);
    }

    pub fn fill(&self, order: Order) {
        self.request.0.0.set(order);
        self.answer.0.state.store(WAITING, Ordering::Relaxed);
    }

    pub fn order(&self) -> Order {
        self.request.0.0.get()
    }

    /// The link in its queue.
    pub fn next(&self) -> &Cell<Option<&'static Slot>> {
        &self.request.0.1
    }

    #[inline(always)]
    pub fn is_answered(&self) -> bool {
        self.answer.0.state.load(Ordering::Acquire) == ANSWERED
    }

    pub fn is_accepted(&self) -> bool {
        self.responder.0.load(Ordering::Acquire) != 0 || self.is_answered()
    }

    /// Sleeps until the answer or a signal comes, for at most `ns`.
    pub fn sleep(&self, ns: u64, signalled: bool) {
        let state = &self.answer.0.state;
        let _ = state.compare_exchange(WAITING, ASLEEP, Ordering::Relaxed, Ordering::Relaxed);
        if signalled {
            return os::wait_on(state, ASLEEP, ns);
        }
        // Made as the target's call, so that a signal just before it is not slept through.
        let time = os::timespec(ns);
        let args = [
            state.as_ptr() as u64,
            FUTEX_WAIT_PRIVATE.into(),
            ASLEEP.into(),
            &raw const time as u64,
            0,
            0,
        ];
        untrapped::target_syscall(__NR_futex.into(), &args);
    }

    /// The result, and the ticks that the responder spent on it.
    pub fn take_answer(&self) -> (Raw, u64) {
        let Answer {
            result,
            served_ticks,
            signal,
            ..
        } = &self.answer.0;
        if signal.get() != 0 {
            sys!(tgkill, sys!(getpid), sys!(gettid), signal.get());
        }
        (result.get(), served_ticks.get())
    }

    /// Interrupts the call, if a responder is making it.
    pub fn ring(&self) {
        let word = &self.responder.0;
        let was = word.load(Ordering::Acquire);
        if was != 0
            && word
                .compare_exchange(
                    was,
                    was | RINGING | RUNG,
                    Ordering::AcqRel,
                    Ordering::Relaxed,
                )
                .is_ok()
        {
            sys!(tgkill, sys!(getpid), was & !RUNG, SIGSYS);
            word.store(was | RUNG, Ordering::Release);
        }
    }

    pub fn accept(&self, responder: u32) {
        self.responder.0.store(responder, Ordering::Release);
    }

    pub fn was_rung(&self) -> bool {
        self.responder.0.load(Ordering::Acquire) & RUNG != 0
    }

    pub fn answer(&self, result: Raw, served_ticks: u64, signal: u32) {
        let let_go = |word| (word & RINGING == 0).then_some(0);
        loop {
            match self
                .responder
                .0
                .fetch_update(Ordering::AcqRel, Ordering::Acquire, let_go)
            {
                Ok(word) if word & RUNG == 0 => break,
                // Any syscall lets a late signal in now, where it cannot cut the next call short.
                Ok(_) => {
                    sys!(getpid);
                    break;
                }
                Err(_) => drop(sys!(sched_yield)),
            }
        }
        let answer = &self.answer.0;
        answer.result.set(result);
        answer.served_ticks.set(served_ticks);
        answer.signal.set(signal);
        if answer.state.swap(ANSWERED, Ordering::AcqRel) == ASLEEP {
            os::wake_all(&answer.state);
        }
    }
}
