//! The interposer's state for one thread, which the GS register points to.

use alloc::vec::Vec;
use core::arch::asm;
use core::cell::{Cell, UnsafeCell};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_events::PAGE_BYTES;
use enclavelab_session::{Failure, MAX_TEXT_BYTES};
use linux_raw_sys::general::{ARCH_SET_FS, PROT_NONE};
use linux_raw_sys::prctl::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};

use crate::hook::{self, Registers};
use crate::os::lock::Mutex;
use crate::os::{self, sys};
use crate::process::Process;
use crate::{ecalls, emulator, pages, signals, stream};

pub const ARCH_SET_GS: u32 = ARCH_SET_FS - 1;

/// A thread's block is a guard page, a stack for the hook, one for signals, then the `Thread`.
const HOOK_STACK_BYTES: u64 = 128 * 1024;
const SIGNAL_STACK_BYTES: u64 = 96 * 1024;

/// Every block ever made in this address space. One whose thread has exited is used again.
pub static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

/// The part that assembly code uses.
#[repr(C)]
pub struct Context {
    /// The target's registers while the hook runs.
    pub registers: Cell<Registers>,
    pub vectors: Cell<[u64; 32]>,
    pub mxcsr: Cell<u32>,
    pub stack_top: u64,
    pub this: *const Thread,
    pub clock_reads: Cell<u64>,
    /// A signal waits for the hook to finish.
    pub deferred: AtomicBool,
}

/// Only its own thread uses the cells, from the hook or a signal handler. All zeros is valid.
#[repr(C)]
pub struct Thread {
    pub context: Context,
    pub in_use: AtomicBool,
    process: Cell<*const Process>,
    pub stream: stream::Writer,
    pub ecall: ecalls::ThreadEcall,
    pub pages: pages::ThreadPages,
    pub emulated: emulator::Worker,
    /// What every call uses comes before this, within one page.
    pub signals: signals::ThreadSignals,
    /// Memory that an `exec` from a `vfork` child would otherwise leak into the parent.
    pub scratch: Cell<Option<alloc::boxed::Box<[u64]>>>,
    /// Room for a call's paths.
    pub text: UnsafeCell<[[u8; MAX_TEXT_BYTES]; 2]>,
}

impl Thread {
    /// A block for a thread that is about to start.
    pub fn allocate(process: *const Process) -> &'static Thread {
        let mut threads = THREADS.lock();
        let unused = threads
            .iter()
            .find(|thread| !thread.in_use.load(Ordering::Acquire));
        let thread = unused.copied().unwrap_or_else(|| {
            let thread = Self::map();
            threads.push(thread);
            thread
        });
        thread.in_use.store(true, Ordering::Relaxed);
        thread.context.deferred.store(false, Ordering::Relaxed);
        thread.context.clock_reads.set(0);
        thread.context.mxcsr.set(hook::DEFAULT_MXCSR);
        thread.process.set(process);
        thread.signals.reset();
        thread.pages.reset();
        thread.emulated.reset();
        thread
    }

    fn map() -> &'static Thread {
        let stacks = PAGE_BYTES + HOOK_STACK_BYTES + SIGNAL_STACK_BYTES;
        let block = os::map(stacks as usize + size_of::<Thread>()) as u64;
        sys!(mprotect, block, PAGE_BYTES, PROT_NONE);
        // SAFETY: the memory is zeroed, aligned, not shared yet, and never unmapped.
        let thread = unsafe { &mut *((block + stacks) as *mut Thread) };
        thread.context.this = thread;
        thread.context.stack_top = block + PAGE_BYTES + HOOK_STACK_BYTES;
        thread
    }

    #[inline]
    pub fn current() -> &'static Thread {
        let this: *const Thread;
        // SAFETY: `attach` sets GS before anything that calls this can run.
        unsafe {
            asm!(
                "mov {}, gs:[{}]",
                out(reg) this,
                const core::mem::offset_of!(Context, this),
                options(nostack, readonly, preserves_flags),
            );
            &*this
        }
    }

    /// Makes this the calling thread's state.
    pub fn adopt(&self) {
        sys!(arch_prctl, ARCH_SET_GS, self.context.this);
        signals::use_own_stack(self);
    }

    /// Adopts this state, and starts trapping the thread's syscalls. The kernel does
    /// not carry dispatch or timers over `clone`, `fork` or `exec`.
    pub fn attach(&self) {
        self.adopt();
        signals::start_ticks(self);
        let code = hook::code();
        let (start, length) = (code.start, code.end - code.start);
        if sys!(
            prctl,
            PR_SET_SYSCALL_USER_DISPATCH,
            PR_SYS_DISPATCH_ON,
            start,
            length,
            0
        ) != 0
        {
            os::fail(Failure::Kernel);
        }
    }

    pub fn process(&self) -> &Process {
        // SAFETY: a process's state is freed only after its last thread has left this memory.
        unsafe { &*self.process.get() }
    }

    pub fn registers(&self) -> Registers {
        self.context.registers.get()
    }

    /// Changes the target's saved registers in place.
    #[inline(always)]
    pub fn change_registers(&self, change: impl FnOnce(&mut Registers)) {
        // SAFETY: a signal handler reads them only after the hook has finished with them.
        change(unsafe { &mut *self.context.registers.as_ptr() });
    }

    pub fn hook_stack(&self) -> Range<u64> {
        self.context.stack_top - HOOK_STACK_BYTES..self.context.stack_top
    }

    pub fn signal_stack(&self) -> Range<u64> {
        self.context.stack_top..self.context.stack_top + SIGNAL_STACK_BYTES
    }
}
