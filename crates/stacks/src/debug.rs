//! Debug information: where a separate file of it is, and what it says of an address.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};

use crate::elf::{Elf, Headers, MAX_SECTION_BYTES, c_string, open_regular};
use crate::symbols::readable;
use crate::{Frame, Locate};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// Looks where GDB does, and takes only a file that was split from this very build.
pub fn separate_file(elf: Elf, path: &Path, locate: Locate) -> Option<(File, Headers)> {
    let (id, link) = (elf.build_id(), elf.section(".gnu_debuglink"));
    let mut candidates = Vec::<PathBuf>::new();
    if let Some(id) = &id {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let (folder, name) = hex.split_at(2);
        candidates.push(format!("{DEBUG_FOLDER}/.build-id/{folder}/{name}.debug").into());
    }
    if let Some(name) = link.as_ref().and_then(|link| c_string(link, 0))
        && let Some(folder) = path.parent()
    {
        let global = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        let folders = [folder.into(), folder.join(".debug"), global];
        candidates.extend(folders.map(|folder| folder.join(OsStr::from_bytes(name))));
    }
    candidates
        .iter()
        .filter(|&candidate| candidate != path)
        .find_map(|candidate| {
            let file = open_regular(&locate(candidate)?)?;
            let matches =
                id.is_some() || checksum(&file)?.to_le_bytes() == *link.as_ref()?.last_chunk()?;
            let headers = Headers::read(&file)?;
            let found = Elf {
                file: &file,
                headers: &headers,
            }
            .build_id();
            (matches && found == id).then_some((file, headers))
        })
}

fn checksum(file: &File) -> Option<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    let mut rest = file.take(MAX_SECTION_BYTES);
    loop {
        match rest.read(&mut buffer).ok()? {
            0 => return Some(hasher.finalize()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// For each address, its functions with their lines, innermost first. A name may be empty.
pub fn frames(elf: Elf, addresses: &[u64]) -> Option<Vec<Vec<Frame>>> {
    use SectionId::*;
    elf.headers.extent(".debug_info")?;
    let Ok(sections) = DwarfSections::load(|id| {
        let needed = matches!(
            id,
            DebugAbbrev
                | DebugAddr
                | DebugAranges
                | DebugInfo
                | DebugLine
                | DebugLineStr
                | DebugRanges
                | DebugRngLists
                | DebugStr
                | DebugStrOffsets
        );
        let bytes = needed.then(|| elf.section(id.name())).flatten();
        Ok::<_, Infallible>(bytes.unwrap_or_default())
    });
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let context = Context::from_dwarf(dwarf).ok()?;
    let at = |address| {
        let mut found = context.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let name = (frame.function.as_ref()).and_then(|function| function.raw_name().ok());
            let place = frame.location.as_ref();
            frames.push(Frame {
                name: name.map(|name| readable(&name)).unwrap_or_default(),
                file: place.and_then(|place| place.file).unwrap_or("").into(),
                line: place.and_then(|place| place.line).unwrap_or(0),
                ..Frame::default()
            });
        }
        Some(frames)
    };
    Some(
        addresses
            .iter()
            .map(|&address| at(address).unwrap_or_default())
            .collect(),
    )
}
