//! POSIX's `drand48` and `lrand48`.

use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};

/// Draws `args[0]` numbers, and gives the bits of their sum.
pub const DRAND48: u32 = 0;
/// Draws `args[0]` numbers, and gives their sum.
pub const LRAND48: u32 = 1;

const MODULUS: u64 = 1 << 48;

struct Rand48(u64);

/// As `srand48` does.
pub(super) fn create([seed, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Rand48((u64::from(seed as u32) << 16) | 0x330e)))
}

impl Rand48 {
    fn step(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) % MODULUS;
        self.0
    }

    // Each number costs a call, as it does from a C library.
    #[inline(never)]
    fn drand48(&mut self) -> f64 {
        self.step() as f64 / MODULUS as f64
    }

    #[inline(never)]
    fn lrand48(&mut self) -> u64 {
        self.step() >> 17
    }
}

impl Kernel for Rand48 {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        let draws = 0..call.args[0];
        match call.function {
            DRAND48 => Ok(draws.map(|_| self.drand48()).sum::<f64>().to_bits()),
            LRAND48 => Ok(draws.map(|_| self.lrand48()).fold(0, u64::wrapping_add)),
            _ => call.unknown(),
        }
    }
}
