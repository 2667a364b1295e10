//! The way in and out of the interposer, and the only syscall instructions that are not trapped.
//!
//! Entry takes the syscall's registers, with `rcx` holding the address after the instruction and
//! `r11` a [`Tail`](crate::sites::Tail); a real syscall overwrites both. It touches nothing of the
//! target's, not even the red zone. Compiled code uses only SSE2, so saving `xmm0` to `xmm15`
//! and `mxcsr` preserves the whole vector state.

use core::arch::global_asm;
use core::mem::offset_of;
use core::ops::Range;

use linux_raw_sys::general::{__NR_exit, __NR_rt_sigreturn};

use crate::os::Raw;
use crate::os::user::plain;
use crate::thread::{Context, Thread};
use crate::{dispatch, signals, spawn};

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

/// The result of a call that was not made, because a signal must be delivered first. It is the
/// kernel's `ERESTARTSYS`, which user mode never sees.
pub const RESTART: Raw = -512;
/// Round to nearest, with every floating-point exception masked.
pub const DEFAULT_MXCSR: u32 = 0x1f80;
/// The length of the syscall instruction.
pub const SYSCALL_BYTES: u64 = 2;

global_asm!(
    r"
    .macro each_register action
    .set .Lslot, 0
    .irp name, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    \action mov, \name, {registers}+.Lslot
    .set .Lslot, .Lslot + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \action movups, xmm\number, {vectors}+16*\number
    .endr
    .endm
    .macro save move, register, slot
    \move gs:[\slot], \register
    .endm
    .macro restore move, register, slot
    \move \register, gs:[\slot]
    .endm
    .macro load_arguments
    mov rax, rdi
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov r9, [rsi + 40]
    mov rsi, [rsi + 8]
    .endm

    .globl hook_enter, hook_leave, hook_left, hook_end, hook_own_syscall, hook_target_syscall
    .globl hook_target_instruction, hook_target_restart, hook_clone, hook_exit, hook_sigreturn
    .globl hook_restorer
    .p2align 6
hook_enter:
    mov gs:[{rsp}], rsp
    mov rsp, gs:[{stack_top}]
    each_register save
    stmxcsr gs:[{mxcsr}]
    pushfq
    pop qword ptr gs:[{flags}]
    cld
    mov rdi, gs:[{this}]
    push 0
    jmp {dispatch}
hook_leave:
    cmp byte ptr gs:[{deferred}], 0
    jne 2f
    each_register restore
    ldmxcsr gs:[{mxcsr}]
    push qword ptr gs:[{flags}]
    popfq
    mov rsp, gs:[{rsp}]
    jmp qword ptr gs:[{rip}]
hook_left:
2:  mov rsp, gs:[{stack_top}]
    mov rdi, gs:[{this}]
    call {deliver}

hook_own_syscall:
    load_arguments
    syscall
    ret

hook_target_syscall:
    xor ecx, ecx
    cmp byte ptr gs:[{deferred}], 0
    jne hook_target_restart
hook_target_instruction:
    syscall
    jmp r12
hook_target_restart:
    mov rax, {restart}
    jmp r12

hook_clone:
    load_arguments
    syscall
    test rax, rax
    jz 2f
    ret
2:  mov rdi, r9
    call {child}
    jmp hook_leave

hook_exit:
    mov byte ptr [rsi], 0
    mov eax, {exit}
    syscall

hook_sigreturn:
    mov rsp, rdi
hook_restorer:
    mov eax, {sigreturn}
    syscall
    ud2
hook_end:
    ",
    registers = const offset_of!(Context, registers),
    vectors = const offset_of!(Context, vectors),
    rsp = const offset_of!(Context, registers) + offset_of!(Registers, rsp),
    rip = const offset_of!(Context, registers) + offset_of!(Registers, rip),
    flags = const offset_of!(Context, registers) + offset_of!(Registers, flags),
    mxcsr = const offset_of!(Context, mxcsr),
    stack_top = const offset_of!(Context, stack_top),
    this = const offset_of!(Context, this),
    deferred = const offset_of!(Context, deferred),
    restart = const RESTART,
    exit = const __NR_exit,
    sigreturn = const __NR_rt_sigreturn,
    dispatch = sym dispatch::dispatch,
    deliver = sym signals::deliver_deferred,
    child = sym spawn::start_child,
);

unsafe extern "C" {
    pub safe static hook_enter: u8;
    pub safe static hook_leave: u8;
    safe static hook_left: u8;
    safe static hook_target_syscall: u8;
    safe static hook_end: u8;
    pub safe static hook_target_instruction: u8;
    pub safe static hook_target_restart: u8;
    pub safe static hook_restorer: u8;

    #[link_name = "hook_own_syscall"]
    pub safe fn own_syscall(number: u64, args: &[u64; 6]) -> Raw;

    /// A `clone` whose child, on the stack given, starts as the thread in `args[5]`.
    #[link_name = "hook_clone"]
    pub fn clone_thread(number: u64, args: &[u64; 6]) -> Raw;

    /// Clears `in_use` and exits the thread, without touching its stack in between.
    #[link_name = "hook_exit"]
    pub fn exit_thread(status: u64, in_use: *mut bool) -> !;

    /// Resumes from the `ucontext` at `context`.
    #[link_name = "hook_sigreturn"]
    pub fn sigreturn(context: u64) -> !;
}

/// Makes a syscall for the target, or gives [`RESTART`] if a signal comes before it starts.
///
/// The kernel upsets the processor's prediction of returns, so the path around this call jumps.
#[inline(always)]
pub fn target_syscall(number: u64, args: &[u64; 6]) -> Raw {
    let result;
    // SAFETY: it is the call that the target asked for, and it comes back to `r12`.
    unsafe {
        core::arch::asm!(
            "lea r12, [rip + 2f]",
            "jmp hook_target_syscall",
            "2:",
            inlateout("rax") number => result,
            in("rdi") args[0],
            in("rsi") args[1],
            in("rdx") args[2],
            in("r10") args[3],
            in("r8") args[4],
            in("r9") args[5],
            out("rcx") _,
            out("r11") _,
            out("r12") _,
            options(nostack),
        );
    }
    result
}

/// Gives the interposer's arithmetic its usual rounding, and no traps.
#[inline(always)]
pub fn use_default_mxcsr() {
    // SAFETY: compiled code expects this value, and `hook_leave` puts the target's back.
    unsafe { core::arch::asm!("ldmxcsr [{}]", in(reg) &DEFAULT_MXCSR, options(nostack, readonly)) };
}

/// All of the code above.
pub fn code() -> Range<u64> {
    &raw const hook_enter as u64..&raw const hook_end as u64
}

/// From here on the saved registers are final.
pub fn leaving() -> Range<u64> {
    &raw const hook_leave as u64..&raw const hook_left as u64
}

/// A signal in this stretch has missed the check, but the target's syscall has not finished.
pub fn before_target_syscall() -> Range<u64> {
    &raw const hook_target_syscall as u64..&raw const hook_target_instruction as u64 + 1
}

/// Whether a signal found the target's call waiting, and the kernel has set it up to start again.
/// The syscall instruction sets `rcx`, so such a call differs from one that has not begun.
pub fn was_rewound(registers: &Registers) -> bool {
    registers.rip == &raw const hook_target_instruction as u64 && registers.rcx != 0
}

/// Starts running the target with the thread's saved registers.
#[inline(always)]
pub fn resume(thread: &Thread) -> ! {
    // SAFETY: `hook_leave` needs only a stack and the saved registers.
    unsafe {
        core::arch::asm!(
            "mov rsp, {}",
            "jmp hook_leave",
            in(reg) thread.context.stack_top,
            options(noreturn),
        )
    }
}
