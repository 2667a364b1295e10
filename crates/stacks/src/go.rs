//! Go's own table of functions, which a stripped program has too. It covers Go 1.18 and later.
//!
//! The layout is that of `pcHeader`, `moduledata`, `_func` and `inlinedCall` in Go's package
//! `runtime`.

use crate::elf::{Elf, c_string};
use crate::sample::Registers;
use crate::{Frame, Language, Sample, ownership};

const GO_1_18: u32 = 0xffff_fff0;
const GO_1_20: u32 = 0xffff_fff1;
/// Words of the header, each the offset of a table.
const NAMES: usize = 4;
const UNITS: usize = 5;
const FILES: usize = 6;
const VALUES: usize = 7;
const FUNCTIONS: usize = 8;
/// Words of a function's entry.
const NAME: usize = 1;
const FRAME_SIZES: usize = 4;
const FILE_NUMBERS: usize = 5;
const LINES: usize = 6;
const VALUE_TABLES: usize = 7;
const UNIT: usize = 8;
/// A function's flags.
const OUTERMOST: u8 = 1;
const SWITCHES_STACK: u8 = 2;
const MAX_INLINED: usize = 64;

fn word32(bytes: &[u8], index: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize)
}

fn word64(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

fn varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut value = 0;
    for shift in (0..32).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub struct GoTable {
    bytes: Vec<u8>,
    /// Go 1.20 added a word to a function's entry, and changed the records of inlined calls.
    since_1_20: bool,
    /// The address from which functions' offsets count.
    text: u64,
    /// The address from which the offsets of their records of inlined calls count.
    function_data: Option<u64>,
}

impl GoTable {
    pub fn read(elf: Elf) -> Option<Self> {
        let (name, extent) = [".gopclntab", ".data.rel.ro.gopclntab"]
            .into_iter()
            .find_map(|name| Some((name, elf.headers.extent(name)?)))?;
        let bytes = elf.section(name)?;
        let since_1_20 = match word32(&bytes, 0)? as u32 {
            GO_1_18 => false,
            GO_1_20 => true,
            _ => return None,
        };
        // The module's description starts with pointers to this table and to its names.
        let names = extent.address.checked_add(word64(&bytes, NAMES)?)?;
        let start = [extent.address.to_le_bytes(), names.to_le_bytes()];
        let data = elf
            .section(".go.module")
            .or_else(|| elf.section(".noptrdata"))?;
        let at = (data.as_chunks().0.windows(2)).position(|pair| pair == start)?;
        let field = |index| word64(&data, at + index);
        // The first function's address checks that the fields are where they are expected.
        let (first, text) = (field(20)?, field(22)?);
        let table = Self {
            function_data: field(if since_1_20 { 40 } else { 38 }),
            bytes,
            since_1_20,
            text,
        };
        let offset = word32(table.part(FUNCTIONS)?, 0)? as u64;
        (text.checked_add(offset)? == first).then_some(table)
    }

    fn part(&self, which: usize) -> Option<&[u8]> {
        self.bytes.get(word64(&self.bytes, which)? as usize..)
    }

    fn string(&self, part: usize, offset: usize) -> Option<String> {
        Some(String::from_utf8_lossy(c_string(self.part(part)?, offset)?).into())
    }

    pub fn function(&self, address: u64) -> Option<Function<'_>> {
        let offset = address.checked_sub(self.text)? as usize;
        let (functions, count) = (self.part(FUNCTIONS)?, word64(&self.bytes, 1)? as usize);
        // A last pair holds the end of the code.
        let pairs = functions.as_chunks::<8>().0.get(..=count)?;
        let next = pairs.partition_point(|pair| word32(pair, 0) <= Some(offset));
        let pair = pairs[..count].get(next.checked_sub(1)?)?;
        let function = Function {
            table: self,
            start: self.text.checked_add(word32(pair, 0)? as u64)?,
            entry: functions.get(word32(pair, 1)?..)?,
        };
        // C code that lies among Go's has no frame sizes.
        function.value(FRAME_SIZES, address).map(|_| function)
    }
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    table: &'a GoTable,
    start: u64,
    entry: &'a [u8],
}

impl Function<'_> {
    /// The word of flags and counts, which the offsets of further tables follow.
    fn last_word(&self) -> usize {
        9 + usize::from(self.table.since_1_20)
    }

    /// What the table that a word of the entry points to says of an address.
    fn value(&self, word: usize, address: u64) -> Option<usize> {
        let offset = word32(self.entry, word).filter(|&offset| offset != 0)?;
        let mut bytes = self.table.part(VALUES)?.get(offset..)?;
        let (mut value, mut end) = (-1_i32, self.start);
        loop {
            let step = varint(&mut bytes).filter(|&step| step != 0 || end == self.start)?;
            value = value.wrapping_add((step >> 1) as i32 ^ -((step & 1) as i32));
            end = end.checked_add(varint(&mut bytes)?.into())?;
            if address < end {
                return value.try_into().ok();
            }
        }
    }

    pub fn caller(&self, address: u64, frame: Registers, sample: &Sample) -> Option<Registers> {
        let flags = *self.entry.get(4 * self.last_word() + 1)?;
        if flags & OUTERMOST != 0 {
            return None;
        }
        if flags & SWITCHES_STACK != 0 {
            return frame.by_frame_pointer(sample);
        }
        let size = self.value(FRAME_SIZES, address)? as u64;
        let sp = frame.sp.checked_add(size + 8)?;
        Some(Registers {
            ip: sample.word(sp - 8)?.checked_sub(1)?,
            sp,
            // A function that has a frame saves the frame pointer at its top.
            bp: if size >= 8 {
                sample.word(sp - 16)?
            } else {
                frame.bp
            },
        })
    }

    /// The index of the inlined call that an address is in.
    fn inlined_index(&self, address: u64) -> Option<usize> {
        (word32(self.entry, VALUE_TABLES)? > 2)
            .then(|| self.value(self.last_word() + 3, address))?
    }

    /// An inlined function's name, and an address that stands for the call of it.
    fn inlined_call(&self, index: usize, elf: Elf) -> Option<(usize, u64)> {
        let data_tables = *self.entry.get(4 * self.last_word() + 3)?;
        let word = self.last_word() + 1 + word32(self.entry, VALUE_TABLES)? + 3;
        let offset = word32(self.entry, word).filter(|_| data_tables > 3)?;
        let (size, name) = if self.table.since_1_20 {
            (16, 1)
        } else {
            (20, 3)
        };
        let address = (self.table.function_data?).checked_add((offset + index * size) as u64)?;
        let call = elf.at_address(address, size as u64)?;
        let site = self.start.checked_add(word32(&call, name + 1)? as u64)?;
        Some((word32(&call, name)?, site))
    }

    fn frame(&self, name: usize, address: Option<u64>) -> Option<Frame> {
        let name = self.table.string(NAMES, name)?;
        let file = address.and_then(|address| {
            let index = word32(self.entry, UNIT)? + self.value(FILE_NUMBERS, address)?;
            (self.table).string(FILES, word32(self.table.part(UNITS)?, index)?)
        });
        let file = file.unwrap_or_default();
        Some(Frame {
            own: ownership::go_function(&name, &file),
            line: address
                .and_then(|address| self.value(LINES, address))
                .unwrap_or(0) as u32,
            language: Language::Go,
            name,
            file,
            ..Frame::default()
        })
    }

    /// The functions at an address, innermost first.
    pub fn frames(&self, mut address: u64, elf: Option<Elf>) -> Option<Vec<Frame>> {
        let (name, mut frames) = (word32(self.entry, NAME)?, Vec::new());
        while let Some(index) = self.inlined_index(address) {
            let call = elf.and_then(|elf| self.inlined_call(index, elf));
            let Some((inlined, site)) = call.filter(|_| frames.len() < MAX_INLINED) else {
                // The line would be the inlined function's, and not this one's.
                return Some(vec![self.frame(name, None)?]);
            };
            frames.push(self.frame(inlined, Some(address))?);
            address = site;
        }
        frames.push(self.frame(name, Some(address))?);
        Some(frames)
    }
}
