//! The symbols that compiled Rust expects from a C library.

use core::arch::global_asm;

use enclavelab_session::Failure;

use super::{fail, sys};

global_asm!(
    r"
    .globl memcpy, memmove, memset, memcmp, bcmp, strlen, rust_eh_personality, _Unwind_Resume
memmove:
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jae memcpy
    mov rax, rdi
2:  cmp rdx, 8
    jb 3f
    sub rdx, 8
    mov rcx, [rsi + rdx]
    mov [rdi + rdx], rcx
    jmp 2b
3:  sub rdx, 1
    jb 4f
    mov cl, [rsi + rdx]
    mov [rdi + rdx], cl
    jmp 3b
4:  ret
memcpy:
    mov rax, rdi
    mov rcx, rdx
    rep movsb
    ret
memset:
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret
memcmp:
bcmp:
    xor eax, eax
    xor r8d, r8d
2:  cmp r8, rdx
    je 3f
    movzx eax, byte ptr [rdi + r8]
    movzx ecx, byte ptr [rsi + r8]
    inc r8
    sub eax, ecx
    jz 2b
3:  ret
strlen:
    mov rax, -1
2:  inc rax
    cmp byte ptr [rdi + rax], 0
    jne 2b
    ret
rust_eh_personality:
_Unwind_Resume:
    ud2
    "
);

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    struct StandardError;
    impl core::fmt::Write for StandardError {
        fn write_str(&mut self, text: &str) -> core::fmt::Result {
            sys!(write, 2, text.as_ptr(), text.len());
            Ok(())
        }
    }
    let _ = core::fmt::write(
        &mut StandardError,
        format_args!("enclavelab interposer: {info}\n"),
    );
    fail(Failure::Panic)
}
