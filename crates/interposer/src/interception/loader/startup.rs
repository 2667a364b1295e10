//! The process's first instructions, and the stack that the kernel hands it.

use core::arch::global_asm;
use core::ffi::CStr;
use core::slice;

use linux_raw_sys::auxvec::AT_NULL;
use linux_raw_sys::elf::{DT_RELA, DT_RELASZ};

// With no dynamic linker, the interposer applies its own relocations, which are all relative.
global_asm!(
    r"
    .globl _start
_start:
    lea rbx, [rip + __ehdr_start]
    lea rsi, [rip + _DYNAMIC]
    xor edx, edx
    xor ecx, ecx
2:  mov rax, [rsi]
    cmp rax, {table}
    cmove rdx, [rsi + 8]
    cmp rax, {table_bytes}
    cmove rcx, [rsi + 8]
    add rsi, 16
    test rax, rax
    jnz 2b
    add rdx, rbx
    add rcx, rdx
3:  cmp rdx, rcx
    jae 4f
    mov rax, [rdx]
    mov rsi, [rdx + 16]
    add rsi, rbx
    mov [rbx + rax], rsi
    add rdx, 24
    jmp 3b
4:  mov rdi, rsp
    call {main}
    ",
    table = const DT_RELA,
    table_bytes = const DT_RELASZ,
    main = sym entered,
);

/// The target starts on this same stack, with a few of the auxiliary values changed.
pub struct Startup {
    pub stack_pointer: u64,
    /// A null pointer follows these.
    pub arguments: &'static [u64],
    pub environment: u64,
    auxiliary: &'static mut [[u64; 2]],
}

unsafe extern "C" fn entered(stack: *mut u64) -> ! {
    // SAFETY: the ABI puts the count, two null-terminated lists and the auxiliary vector here.
    let startup = unsafe {
        let arguments = slice::from_raw_parts(stack.add(1), *stack as usize);
        let environment = stack.add(arguments.len() + 2);
        let variables = (0..)
            .take_while(|&index| *environment.add(index) != 0)
            .count();
        let auxiliary = environment.add(variables + 1).cast::<[u64; 2]>();
        let entries = (0..)
            .take_while(|&index| (*auxiliary.add(index))[0] != AT_NULL.into())
            .count();
        Startup {
            stack_pointer: stack as u64,
            arguments,
            environment: environment as u64,
            auxiliary: slice::from_raw_parts_mut(auxiliary, entries),
        }
    };
    super::main(startup)
}

impl Startup {
    pub fn get(&self, key: u32) -> Option<u64> {
        self.auxiliary
            .iter()
            .find(|entry| entry[0] == key.into())
            .map(|entry| entry[1])
    }

    pub fn set(&mut self, key: u32, value: u64) {
        self.auxiliary
            .iter_mut()
            .filter(|entry| entry[0] == key.into())
            .for_each(|entry| entry[1] = value);
    }

    /// The string that an argument or an auxiliary value points to.
    pub fn string(&self, address: u64) -> &'static CStr {
        // SAFETY: the kernel put it on this stack.
        unsafe { CStr::from_ptr(address as *const _) }
    }
}
