//! The way in and out of the interposer.
//!
//! Entry takes the syscall's registers, with `rcx` holding the address after the instruction and
//! `r11` a [`Tail`]; a real syscall overwrites both. It touches nothing of the
//! target's, not even the red zone. Compiled code uses only SSE2, so saving `xmm0` to `xmm15`
//! and `mxcsr` preserves the whole vector state.
//!
//! It goes on to `hook_dispatch` for a call, and to `hook_deliver` for a signal that has waited.
//! The modules that serve those define them.

use core::arch::global_asm;
use core::mem::offset_of;
use core::ops::Range;

use enclavelab_interposer_logic::instructions::Tail;

use crate::base::context::{Context, Registers};
use crate::base::os::Raw;
use crate::base::thread::Thread;
use crate::base::untrapped::{RESTART, SYSCALL_BYTES};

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

    .globl hook_enter, hook_leave, hook_left, hook_end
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
    jmp hook_dispatch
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
    call hook_deliver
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
);

unsafe extern "C" {
    pub safe static hook_enter: u8;
    pub safe static hook_leave: u8;
    safe static hook_left: u8;

    safe static hook_end: u8;
}

/// All of the code above.
pub fn code() -> Range<u64> {
    &raw const hook_enter as u64..&raw const hook_end as u64
}

/// From here on the saved registers are final.
pub fn leaving() -> Range<u64> {
    &raw const hook_leave as u64..&raw const hook_left as u64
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

/// Sets the saved registers to what they are once the syscall has given `result`.
#[inline(always)]
pub fn complete(thread: &Thread, result: Raw) {
    thread.change_registers(
        #[inline(always)]
        |registers| {
            if result == RESTART {
                registers.rip = registers.rcx - SYSCALL_BYTES;
            } else {
                let tail = Tail(registers.r11);
                (registers.rax, registers.rip) = (result as u64, registers.rcx);
                registers.r11 = registers.flags;
                tail.run(registers.rax, &mut registers.flags, &mut registers.rip);
            }
        },
    );
}
