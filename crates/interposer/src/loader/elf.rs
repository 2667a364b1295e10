//! Reading and mapping an ELF file, as the kernel's `execve` does.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use enclavelab_session::{Failure, MAX_TEXT_BYTES};
use linux_raw_sys::elf::{
    ELFCLASS, ELFMAG, EM_CURRENT, ET_DYN, Elf_Ehdr, Elf_Phdr, PF_R, PF_W, PF_X, PT_DYNAMIC,
    PT_GNU_STACK, PT_INTERP, PT_LOAD,
};
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC,
    PROT_NONE, PROT_READ, PROT_WRITE,
};

use crate::os::{self, Raw, page_down, page_up, sys, user};

const ET_EXEC: u16 = 2;
const MOST_DYNAMIC_ENTRIES: usize = 4096;

pub struct Elf {
    fd: u64,
    header: Elf_Ehdr,
    segments: Vec<Elf_Phdr>,
}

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

fn read_at<T: user::Plain>(fd: u64, items: &mut [T], offset: usize) -> Option<()> {
    let bytes = size_of_val(items);
    (sys!(pread64, fd, items.as_mut_ptr(), bytes, offset) == bytes as Raw).then_some(())
}

impl Elf {
    /// `None` if the file is not an x86-64 program.
    pub fn read(fd: u64) -> Option<Self> {
        let mut header: Elf_Ehdr = user::zeroed();
        read_at(fd, core::slice::from_mut(&mut header), 0)?;
        let runnable = header.e_ident.starts_with(&ELFMAG)
            && header.e_ident[ELFMAG.len()] == ELFCLASS
            && header.e_machine == EM_CURRENT
            && matches!(header.e_type, ET_EXEC | ET_DYN)
            && usize::from(header.e_phentsize) == size_of::<Elf_Phdr>();
        let mut segments: Vec<_> = (0..runnable.then_some(header.e_phnum)?)
            .map(|_| user::zeroed())
            .collect();
        read_at(fd, &mut segments, header.e_phoff)?;
        let elf = Self {
            fd,
            header,
            segments,
        };
        let loadable = elf.of_type(PT_LOAD).next().is_some();
        loadable.then_some(elf)
    }

    fn of_type(&self, kind: u32) -> impl Iterator<Item = &Elf_Phdr> {
        self.segments
            .iter()
            .filter(move |segment| segment.p_type == kind)
    }

    /// Zero-terminated.
    pub fn linker_path(&self) -> Option<Vec<u8>> {
        let segment = self.of_type(PT_INTERP).next()?;
        let length = segment.p_filesz.min(MAX_TEXT_BYTES);
        let mut path = vec![0; length + 1];
        read_at(self.fd, &mut path[..length], segment.p_offset)?;
        Some(path)
    }

    /// Its entries, each a tag and a value.
    pub fn dynamic_section(&self) -> Option<Vec<[u64; 2]>> {
        let segment = self.of_type(PT_DYNAMIC).next()?;
        let mut entries = vec![[0; 2]; (segment.p_filesz / 16).min(MOST_DYNAMIC_ENTRIES)];
        read_at(self.fd, &mut entries, segment.p_offset)?;
        Some(entries)
    }

    /// The first page that is loaded. This and the addresses below are without the bias.
    pub fn start(&self) -> u64 {
        let starts = self.of_type(PT_LOAD).map(|load| load.p_vaddr);
        page_down(starts.min().unwrap_or(0) as u64)
    }

    fn load_at(&self, address: u64) -> Option<&Elf_Phdr> {
        self.of_type(PT_LOAD)
            .find(|load| (address as usize).wrapping_sub(load.p_vaddr) < load.p_filesz)
    }

    /// Reads from the file what is loaded at `address`.
    pub fn read_loaded<T: user::Plain>(&self, address: u64, items: &mut [T]) -> Option<()> {
        let load = self.load_at(address)?;
        read_at(
            self.fd,
            items,
            address as usize - load.p_vaddr + load.p_offset,
        )
    }

    pub fn protection_at(&self, address: u64) -> u32 {
        self.load_at(address).map_or(PROT_NONE, protection_of)
    }

    pub fn wants_executable_stack(&self) -> bool {
        self.of_type(PT_GNU_STACK)
            .any(|segment| segment.p_flags & PF_X != 0)
    }

    pub fn map(&self) -> Image {
        let loads = || self.of_type(PT_LOAD);
        let low = self.start();
        let high = page_up(
            loads()
                .map(|load| load.p_vaddr + load.p_memsz)
                .max()
                .unwrap_or(0) as u64,
        );
        let reserve = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        let bias = if self.header.e_type == ET_DYN {
            let alignment =
                page_up(loads().map(|load| load.p_align).max().unwrap_or(0).max(1) as u64);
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
        let offset = self.header.e_phoff;
        let holder =
            loads().find(|load| (load.p_offset..load.p_offset + load.p_filesz).contains(&offset));
        Image {
            bias,
            entry: bias.wrapping_add(self.header.e_entry as u64),
            program_headers: bias.wrapping_add(
                holder.map_or(0, |load| load.p_vaddr + offset - load.p_offset) as u64,
            ),
            header_count: self.header.e_phnum.into(),
            parts: loads().map(|load| self.map_segment(load, bias)).collect(),
        }
    }

    fn map_segment(&self, load: &Elf_Phdr, bias: u64) -> (Range<u64>, u32) {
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
                self.fd,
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
}

fn protection_of(load: &Elf_Phdr) -> u32 {
    [(PF_R, PROT_READ), (PF_W, PROT_WRITE), (PF_X, PROT_EXEC)]
        .iter()
        .filter(|(flag, _)| load.p_flags & flag != 0)
        .map(|(_, bit)| bit)
        .sum()
}

fn mapped(result: Raw) -> u64 {
    os::checked(result).unwrap_or_else(|_| os::fail(Failure::OutOfMemory))
}
