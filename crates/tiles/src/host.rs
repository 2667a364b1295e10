//! The host's SSE2 instructions, which every x86-64 processor has.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{BitAnd, BitOr, Sub};

/// Sixteen bytes in one register.
#[derive(Clone, Copy)]
pub(crate) struct Bytes(__m128i);

// SAFETY, for the whole file: SSE2 is part of the target, any 128 bits are valid as either type,
// and a prefetch neither reads nor faults.
impl Bytes {
    pub const ONES: Bytes = Bytes::new([1; 16]);

    #[inline(always)]
    pub const fn new(bytes: [u8; 16]) -> Bytes {
        Bytes(unsafe { transmute::<[u8; 16], __m128i>(bytes) })
    }

    #[inline(always)]
    pub fn repeat(byte: u8) -> Bytes {
        Bytes(unsafe { _mm_set1_epi8(byte as i8) })
    }

    #[inline(always)]
    pub fn to_array(self) -> [u8; 16] {
        unsafe { transmute::<__m128i, [u8; 16]>(self.0) }
    }

    /// A bit for each byte that is not zero.
    #[inline(always)]
    pub fn nonzero(self) -> u32 {
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, _mm_setzero_si128())) as u32 ^ 0xffff }
    }

    #[inline(always)]
    pub fn without(self, other: Bytes) -> Bytes {
        Bytes(unsafe { _mm_andnot_si128(other.0, self.0) })
    }

    /// In every byte, the bits that are set in any.
    #[inline(always)]
    pub fn union(self) -> Bytes {
        unsafe {
            let x = _mm_or_si128(self.0, _mm_shuffle_epi32::<0b01_00_11_10>(self.0));
            let x = _mm_or_si128(x, _mm_shuffle_epi32::<0b10_11_00_01>(x));
            let x = _mm_or_si128(
                x,
                _mm_or_si128(_mm_slli_epi32::<16>(x), _mm_srli_epi32::<16>(x)),
            );
            Bytes(_mm_or_si128(
                x,
                _mm_or_si128(_mm_slli_epi16::<8>(x), _mm_srli_epi16::<8>(x)),
            ))
        }
    }
}

impl Sub for Bytes {
    type Output = Bytes;

    #[inline(always)]
    fn sub(self, other: Bytes) -> Bytes {
        Bytes(unsafe { _mm_sub_epi8(self.0, other.0) })
    }
}

impl BitAnd for Bytes {
    type Output = Bytes;

    #[inline(always)]
    fn bitand(self, other: Bytes) -> Bytes {
        Bytes(unsafe { _mm_and_si128(self.0, other.0) })
    }
}

impl BitOr for Bytes {
    type Output = Bytes;

    #[inline(always)]
    fn bitor(self, other: Bytes) -> Bytes {
        Bytes(unsafe { _mm_or_si128(self.0, other.0) })
    }
}

/// Starts bringing an item into the host's cache. The index may lie beyond the end.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    unsafe { _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast()) }
}
