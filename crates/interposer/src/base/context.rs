//! The target's registers, and the rest of a thread's state that assembly code uses.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;

use enclavelab_interposer_logic::plain;

/// Round to nearest, with every floating-point exception masked.
pub const DEFAULT_MXCSR: u32 = 0x1f80;

/// In the order of the kernel's `sigcontext`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Registers {
    pub r8: u64,
    pub r9: u64,
    pub r10: u64,
    pub r11: u64,
    pub r12_to_r15: [u64; 4],
    pub rdi: u64,
    pub rsi: u64,
    pub rbp: u64,
    pub rbx: u64,
    pub rdx: u64,
    pub rax: u64,
    pub rcx: u64,
    pub rsp: u64,
    pub rip: u64,
    pub flags: u64,
}

// SAFETY: it holds only integers.
plain!(Registers);

impl Registers {
    pub fn args(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }
}

/// The first field of a thread's state, which GS points to.
#[repr(C)]
pub struct Context {
    /// The target's registers while the hook runs.
    pub registers: Cell<Registers>,
    pub vectors: Cell<[u64; 32]>,
    pub mxcsr: Cell<u32>,
    pub stack_top: u64,
    /// Its own address.
    pub this: u64,
    /// The function that a new thread starts in.
    pub start: Cell<u64>,
    pub clock_reads: Cell<u64>,
    /// Clock reads to let pass before one enters the hook, to have its stack sampled.
    pub clock_skip: Cell<u64>,
    /// A signal waits for the hook to finish.
    pub deferred: AtomicBool,
}

/// Gives the interposer's arithmetic its usual rounding, and no traps.
#[inline(always)]
pub fn use_default_mxcsr() {
    // SAFETY: compiled code expects this value, and `hook_leave` puts the target's back.
    unsafe { core::arch::asm!("ldmxcsr [{}]", in(reg) &DEFAULT_MXCSR, options(nostack, readonly)) };
}
