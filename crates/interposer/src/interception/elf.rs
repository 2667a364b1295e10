//! Reading and mapping an ELF file, as the kernel's `execve` does.

use alloc::vec::Vec;
use core::ops::Range;

use enclavelab_interposer_logic::elf::protection_of;
use enclavelab_session::Failure;
use linux_raw_sys::elf::{ET_DYN, Elf_Phdr, PT_LOAD};
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE,
    PROT_WRITE,
};

pub use crate::base::elf::{Elf, read};
use crate::base::os::{self, Raw, page_down, page_up, sys};

/// An ELF file in memory.
pub struct Image {
    /// What was added to the file's addresses.
    pub bias: u64,
    pub entry: u64,
    pub program_headers: u64,
    pub header_count: u64,
    /// Each segment's addresses and protection.
    pub parts: Vec<(Range<u64>, u32)>,
}

pub fn map(elf: &Elf) -> Image {
    let loads = || elf.of_type(PT_LOAD);
    let low = elf.start();
    let high = page_up(
        loads()
            .map(|load| load.p_vaddr + load.p_memsz)
            .max()
            .unwrap_or(0) as u64,
    );
    let reserve = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    let bias = if elf.header.e_type == ET_DYN {
        let alignment = page_up(loads().map(|load| load.p_align).max().unwrap_or(0).max(1) as u64);
        let room = mapped(sys!(
            mmap,
            0,
            high - low + alignment,
            PROT_NONE,
            reserve,
            -1i64,
            0
        ));
        room.next_multiple_of(alignment).wrapping_sub(low)
    } else {
        mapped(sys!(
            mmap,
            low,
            high - low,
            PROT_NONE,
            reserve | MAP_FIXED_NOREPLACE,
            -1i64,
            0
        ));
        0
    };
    let offset = elf.header.e_phoff;
    let holder =
        loads().find(|load| (load.p_offset..load.p_offset + load.p_filesz).contains(&offset));
    Image {
        bias,
        entry: bias.wrapping_add(elf.header.e_entry as u64),
        program_headers: bias
            .wrapping_add(holder.map_or(0, |load| load.p_vaddr + offset - load.p_offset) as u64),
        header_count: elf.header.e_phnum.into(),
        parts: loads().map(|load| map_segment(elf, load, bias)).collect(),
    }
}

fn map_segment(elf: &Elf, load: &Elf_Phdr, bias: u64) -> (Range<u64>, u32) {
    let protection = protection_of(load);
    let address = bias.wrapping_add(load.p_vaddr as u64);
    let (start, file_end) = (page_down(address), address + load.p_filesz as u64);
    let end = page_up(address + load.p_memsz as u64);
    let flags = MAP_PRIVATE | MAP_FIXED;
    let mut zero_from = start;
    if load.p_filesz != 0 {
        zero_from = page_up(file_end);
        mapped(sys!(
            mmap,
            start,
            zero_from - start,
            protection,
            flags,
            elf.source.0,
            page_down(load.p_offset as u64)
        ));
        if load.p_memsz > load.p_filesz && protection & PROT_WRITE != 0 {
            // SAFETY: these bytes were just mapped writable, and are the start of the bss.
            unsafe { (file_end as *mut u8).write_bytes(0, (zero_from - file_end) as usize) };
        }
    }
    if zero_from < end {
        mapped(sys!(
            mmap,
            zero_from,
            end - zero_from,
            protection,
            flags | MAP_ANONYMOUS,
            -1i64,
            0
        ));
    }
    (start..end, protection)
}

fn mapped(result: Raw) -> u64 {
    os::checked(result).unwrap_or_else(|_| os::fail(Failure::OutOfMemory))
}
