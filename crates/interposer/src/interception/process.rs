//! State that threads share, but that a `vfork` child has its own copy of.

use alloc::ffi::CString;
use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering};

use crate::base::os::lock::Mutex;
use crate::base::thread::Thread;
use crate::interception::hidden::Hidden;
use crate::interception::signals::{Actions, ThreadSignals};

pub struct Process {
    pub actions: Mutex<Actions>,
    pub hidden: Hidden,
    /// What `/proc/self/exe` would name.
    pub executable: CString,
    /// Where the main stack starts, and the lowest that a syscall has been made from.
    pub stack_start: u64,
    pub stack_lowest: AtomicU64,
}

/// A stack pointer further than this below the start is on some other stack.
const MAIN_STACK_REACH: u64 = 128 << 20;

/// The process that a thread belongs to.
pub struct Membership(Cell<*const Process>);

impl Process {
    #[inline(always)]
    pub fn of(thread: &Thread) -> &Self {
        // SAFETY: a process's state is freed only after its last thread has left this memory.
        unsafe { &*thread.part::<Membership>().0.get() }
    }

    /// The state for a thread of the target's that is about to start.
    pub fn allocate_thread(&self) -> &'static Thread {
        let thread = Thread::allocate();
        thread.part::<Membership>().0.set(self);
        thread.part::<ThreadSignals>().reset(&self.actions);
        thread
    }

    pub fn duplicate(&self) -> Self {
        Self {
            actions: Mutex::new(*self.actions.lock()),
            hidden: self.hidden.duplicate(),
            executable: self.executable.clone(),
            stack_start: self.stack_start,
            stack_lowest: AtomicU64::new(self.stack_start),
        }
    }

    #[inline]
    pub fn note_stack(&self, rsp: u64) {
        if rsp < self.stack_lowest.load(Ordering::Relaxed)
            && self.stack_start - rsp < MAIN_STACK_REACH
        {
            self.stack_lowest.store(rsp, Ordering::Relaxed);
        }
    }

    pub fn stack_depth(&self) -> u64 {
        self.stack_start - self.stack_lowest.load(Ordering::Relaxed)
    }
}
