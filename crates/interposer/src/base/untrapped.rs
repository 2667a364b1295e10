//! The only syscall instructions that Syscall User Dispatch lets through.

use core::arch::global_asm;
use core::mem::offset_of;
use core::ops::Range;

use linux_raw_sys::general::{__NR_exit, __NR_rt_sigreturn};

use crate::base::context::{Context, Registers};

/// A syscall's result: a value, or an error number negated.
pub type Raw = i64;

/// The result of a call that was not made, because a signal must be delivered first. It is the
/// kernel's `ERESTARTSYS`, which user mode never sees.
pub const RESTART: Raw = -512;
/// The length of the syscall instruction.
pub const SYSCALL_BYTES: u64 = 2;

global_asm!(
    r"
    .macro load_arguments
    mov rax, rdi
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov r9, [rsi + 40]
    mov rsi, [rsi + 8]
    .endm

    .globl untrapped_own_syscall, untrapped_target_syscall, untrapped_target_instruction
    .globl untrapped_target_restart, untrapped_clone, untrapped_exit, untrapped_sigreturn
    .globl untrapped_restorer, untrapped_start, untrapped_end
    .p2align 6
untrapped_start:
untrapped_own_syscall:
    load_arguments
    syscall
    ret

untrapped_target_syscall:
    xor ecx, ecx
    cmp byte ptr gs:[{deferred}], 0
    jne untrapped_target_restart
untrapped_target_instruction:
    syscall
    jmp r12
untrapped_target_restart:
    mov rax, {restart}
    jmp r12

untrapped_clone:
    load_arguments
    syscall
    test rax, rax
    jz 2f
    ret
2:  mov rdi, r9
    call [r9 + {start}]

untrapped_exit:
    mov byte ptr [rsi], 0
    mov eax, {exit}
    syscall

untrapped_sigreturn:
    mov rsp, rdi
untrapped_restorer:
    mov eax, {sigreturn}
    syscall
    ud2
untrapped_end:
    ",
    deferred = const offset_of!(Context, deferred),
    start = const offset_of!(Context, start),
    restart = const RESTART,
    exit = const __NR_exit,
    sigreturn = const __NR_rt_sigreturn,
);

unsafe extern "C" {
    safe static untrapped_start: u8;
    safe static untrapped_end: u8;
    safe static untrapped_target_syscall: u8;
    #[link_name = "untrapped_target_instruction"]
    pub safe static target_instruction: u8;
    #[link_name = "untrapped_target_restart"]
    pub safe static target_restart: u8;
    #[link_name = "untrapped_restorer"]
    pub safe static restorer: u8;

    #[link_name = "untrapped_own_syscall"]
    pub safe fn own_syscall(number: u64, args: &[u64; 6]) -> Raw;

    /// A `clone` whose child, on the stack given, starts as the thread in `args[5]`.
    #[link_name = "untrapped_clone"]
    pub fn clone_thread(number: u64, args: &[u64; 6]) -> Raw;

    /// Clears `in_use` and exits the thread, without touching its stack in between.
    #[link_name = "untrapped_exit"]
    pub fn exit_thread(status: u64, in_use: *mut bool) -> !;

    /// Resumes from the `ucontext` at `context`.
    #[link_name = "untrapped_sigreturn"]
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
            "jmp untrapped_target_syscall",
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

/// All of the code above.
pub fn code() -> Range<u64> {
    &raw const untrapped_start as u64..&raw const untrapped_end as u64
}

/// A signal in this stretch has missed the check, but the target's syscall has not finished.
pub fn before_target_syscall() -> Range<u64> {
    &raw const untrapped_target_syscall as u64..&raw const target_instruction as u64 + 1
}

/// Whether a signal found the target's call waiting, and the kernel has set it up to start again.
/// The syscall instruction sets `rcx`, so such a call differs from one that has not begun.
pub fn was_rewound(registers: &Registers) -> bool {
    registers.rip == &raw const target_instruction as u64 && registers.rcx != 0
}
