//! The bytes that carry a sample's Python frames: a [`Header`], then [`Item`]s, innermost first.

use enclavelab_events::varint;

/// Whether the interpreter's frames can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Known,
    UnknownVersion,
    UnknownBuild,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub reading: Reading,
    /// As `sys.hexversion`, or 0 before 3.11.
    pub version: u32,
    /// An address in the interpreter's own code.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    Frame(Code<'a>),
    /// The frames since the last of these are run by the native frame that holds this stack address.
    Entry(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code<'a> {
    pub first_line: u32,
    /// In units of two bytes.
    pub instruction: u32,
    pub name: Text<'a>,
    pub file: Text<'a>,
    /// As far as the instruction, or less if there was no room.
    pub line_table: &'a [u8],
}

/// Code points of 1, 2 or 4 bytes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    pub width: usize,
    pub bytes: &'a [u8],
}

pub(super) const FRAME: u64 = 0;
pub(super) const ENTRY: u64 = 1;

/// Takes the header off the front of `bytes`.
pub fn header(bytes: &mut &[u8]) -> Option<Header> {
    use Reading::*;
    Some(Header {
        reading: *[Known, UnknownVersion, UnknownBuild].get(varint::read(bytes)? as usize)?,
        version: varint::read(bytes)? as u32,
        address: varint::read(bytes)?,
    })
}

/// Takes one item off the front of `bytes`.
pub fn item<'a>(bytes: &mut &'a [u8]) -> Option<Item<'a>> {
    Some(match varint::read(bytes)? {
        FRAME => Item::Frame(Code {
            first_line: varint::read(bytes)? as u32,
            instruction: varint::read(bytes)? as u32,
            name: text(bytes)?,
            file: text(bytes)?,
            line_table: counted(bytes)?,
        }),
        ENTRY => Item::Entry(varint::read(bytes)?),
        _ => return None,
    })
}

fn text<'a>(bytes: &mut &'a [u8]) -> Option<Text<'a>> {
    Some(Text {
        width: varint::read(bytes).filter(|width| matches!(width, 1 | 2 | 4))? as usize,
        bytes: counted(bytes)?,
    })
}

fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::from_le_bytes(bytes.split_off(..2)?.try_into().ok()?);
    bytes.split_off(..length.into())
}

/// Each method gives `None` if there is no room.
pub(super) struct Writer<'a> {
    pub buffer: &'a mut [u8],
    pub used: usize,
}

impl Writer<'_> {
    pub fn numbers(&mut self, numbers: &[u64]) -> Option<()> {
        (self.buffer.len() - self.used >= numbers.len() * varint::MAX_BYTES).then(|| {
            for &number in numbers {
                varint::write(number, |byte| {
                    self.buffer[self.used] = byte;
                    self.used += 1;
                });
            }
        })
    }

    /// `fill` is given the room that is left, and says how much it used.
    pub fn counted(&mut self, fill: impl FnOnce(&mut [u8]) -> Option<usize>) -> Option<()> {
        let (count, room) = self.buffer[self.used..].split_first_chunk_mut()?;
        let length = u16::try_from(fill(room)?).ok()?;
        *count = length.to_le_bytes();
        self.used += count.len() + usize::from(length);
        Some(())
    }
}
