//! CPython's table of source locations, which has had one format since 3.11.
//!
//! The format is described in CPython's `InternalDocs/code_objects.md`.

/// Kinds of entry. Those below the first stay on the same line.
const ONE_LINE: u8 = 10;
const NO_COLUMNS: u8 = 13;
const NO_LOCATION: u8 = 15;

/// The line of an instruction, or `None` if it has none or the table ends before it.
pub fn line(table: &[u8], first_line: u32, instruction: u32) -> Option<u32> {
    let (mut line, mut covered) = (first_line, 0);
    for entry in table.chunk_by(|_, &next| next < 0x80) {
        let kind = entry[0] >> 3 & 15;
        let step = match kind {
            ..ONE_LINE | NO_LOCATION.. => 0,
            ONE_LINE..NO_COLUMNS => (kind - ONE_LINE).into(),
            _ => signed(&entry[1..])?,
        };
        line = line.checked_add_signed(step)?;
        covered += u32::from(entry[0] & 7) + 1;
        if covered > instruction {
            return (kind != NO_LOCATION).then_some(line);
        }
    }
    None
}

/// Six bits a byte, lowest first, with the sign in the lowest bit.
fn signed(bytes: &[u8]) -> Option<i32> {
    let last = bytes.iter().position(|byte| byte & 64 == 0)?;
    let value =
        (bytes[..=last].iter()).rfold(0u32, |value, byte| value << 6 | u32::from(byte & 63));
    let size = (value >> 1) as i32;
    Some(if value & 1 == 0 { size } else { -size })
}
