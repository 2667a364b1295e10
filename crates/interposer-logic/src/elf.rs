//! Reading an ELF file's headers, as the kernel's `execve` does.

use alloc::vec;
use alloc::vec::Vec;

use enclavelab_events::PAGE_BYTES;
use enclavelab_session::MAX_TEXT_BYTES;
use linux_raw_sys::elf::{
    ELFCLASS, ELFMAG, EM_CURRENT, ET_DYN, Elf_Ehdr, Elf_Phdr, PF_R, PF_W, PF_X, PT_DYNAMIC,
    PT_GNU_STACK, PT_INTERP, PT_LOAD,
};
use linux_raw_sys::general::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use crate::plain::{Plain, zeroed};

const ET_EXEC: u16 = 2;
const MOST_DYNAMIC_ENTRIES: usize = 4096;

/// A file's contents.
pub trait Source {
    /// `None` unless it fills all of `bytes`.
    fn read_at(&self, bytes: &mut [u8], offset: usize) -> Option<()>;
}

pub struct ElfFile<S> {
    pub source: S,
    pub header: Elf_Ehdr,
    segments: Vec<Elf_Phdr>,
}

fn read_at<T: Plain>(source: &impl Source, items: &mut [T], offset: usize) -> Option<()> {
    // SAFETY: `Plain` allows any bytes, and ELF's structures have no padding.
    let bytes =
        unsafe { core::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), size_of_val(items)) };
    source.read_at(bytes, offset)
}

impl<S: Source> ElfFile<S> {
    /// `None` if the file is not an x86-64 program.
    pub fn read(source: S) -> Option<Self> {
        let mut header: Elf_Ehdr = zeroed();
        read_at(&source, core::slice::from_mut(&mut header), 0)?;
        let runnable = header.e_ident.starts_with(&ELFMAG)
            && header.e_ident[ELFMAG.len()] == ELFCLASS
            && header.e_machine == EM_CURRENT
            && matches!(header.e_type, ET_EXEC | ET_DYN)
            && usize::from(header.e_phentsize) == size_of::<Elf_Phdr>();
        let mut segments: Vec<_> = (0..runnable.then_some(header.e_phnum)?)
            .map(|_| zeroed())
            .collect();
        read_at(&source, &mut segments, header.e_phoff)?;
        let elf = Self {
            source,
            header,
            segments,
        };
        let loadable = elf.of_type(PT_LOAD).next().is_some();
        loadable.then_some(elf)
    }

    pub fn of_type(&self, kind: u32) -> impl Iterator<Item = &Elf_Phdr> {
        self.segments
            .iter()
            .filter(move |segment| segment.p_type == kind)
    }

    /// Zero-terminated.
    pub fn linker_path(&self) -> Option<Vec<u8>> {
        let segment = self.of_type(PT_INTERP).next()?;
        let length = segment.p_filesz.min(MAX_TEXT_BYTES);
        let mut path = vec![0; length + 1];
        read_at(&self.source, &mut path[..length], segment.p_offset)?;
        Some(path)
    }

    /// Its entries, each a tag and a value.
    pub fn dynamic_section(&self) -> Option<Vec<[u64; 2]>> {
        let segment = self.of_type(PT_DYNAMIC).next()?;
        let mut entries = vec![[0; 2]; (segment.p_filesz / 16).min(MOST_DYNAMIC_ENTRIES)];
        read_at(&self.source, &mut entries, segment.p_offset)?;
        Some(entries)
    }

    /// The first page that is loaded. This and the addresses below are without the bias.
    pub fn start(&self) -> u64 {
        let starts = self.of_type(PT_LOAD).map(|load| load.p_vaddr);
        starts.min().unwrap_or(0) as u64 & !(PAGE_BYTES - 1)
    }

    fn load_at(&self, address: u64) -> Option<&Elf_Phdr> {
        self.of_type(PT_LOAD)
            .find(|load| (address as usize).wrapping_sub(load.p_vaddr) < load.p_filesz)
    }

    /// Reads from the file what is loaded at `address`.
    pub fn read_loaded<T: Plain>(&self, address: u64, items: &mut [T]) -> Option<()> {
        let load = self.load_at(address)?;
        read_at(
            &self.source,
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
}

pub fn protection_of(load: &Elf_Phdr) -> u32 {
    [(PF_R, PROT_READ), (PF_W, PROT_WRITE), (PF_X, PROT_EXEC)]
        .iter()
        .filter(|(flag, _)| load.p_flags & flag != 0)
        .map(|(_, bit)| bit)
        .sum()
}
