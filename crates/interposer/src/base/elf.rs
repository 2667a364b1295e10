//! Reading an ELF file through a descriptor.

use enclavelab_interposer_logic::elf::{ElfFile, Source};

use crate::base::os::{Raw, sys};

pub type Elf = ElfFile<OpenFile>;

/// A descriptor that someone else closes.
pub struct OpenFile(pub u64);

impl Source for OpenFile {
    fn read_at(&self, bytes: &mut [u8], offset: usize) -> Option<()> {
        let read = sys!(pread64, self.0, bytes.as_mut_ptr(), bytes.len(), offset);
        (read == bytes.len() as Raw).then_some(())
    }
}

/// `None` if the file is not an x86-64 program.
pub fn read(fd: u64) -> Option<Elf> {
    Elf::read(OpenFile(fd))
}
