//! A trace of touches as integers, one for each: its step from the page before, and three flags.

use enclavelab_events::Touch;
use enclavelab_events::varint::{unzigzag, zigzag};

const FIRST: u64 = 1;
const IN_SCAN: u64 = 2;
/// The next integer is a new level, and the step is from that level's origin.
const NEW_LEVEL: u64 = 4;
const FLAG_BITS: u32 = 3;

pub fn encode(trace: &[Touch]) -> Vec<u64> {
    let (mut values, mut page, mut level) = (Vec::with_capacity(trace.len() + 1), 0, None);
    for touch in trace {
        let is_new = level.replace(touch.level) != Some(touch.level);
        if is_new {
            page = Touch::origin(touch.level);
        }
        let flags = (u64::from(touch.first) * FIRST)
            | (u64::from(touch.in_scan) * IN_SCAN)
            | (u64::from(is_new) * NEW_LEVEL);
        values.push(zigzag(touch.page.wrapping_sub(page) as i64) << FLAG_BITS | flags);
        values.extend(is_new.then_some(u64::from(touch.level)));
        page = touch.page;
    }
    values
}

/// `None` if the integers are not a trace.
pub fn decode(values: &[u64]) -> Option<Vec<Touch>> {
    let (mut trace, mut page, mut level) = (Vec::with_capacity(values.len()), 0, None);
    let mut values = values.iter().copied();
    while let Some(value) = values.next() {
        if value & NEW_LEVEL != 0 {
            level = u8::try_from(values.next()?).ok();
            page = Touch::origin(level.filter(|&level| level <= Touch::LAST_LEVEL)?);
        }
        page = page.checked_add_signed(unzigzag(value >> FLAG_BITS))?;
        trace.push(Touch {
            page,
            level: level?,
            first: value & FIRST != 0,
            in_scan: value & IN_SCAN != 0,
        });
    }
    Some(trace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_comes_back_whole_and_a_scan_takes_a_byte_a_touch() {
        let touch = |step: u64| Touch {
            page: Touch::origin(6 + step as u8 / 50) + step - 3,
            level: 6 + step as u8 / 50,
            first: step < 20,
            in_scan: step > 2,
        };
        let trace: Vec<_> = (0..100).map(touch).collect();
        let values = encode(&trace);
        assert!(values[2..50].iter().all(|&value| value < 128));
        assert_eq!(decode(&values), Some(trace));
    }

    #[test]
    fn a_trace_needs_a_level_and_pages_that_can_be() {
        let far_back = zigzag(-(1 << 50)) << FLAG_BITS | NEW_LEVEL;
        for values in [&[8][..], &[4], &[4, 45], &[4, 300], &[far_back, 6]] {
            assert_eq!(decode(values), None, "{values:?}");
        }
    }
}
