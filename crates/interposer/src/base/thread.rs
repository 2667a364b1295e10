//! The interposer's state for one thread, which the GS register points to.

use alloc::vec::Vec;
use core::arch::asm;
use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_events::PAGE_BYTES;

use linux_raw_sys::general::{
    ARCH_SET_FS, CLONE_FILES, CLONE_FS, CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VM,
    PROT_NONE,
};

use crate::base::context::{Context, DEFAULT_MXCSR, Registers};
use crate::base::os::lock::Mutex;
use crate::base::os::{self, Raw, sys};
use crate::base::overhead::Overhead;
use crate::base::untrapped;

pub const ARCH_SET_GS: u32 = ARCH_SET_FS - 1;
/// The flags of a `clone` that makes an ordinary thread.
pub const THREAD_FLAGS: u64 =
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM) as u64;

/// A thread's block is a guard page, a stack for the hook, one for signals, then the `Thread`
/// and its [`Part`]s.
const HOOK_STACK_BYTES: u64 = 128 * 1024;
const SIGNAL_STACK_BYTES: u64 = 96 * 1024;

/// Every block ever made in this address space. One whose thread has exited is used again.
pub static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

/// Only its own thread uses the cells, from the hook or a signal handler. All zeros is valid.
#[repr(C)]
pub struct Thread {
    pub context: Context,
    pub in_use: AtomicBool,
    /// A child that shares this memory but is a process of its own, as after `vfork`.
    pub guest: Cell<bool>,
    pub overhead: Overhead,
    /// For a thread of the interposer's own, what it does with a signal that has this code.
    pub own_handler: Cell<Option<OwnHandler>>,
    /// The mask of a `sigsuspend` or the like, while it waits.
    pub waiting_with: Cell<Option<u64>>,
    /// The registers of the call that the deferred signal interrupted, if it could be restarted.
    pub interrupted: Cell<Option<Registers>>,
}

type OwnHandler = fn(&Thread, i32, &mut Registers);

/// State that a module keeps for each thread, in the thread's block. It starts as zeros, and a
/// block that is used again holds whatever its last thread left.
///
/// # Safety
/// Only [`lay_out`] implements this and [`Layout`].
pub unsafe trait Part {
    const OFFSET: usize;
}

/// # Safety
/// See [`Part`].
pub unsafe trait Layout {
    const BYTES: usize;
}

/// Places the parts after the [`Thread`], in order. All zeros must be a value of each.
macro_rules! lay_out {
    ($($name:ident: $type:ty,)*) => {
        #[repr(C)]
        struct Block {
            thread: $crate::base::thread::Thread,
            $($name: $type,)*
        }
        // SAFETY: the size and the offsets are those of the one structure.
        unsafe impl $crate::base::thread::Layout for $crate::base::thread::Thread {
            const BYTES: usize = size_of::<Block>();
        }
        $(unsafe impl $crate::base::thread::Part for $type {
            const OFFSET: usize = core::mem::offset_of!(Block, $name);
        })*
    };
}
pub(crate) use lay_out;

impl Thread {
    /// A block for a thread that is about to start.
    pub fn allocate() -> &'static Thread {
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
        thread.context.clock_skip.set(u64::MAX);
        thread.context.mxcsr.set(DEFAULT_MXCSR);
        thread.guest.set(false);
        thread.own_handler.set(None);
        thread.waiting_with.set(None);
        thread
    }

    fn map() -> &'static Thread {
        let stacks = PAGE_BYTES + HOOK_STACK_BYTES + SIGNAL_STACK_BYTES;
        let block = os::map(stacks as usize + Self::BYTES) as u64;
        sys!(mprotect, block, PAGE_BYTES, PROT_NONE);
        // SAFETY: the memory is zeroed, aligned, not shared yet, and never unmapped.
        let thread = unsafe { &mut *((block + stacks) as *mut Thread) };
        thread.context.this = block + stacks;
        thread.context.stack_top = block + PAGE_BYTES + HOOK_STACK_BYTES;
        thread
    }

    #[inline]
    pub fn current() -> &'static Thread {
        let this: *const Thread;
        // SAFETY: `adopt` sets GS before anything that calls this can run.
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
        let stack = [self.signal_stack().start, 0, SIGNAL_STACK_BYTES];
        sys!(sigaltstack, &raw const stack, 0);
    }

    /// This thread's state of the given type.
    #[inline(always)]
    pub fn part<T: Part>(&self) -> &T {
        // SAFETY: every thread starts a block, in which `Part` promises a `T` at this offset.
        unsafe { &*core::ptr::from_ref(self).byte_add(T::OFFSET).cast() }
    }

    /// Makes a `clone` whose child runs `start` as this thread.
    ///
    /// # Safety
    /// The call must give the child this thread's hook stack, and every signal must be blocked.
    pub unsafe fn start(
        &self,
        number: u64,
        mut args: [u64; 6],
        start: extern "C" fn(&Thread) -> !,
    ) -> Raw {
        self.context.start.set(start as *const () as u64);
        args[5] = self.context.this;
        // SAFETY: the child's stack and state are its own, and no signal comes before it has GS.
        unsafe { untrapped::clone_thread(number, &args) }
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
