//! A buffer of integers to sum. The paper's algorithms have one on either side of the boundary.

use alloc::vec::Vec;
use core::hint::black_box;

use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};
use crate::random::Random;

/// Sums the buffer `args[0]` times.
pub const READ: u32 = 0;
/// The same, and flips [`FLIPPED`] in each integer after reading it.
pub const READ_WRITE: u32 = 1;
/// Sums `args[1]` integers from index `args[0]`.
pub const PARTIAL_SUM: u32 = 2;

/// A bit that no integer has at first.
pub const FLIPPED: u32 = 16;
/// The sum of so many fits in 32 bits, which lets it run at the speed of memory.
const BLOCK: usize = 1 << 20;

/// What a buffer holds at first: from 1 to 8.
pub fn integers(seed: u64) -> impl Iterator<Item = u32> {
    let mut random = Random::new(seed);
    core::iter::repeat_with(move || 1 + random.below(8) as u32)
}

pub struct Buffer(Vec<u32>);

pub(super) fn create([count, seed, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Buffer::new(count as usize, seed)?))
}

impl Buffer {
    pub fn new(count: usize, seed: u64) -> Result<Self> {
        crate::pages::collect(count, integers(seed)).map(Self)
    }

    pub fn read(&self, loops: u64) -> u64 {
        (0..loops).map(|_| sum(black_box(&self.0))).sum()
    }

    fn read_write(&mut self, loops: u64) -> u64 {
        let flip = |integer: &mut u32| core::mem::replace(integer, *integer ^ FLIPPED);
        let block = |block: &mut [u32]| u64::from(block.iter_mut().map(flip).sum::<u32>());
        let mut once = || -> u64 { black_box(&mut self.0).chunks_mut(BLOCK).map(block).sum() };
        (0..loops).map(|_| once()).sum()
    }
}

fn sum(integers: &[u32]) -> u64 {
    let blocks = integers.chunks(BLOCK);
    blocks.map(|b| u64::from(b.iter().sum::<u32>())).sum()
}

impl Kernel for Buffer {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        let [first, second, ..] = call.args;
        match call.function {
            READ => Ok(self.read(first)),
            READ_WRITE => Ok(self.read_write(first)),
            PARTIAL_SUM => {
                let range = first as usize..first.saturating_add(second) as usize;
                Ok(sum(self.0.get(range).ok_or("that is beyond the buffer")?))
            }
            _ => call.unknown(),
        }
    }
}
