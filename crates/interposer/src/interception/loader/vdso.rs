//! Counting clock reads, which never enter the kernel.
//!
//! The target is given a copy of the vDSO whose symbols lead back to the real one, those of the
//! clock functions by way of a counter. glibc, musl and Go all look the symbols up in it.

use core::arch::global_asm;
use core::ffi::CStr;
use core::mem::offset_of;
use core::slice;
use core::sync::atomic::{AtomicU64, Ordering};

use linux_raw_sys::elf::{Elf_Ehdr, Elf_Sym, STT_FUNC};
use linux_raw_sys::general::__NR_clock_gettime;

use crate::base::context::Context;
use crate::base::os;
use crate::interception::ecalls::gates;
use crate::observer::CLOCK_ENTERS_HOOK;

const SHT_DYNSYM: u32 = 11;
/// The clocks that the vDSO serves: all but the CPU-time and alarm ones.
const SERVED_CLOCKS: u32 = 0b1000_1111_0011;

/// The real `clock_gettime`, `gettimeofday` and `time`.
static REAL: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

// For other clocks the real function would make a syscall, from code that cannot be rewritten.
global_asm!(
    r"
    .macro enter_hook number
    mov eax, \number
    lea rcx, [rip + 8f]
    xor r11d, r11d
    jmp hook_enter
    syscall
8:
    .endm
    .macro count_and_call index
    inc qword ptr gs:[{clock_reads}]
    sub qword ptr gs:[{clock_skip}], 1
    jc 7f
    cmp byte ptr [rip + {charged}], 0
    je 9f
7:  enter_hook {clock}
9:  jmp qword ptr [rip + {real} + 8 * \index]
    .endm

    .globl counted_clock_gettime, counted_gettimeofday, counted_time
counted_clock_gettime:
    mov eax, {served}
    cmp edi, 32
    jae 2f
    bt eax, edi
    jnc 2f
    count_and_call 0
2:  enter_hook {number}
    ret
counted_gettimeofday:
    count_and_call 1
counted_time:
    count_and_call 2
    ",
    served = const SERVED_CLOCKS,
    number = const __NR_clock_gettime,
    clock_reads = const offset_of!(Context, clock_reads),
    clock_skip = const offset_of!(Context, clock_skip),
    clock = const enclavelab_session::note::CLOCK,
    charged = sym CLOCK_ENTERS_HOOK,
    real = sym REAL,
);

unsafe extern "C" {
    safe static counted_clock_gettime: u8;
    safe static counted_gettimeofday: u8;
    safe static counted_time: u8;
}

/// An `Elf64_Shdr`.
#[repr(C)]
struct Section {
    name: u32,
    kind: u32,
    flags_and_address: [u64; 2],
    offset: u64,
    bytes: u64,
    link: u32,
    rest: [u32; 5],
}

/// Makes the copy, and gives its address.
///
/// # Safety
/// `real` must be the kernel's vDSO, which is a whole ELF file linked at address 0.
pub unsafe fn counting_copy(real: u64) -> u64 {
    let counted = [
        (&b"clock_gettime"[..], &raw const counted_clock_gettime),
        (b"gettimeofday", &raw const counted_gettimeofday),
        (b"time", &raw const counted_time),
    ];
    // SAFETY: the caller's promise covers the reads, and only the copy, which is new, is written.
    unsafe {
        let header = &*(real as *const Elf_Ehdr);
        let sections = slice::from_raw_parts(
            (real + header.e_shoff as u64) as *const Section,
            header.e_shnum.into(),
        );
        let bytes = header.e_shoff + size_of_val(sections);
        let room = gates::room_for_vdso(bytes);
        let copy = room.unwrap_or_else(|| os::map(bytes));
        copy.copy_from_nonoverlapping(real as *const u8, bytes);
        if room.is_some() {
            gates::extend_vdso();
        }
        for table in sections.iter().filter(|section| section.kind == SHT_DYNSYM) {
            let names = real + sections[table.link as usize].offset;
            let first = copy.add(table.offset as usize).cast::<Elf_Sym>();
            let symbols =
                slice::from_raw_parts_mut(first, table.bytes as usize / size_of::<Elf_Sym>());
            for symbol in symbols
                .iter_mut()
                .filter(|symbol| symbol.st_info & 0xf == STT_FUNC)
            {
                let name =
                    CStr::from_ptr((names + u64::from(symbol.st_name)) as *const _).to_bytes();
                let name = name.strip_prefix(b"__vdso_").unwrap_or(name);
                let mut address = real + symbol.st_value as u64;
                if let Some(index) = counted.iter().position(|(counted, _)| *counted == name) {
                    REAL[index].store(address, Ordering::Relaxed);
                    address = counted[index].1 as u64;
                }
                symbol.st_value = address.wrapping_sub(copy as u64) as usize;
            }
        }
        copy as u64
    }
}
