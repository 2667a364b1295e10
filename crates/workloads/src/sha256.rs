//! SHA-256 (FIPS 180-4) in plain integer code.
//!
//! The usual crates choose their code with CPUID, which faults in an enclave, and Skylake and
//! Coffee Lake have no SHA instructions.

pub type Digest = [u8; 32];

const START: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];
const ROUNDS: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

fn compress(state: &mut [u32; 8], block: &[u8; 64]) {
    let mut words = [0; 64];
    for (word, bytes) in words.iter_mut().zip(block.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    for at in 16..64 {
        let (far, near) = (words[at - 15], words[at - 2]);
        words[at] = words[at - 16]
            .wrapping_add(far.rotate_right(7) ^ far.rotate_right(18) ^ (far >> 3))
            .wrapping_add(words[at - 7])
            .wrapping_add(near.rotate_right(17) ^ near.rotate_right(19) ^ (near >> 10));
    }
    let mut working = *state;
    for (word, constant) in words.into_iter().zip(ROUNDS) {
        let [a, b, c, d, e, f, g, h] = working;
        let first = h
            .wrapping_add(e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25))
            .wrapping_add((e & f) ^ (!e & g))
            .wrapping_add(constant.wrapping_add(word));
        let second = (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22))
            .wrapping_add((a & b) ^ (a & c) ^ (b & c));
        working = [
            first.wrapping_add(second),
            a,
            b,
            c,
            d.wrapping_add(first),
            e,
            f,
            g,
        ];
    }
    for (word, added) in state.iter_mut().zip(working) {
        *word = word.wrapping_add(added);
    }
}

pub fn sha256(message: &[u8]) -> Digest {
    let (blocks, rest) = message.as_chunks();
    let mut padding = [[0; 64]; 2];
    let padding = &mut padding[..(rest.len() + 9).div_ceil(64)];
    let tail = padding.as_flattened_mut();
    tail[..rest.len()].copy_from_slice(rest);
    tail[rest.len()] = 0x80;
    let end = tail.len() - 8;
    tail[end..].copy_from_slice(&(message.len() as u64 * 8).to_be_bytes());

    let mut state = START;
    for block in blocks.iter().chain(&*padding) {
        compress(&mut state, block);
    }
    let mut digest = [0; 32];
    digest.copy_from_slice(state.map(u32::to_be_bytes).as_flattened());
    digest
}

/// Whether the hash gives the answers of the standard's one-block and two-block examples.
pub fn passes_known_answer() -> bool {
    let gives = |message: &[u8], halves: [u128; 2]| {
        sha256(message) == halves.map(u128::to_be_bytes).as_flattened()
    };
    gives(
        b"abc",
        [
            0xba7816bf_8f01cfea_414140de_5dae2223,
            0xb00361a3_96177a9c_b410ff61_f20015ad,
        ],
    ) && gives(
        b"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
        [
            0x248d6a61_d20638b8_e5c02693_0c3e6039,
            0xa33ce459_64ff2167_f6ecedd4_19db06c1,
        ],
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_answers_come_out() {
        assert!(super::passes_known_answer());
    }
}
