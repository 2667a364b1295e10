//! Passes over a buffer of integers, and from one buffer to another.

use alloc::vec::Vec;
use core::hint::black_box;

use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};
use crate::pages::collect;

// Each makes `args[0]` passes, and gives the sum of what it read into registers.
pub const READ: u32 = 0;
pub const WRITE: u32 = 1;
/// Adds 1, where `WRITE` stores it.
pub const READ_WRITE: u32 = 2;
pub const BZERO: u32 = 3;
pub const COPY: u32 = 4;
pub const BCOPY: u32 = 5;
/// Gives the [`digest`] of the buffer that is written.
pub const DIGEST: u32 = 6;

/// All but `BZERO` and `BCOPY` touch one integer in so many.
pub const STRIDE: usize = 4;
/// The integers of one unrolled step. A buffer holds a whole number of them.
pub const STEP: usize = 128;

/// What a buffer holds at first. The source of a copy holds the complement.
pub fn initial(seed: u64, index: usize) -> u32 {
    let mixed = (index as u64 + 1).wrapping_add(seed);
    (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

pub fn digest(integers: impl Iterator<Item = u32>) -> u64 {
    integers.fold(1, |digest, integer| {
        (digest ^ u64::from(integer)).wrapping_mul(0x100_0000_01b3)
    })
}

struct Buffers {
    target: Vec<u32>,
    /// Empty unless there is copying.
    source: Vec<u32>,
}

pub(super) fn create([steps, copying, seed, ..]: Args) -> Result<Inside> {
    let count = (steps as usize).saturating_mul(STEP);
    let integers = || (0..count).map(|index| initial(seed, index));
    let sources = if copying == 0 { 0 } else { count };
    Ok(exclusive(Buffers {
        target: collect(count, integers())?,
        source: collect(sources, integers().map(|integer| !integer))?,
    }))
}

/// Calls `visit` with each integer that is to be touched, and its index.
#[inline(always)]
fn strided(integers: &mut [u32], mut visit: impl FnMut(usize, &mut u32)) {
    for (number, step) in integers.chunks_exact_mut(STEP).enumerate() {
        for index in 0..STEP / STRIDE {
            visit(number * STEP + index * STRIDE, &mut step[index * STRIDE]);
        }
    }
}

fn pass(function: u32, target: &mut [u32], source: &[u32]) -> u32 {
    let mut sum = 0_u32;
    match function {
        READ => strided(target, |_, integer| sum = sum.wrapping_add(*integer)),
        WRITE => strided(target, |_, integer| *integer = 1),
        READ_WRITE => strided(target, |_, integer| {
            sum = sum.wrapping_add(*integer);
            *integer = integer.wrapping_add(1);
        }),
        BZERO => target.fill(0),
        COPY => {
            for (to, from) in target.chunks_exact_mut(STEP).zip(source.chunks_exact(STEP)) {
                strided(to, |index, integer| *integer = from[index]);
            }
        }
        _ => target.copy_from_slice(source),
    }
    sum
}

impl Kernel for Buffers {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        let Self { target, source } = self;
        match call.function {
            COPY | BCOPY if source.len() != target.len() => Err("there is no source".into()),
            function @ READ..=BCOPY => Ok((0..call.args[0])
                .map(|_| pass(function, black_box(target), black_box(source)))
                .map(u64::from)
                .fold(0, u64::wrapping_add)),
            DIGEST => Ok(digest(target.iter().copied())),
            _ => call.unknown(),
        }
    }
}
