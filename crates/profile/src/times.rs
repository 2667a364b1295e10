//! Durations as short floating-point codes.
//!
//! The low bits of a measured duration are noise, and would be most of a profile. A code keeps 5
//! significant bits, and each rounding error is carried into the next duration of about the same
//! size, so sums stay right.

const FRACTION_BITS: u32 = 4;
const FRACTION_MASK: u64 = (1 << FRACTION_BITS) - 1;
/// Durations are multiples of 16 ns, which keeps those up to 100 us within one byte of a varint.
const UNIT_BITS: u32 = 4;

#[inline(always)]
pub fn decode(code: u64) -> u64 {
    let (exponent, fraction) = (code >> FRACTION_BITS, code & FRACTION_MASK);
    let units = match exponent {
        0 => fraction,
        _ => (fraction | 1 << FRACTION_BITS).wrapping_shl(exponent as u32 - 1),
    };
    units << UNIT_BITS
}

fn round_down(ns: u64) -> u64 {
    let units = ns >> UNIT_BITS;
    match units.checked_ilog2() {
        Some(top) if top >= FRACTION_BITS => {
            let shift = top - FRACTION_BITS;
            u64::from(shift + 1) << FRACTION_BITS | (units >> shift) & FRACTION_MASK
        }
        _ => units,
    }
}

/// Encodes one series of durations.
pub struct Rounder {
    /// What earlier codes left out, by the duration's power of two.
    owed: [i64; 64],
}

impl Default for Rounder {
    fn default() -> Self {
        Self { owed: [0; 64] }
    }
}

impl Rounder {
    pub fn encode(&mut self, ns: u64) -> u64 {
        let Some(octave) = ns.checked_ilog2() else {
            return 0;
        };
        let owed = &mut self.owed[octave as usize];
        let wanted = ns.saturating_add_signed(*owed);
        let below = round_down(wanted);
        let code = below + u64::from(wanted - decode(below) > decode(below + 1).abs_diff(wanted));
        *owed += ns.wrapping_sub(decode(code)) as i64;
        code
    }
}
