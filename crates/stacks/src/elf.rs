//! An ELF file's headers, and its sections on demand.
//!
//! Sections are read and not mapped, since a mapped file that is truncated ends the process.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use object::elf::{self, CompressionHeader64, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, pod};

/// A larger section is treated as missing.
pub const MAX_SECTION_BYTES: u64 = 512 << 20;
const MAX_HEADERS: usize = 4096;

/// Opens a regular file. It does not wait if a pipe has taken the file's place.
pub fn open_regular(path: &Path) -> Option<File> {
    path.is_file().then_some(())?;
    let mut options = File::options();
    let file = (options.read(true).custom_flags(libc::O_NONBLOCK)).open(path);
    file.ok()
        .filter(|file| file.metadata().is_ok_and(|found| found.is_file()))
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

struct Section {
    name: Vec<u8>,
    extent: Extent,
    compressed: bool,
}

#[derive(Default)]
pub struct Headers {
    code: Vec<Extent>,
    sections: Vec<Section>,
    /// Whether it names a dynamic loader.
    pub has_loader: bool,
}

impl Headers {
    pub fn read(file: &File) -> Option<Self> {
        let data = &ReadCache::new(file);
        let header = FileHeader64::<LE>::parse(data).ok()?;
        (header.e_machine(LE) == elf::EM_X86_64).then_some(())?;
        (header.phnum(LE, data).ok()? as usize <= MAX_HEADERS).then_some(())?;
        let mut headers = Self::default();
        for segment in header.program_headers(LE, data).ok()? {
            headers.has_loader |= segment.p_type(LE) == elf::PT_INTERP;
            if segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE).contains(elf::PF_X) {
                headers.code.push(Extent {
                    address: segment.p_vaddr(LE),
                    offset: segment.p_offset(LE),
                    size: segment.p_filesz(LE),
                });
            }
        }
        if (header.shnum(LE, data)).is_ok_and(|count| count as usize <= MAX_HEADERS)
            && let Ok(table) = header.sections(LE, data)
        {
            let sections = table.iter().filter_map(|section| {
                let (offset, size) = section.file_range(LE)?;
                let address = section.sh_addr(LE);
                Some(Section {
                    name: table.section_name(LE, section).ok()?.into(),
                    extent: Extent {
                        address,
                        offset,
                        size,
                    },
                    compressed: section.sh_flags(LE).contains(elf::SHF_COMPRESSED),
                })
            });
            headers.sections = sections.collect();
        }
        Some(headers)
    }

    /// The address that the linker gave to the code at an offset in the file.
    pub fn code_address(&self, offset: u64) -> Option<u64> {
        self.code.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset)?;
            (within < segment.size).then(|| segment.address.checked_add(within))?
        })
    }

    fn section(&self, name: &str) -> Option<&Section> {
        (self.sections.iter()).find(|section| section.name == name.as_bytes())
    }

    pub fn extent(&self, name: &str) -> Option<Extent> {
        Some(self.section(name)?.extent)
    }
}

#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub file: &'a File,
    pub headers: &'a Headers,
}

impl Elf<'_> {
    fn bytes(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        let fits = offset.checked_add(size)? <= self.file.metadata().ok()?.len();
        let mut bytes = (fits && size <= MAX_SECTION_BYTES).then(|| vec![0; size as usize])?;
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }

    /// What the file has at one of the linker's addresses.
    pub fn at_address(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let offset = self.headers.sections.iter().find_map(|section| {
            let extent = section.extent;
            let within = address.checked_sub(extent.address)?;
            (extent.address != 0 && within < extent.size)
                .then(|| extent.offset.checked_add(within))?
        })?;
        self.bytes(offset, size)
    }

    /// A section's contents, decompressed.
    pub fn section(&self, name: &str) -> Option<Vec<u8>> {
        let section = self.headers.section(name)?;
        let bytes = self.bytes(section.extent.offset, section.extent.size)?;
        if !section.compressed {
            return Some(bytes);
        }
        let (header, packed) = pod::from_bytes::<CompressionHeader64<LE>>(&bytes).ok()?;
        let size = header.ch_size.get(LE);
        let size = (size <= MAX_SECTION_BYTES).then_some(size as usize)?;
        match header.ch_type.get(LE) {
            elf::ELFCOMPRESS_ZLIB => {
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size).ok()
            }
            elf::ELFCOMPRESS_ZSTD => zstd::bulk::decompress(packed, size).ok(),
            _ => None,
        }
    }

    pub fn build_id(&self) -> Option<Vec<u8>> {
        // The id follows three words and the name "GNU".
        let note = self.section(".note.gnu.build-id")?;
        Some(
            note.get(16..)
                .filter(|id| (2..=64).contains(&id.len()))?
                .into(),
        )
    }
}

/// The bytes from `offset` up to a zero.
pub fn c_string(table: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = table.get(offset..)?;
    Some(std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes())
}
