//! AES-128 in counter mode, on AES-NI.
//!
//! The usual crates choose their code with CPUID, which faults in an enclave. Every processor
//! with SGX has AES-NI, so there is nothing to choose.

#![allow(unsafe_code)]

use core::arch::x86_64::{
    __m128i, _mm_aesenc_si128, _mm_aesenclast_si128, _mm_aeskeygenassist_si128, _mm_loadu_si128,
    _mm_set_epi64x, _mm_shuffle_epi32, _mm_slli_si128, _mm_storeu_si128, _mm_xor_si128,
};

const BLOCK: usize = 16;
/// Blocks in flight, which hide the latency of a round.
const LANES: usize = 8;

/// A key stream. As in OpenSSL, the counter is the whole block, big-endian.
pub struct Ctr {
    keys: [__m128i; 11],
    counter: u128,
}

impl Ctr {
    /// On a processor without AES-NI, this ends the process with an illegal instruction.
    pub fn new(key: &[u8; 16], counter: u128) -> Self {
        // SAFETY: every processor with SGX has AES-NI, and elsewhere the driver checks for it.
        let keys = unsafe { expand(load(key)) };
        Self { keys, counter }
    }

    /// Encrypts or decrypts. Only a stream's last piece may end within a block.
    pub fn apply(&mut self, data: &mut [u8]) {
        let skipped = self.counter as usize % LANES;
        let head_bytes = (LANES - skipped) % LANES * BLOCK;
        let (head, body) = data.split_at_mut(head_bytes.min(data.len()));
        let (groups, tail) = body.as_chunks_mut();
        self.apply_within_group(head);
        self.crypt(groups);
        self.advance(groups.len() * LANES);
        self.apply_within_group(tail);
    }

    fn apply_within_group(&mut self, piece: &mut [u8]) {
        let mut group = [[0; BLOCK * LANES]];
        let start = self.counter as usize % LANES * BLOCK;
        group[0][start..][..piece.len()].copy_from_slice(piece);
        self.crypt(&mut group);
        piece.copy_from_slice(&group[0][start..][..piece.len()]);
        self.advance(piece.len().div_ceil(BLOCK));
    }

    /// From the start of the group that the counter is in.
    fn crypt(&self, groups: &mut [[u8; BLOCK * LANES]]) {
        let start = self.counter - self.counter % LANES as u128;
        // SAFETY: `new` has already used AES-NI.
        unsafe { crypt(&self.keys, start, groups) }
    }

    fn advance(&mut self, blocks: usize) {
        self.counter = self.counter.wrapping_add(blocks as u128);
    }
}

fn load(bytes: &[u8; BLOCK]) -> __m128i {
    // SAFETY: the reference covers the 16 bytes, which need no alignment.
    unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
}

fn store(bytes: &mut [u8; BLOCK], value: __m128i) {
    // SAFETY: as in `load`.
    unsafe { _mm_storeu_si128(bytes.as_mut_ptr().cast(), value) }
}

#[target_feature(enable = "aes")]
fn next_key<const ROUND_CONSTANT: i32>(key: __m128i) -> __m128i {
    let word = _mm_shuffle_epi32::<0xff>(_mm_aeskeygenassist_si128::<ROUND_CONSTANT>(key));
    let key = _mm_xor_si128(key, _mm_slli_si128::<4>(key));
    _mm_xor_si128(_mm_xor_si128(key, _mm_slli_si128::<8>(key)), word)
}

#[target_feature(enable = "aes")]
fn expand(key: __m128i) -> [__m128i; 11] {
    let mut keys = [key; 11];
    keys[1] = next_key::<0x01>(keys[0]);
    keys[2] = next_key::<0x02>(keys[1]);
    keys[3] = next_key::<0x04>(keys[2]);
    keys[4] = next_key::<0x08>(keys[3]);
    keys[5] = next_key::<0x10>(keys[4]);
    keys[6] = next_key::<0x20>(keys[5]);
    keys[7] = next_key::<0x40>(keys[6]);
    keys[8] = next_key::<0x80>(keys[7]);
    keys[9] = next_key::<0x1b>(keys[8]);
    keys[10] = next_key::<0x36>(keys[9]);
    keys
}

#[target_feature(enable = "aes")]
fn crypt(keys: &[__m128i; 11], mut counter: u128, groups: &mut [[u8; BLOCK * LANES]]) {
    for group in groups {
        // A group's counters differ only in their last three bits, so one byte swap serves all.
        let first = counter.swap_bytes();
        let first = _mm_xor_si128(keys[0], _mm_set_epi64x((first >> 64) as i64, first as i64));
        counter = counter.wrapping_add(LANES as u128);
        let mut lanes = [first; LANES];
        for (number, lane) in lanes.iter_mut().enumerate() {
            *lane = _mm_xor_si128(*lane, _mm_set_epi64x((number as i64) << 56, 0));
        }
        for key in &keys[1..10] {
            for lane in &mut lanes {
                *lane = _mm_aesenc_si128(*lane, *key);
            }
        }
        for (lane, block) in lanes.into_iter().zip(group.as_chunks_mut().0) {
            let stream = _mm_aesenclast_si128(lane, keys[10]);
            store(block, _mm_xor_si128(stream, load(block)));
        }
    }
}

/// Whether the cipher gives the answer of NIST SP 800-38A, F.5.1.
pub fn passes_known_answer() -> bool {
    let key = 0x2b7e1516_28aed2a6_abf71588_09cf4f3c_u128.to_be_bytes();
    let plain: [u128; 2] = [
        0x6bc1bee2_2e409f96_e93d7e11_7393172a,
        0xae2d8a57_1e03ac9c_9eb76fac_45af8e51,
    ];
    let mut text = plain.map(u128::to_be_bytes);
    Ctr::new(&key, 0xf0f1f2f3_f4f5f6f7_f8f9fafb_fcfdfeff).apply(text.as_flattened_mut());
    text.map(u128::from_be_bytes)
        == [
            0x874d6191_b620e326_1bef6864_990db6ce,
            0x9806f66b_7970fdff_8617187b_b9fffdff,
        ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec;

    #[test]
    fn the_published_answer_comes_out() {
        assert!(passes_known_answer());
    }

    #[test]
    fn a_stream_is_the_same_block_by_block_and_across_a_carry() {
        for start in [0, u128::from(u64::MAX) - 5, u128::MAX - 11] {
            for length in 0..400 {
                let (mut whole, mut pieces) = (vec![7; length], vec![7; length]);
                Ctr::new(&[1; 16], start).apply(&mut whole);
                let mut stream = Ctr::new(&[1; 16], start);
                pieces
                    .chunks_mut(BLOCK)
                    .for_each(|piece| stream.apply(piece));
                assert_eq!(whole, pieces);
            }
        }
    }
}
