//! Signals, as the target would see them natively.
//!
//! The kernel delivers every handled signal to [`handler`], on the interposer's own stack, which
//! then builds the frame that the kernel would have built. A signal that arrives during the hook
//! waits until the hook is done, so the target's handlers always see the target's registers, and
//! may unwind (`pthread_cancel`), jump away or switch stacks (Go).
//!
//! The interposer needs `SIGSYS` and `SIGSEGV` for itself. They are never really blocked or
//! ignored; what the target asked for is kept here and applied in software.

mod actions;
mod frame;
mod handler;
mod masks;
mod stack;

use core::cell::{Cell, UnsafeCell};

use linux_raw_sys::general::{CLOCK_THREAD_CPUTIME_ID, SIGEV_THREAD_ID, SIGSEGV, SIGSYS};

pub use actions::{Actions, action, install_reserved};
pub use frame::return_from_handler;

pub use masks::{block_all, change_mask, pending, wait_for_signal, wait_with_mask};
pub use stack::alternate_stack;

use frame::{Frame, Info};
use stack::Stack;

use crate::base::os::lock::Mutex;
use crate::base::os::{self, sys, user};
use crate::base::thread::Thread;

const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

const RESERVED_SIGNALS: [u32; 2] = [SIGSEGV, SIGSYS];
pub const RESERVED: u64 = bit(SIGSEGV) | bit(SIGSYS);
const MASK_BYTES: u64 = 8;

/// How much CPU time a thread uses between ticks, which let the recorder see a thread that makes
/// no syscalls. The kernel fires CPU-time timers on the way back to user mode, so a tick never
/// interrupts a syscall.
const TICK_NS: u64 = 20_000_000;
/// Tells a tick from a `SIGSYS` of the target's.
const TICK_VALUE: u64 = u64::from_le_bytes(*b"enclave!");

pub struct ThreadSignals {
    /// Which reserved signals the target thinks are blocked.
    blocked: Cell<u64>,
    /// Reserved signals that were sent while blocked. A signal number of 0 is an empty slot.
    held: [Cell<Info>; 2],
    /// The alternate stack that the target thinks it has.
    stack: Cell<Stack>,
    /// Its process's.
    actions: Cell<*const Mutex<Actions>>,
    deferred: UnsafeCell<handler::Deferred>,
    /// The kernel's frame for the deferred signal, or the one being returned through.
    frame: UnsafeCell<Frame>,
    timer: Cell<i32>,
    starting_mask: Cell<u64>,
    clears_handlers: Cell<bool>,
    vfork_child: Cell<bool>,
}

impl Thread {
    #[inline(always)]
    fn signals(&self) -> &ThreadSignals {
        self.part()
    }

    fn actions(&self) -> &Mutex<Actions> {
        // SAFETY: a process's state is freed only after its last thread has left this memory.
        unsafe { &*self.signals().actions.get() }
    }
}

impl ThreadSignals {
    pub fn reset(&self, actions: &Mutex<Actions>) {
        self.blocked.set(0);
        self.stack.set(Stack::DISABLED);
        self.actions.set(actions);
        self.vfork_child.set(false);
    }

    /// Takes over what a child that shares memory inherits.
    pub fn inherit(&self, parent: &Self, vfork: bool) {
        self.blocked.set(parent.blocked.get());
        self.vfork_child.set(vfork);
        if vfork {
            self.stack.set(parent.stack.get());
        }
    }

    pub fn is_vfork_child(&self) -> bool {
        self.vfork_child.get()
    }

    /// The real mask to set once the thread is ready for signals. Reserved ones in it are blocked
    /// in software.
    pub fn start_with(&self, mask: u64) {
        self.starting_mask.set(mask & !RESERVED);
        self.blocked.set(self.blocked.get() | mask & RESERVED);
        self.held.iter().for_each(|slot| slot.set(user::zeroed()));
    }

    pub fn clear_handlers_at_start(&self) {
        self.clears_handlers.set(true);
    }

    fn held_mask(&self) -> u64 {
        let signals = self.held.iter().map(|slot| slot.get().signal);
        signals.filter(|&signal| signal != 0).map(bit).sum()
    }

    /// Removes the held signals that are in `mask`, one as each is asked for.
    fn take_held(&self, mask: u64) -> impl Iterator<Item = Info> {
        let is_wanted = move |signal| signal != 0 && mask & bit(signal) != 0;
        let slots = self
            .held
            .iter()
            .filter(move |slot| is_wanted(slot.get().signal));
        slots.map(|slot| slot.replace(user::zeroed()))
    }

    /// The mask that the target thinks it has, given the real one.
    pub fn target_mask(&self, real: u64) -> u64 {
        real & !RESERVED | self.blocked.get()
    }
}

pub fn start_ticks(thread: &Thread) {
    let mut event = [0u64; 8];
    event[..3].copy_from_slice(&[
        TICK_VALUE,
        u64::from(SIGEV_THREAD_ID) << 32 | u64::from(SIGSYS),
        sys!(gettid) as u64,
    ]);
    let mut timer = -1i32;
    sys!(
        timer_create,
        CLOCK_THREAD_CPUTIME_ID,
        &raw const event,
        &raw mut timer
    );
    let period = [0, TICK_NS, 0, TICK_NS];
    sys!(timer_settime, timer, 0, &raw const period, 0);
    thread.signals().timer.set(timer);
}

pub fn stop_ticks(thread: &Thread) {
    sys!(timer_delete, thread.signals().timer.get());
}

/// Lets signals in, once a new thread's registers are final.
pub fn finish_start(thread: &Thread) {
    if thread.signals().clears_handlers.take() {
        let mut actions = thread.actions().lock();
        *actions = Actions::after_exec(actions.ignored_reserved());
        install_reserved();
    }
    os::set_mask(thread.signals().starting_mask.get());
}

/// Sends the calling thread a signal again, with the same details.
fn raise(info: &Info) {
    sys!(
        rt_tgsigqueueinfo,
        sys!(getpid),
        sys!(gettid),
        info.signal,
        &raw const *info
    );
}
