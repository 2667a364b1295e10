//! The smallest kernel, which exercises the boundary and nothing else.

use alloc::vec;
use alloc::vec::Vec;

use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Result, SharedKernel, shared};
use crate::pages::{self, PAGE_BYTES};
use crate::registry::Create;

pub const KERNELS: &[(&str, Create)] = &[("boundary/cross", create)];

/// Makes `args[0]` OCALLs, copies the input to the output, and gives the parent's process id.
pub const ECHO: u32 = 0;
/// Reads every page of the kernel's memory, and gives their number.
pub const SWEEP: u32 = 1;

struct Cross(Vec<u8>);

fn create([bytes, ..]: Args) -> Result<Inside> {
    let mut memory = vec![0; bytes as usize];
    pages::populate(&mut memory);
    Ok(shared(Cross(memory)))
}

/// Counts the pages of populated memory by reading them.
pub fn sweep(memory: &[u8]) -> u64 {
    let firsts = memory.iter().step_by(PAGE_BYTES);
    firsts.map(|&byte| u64::from(byte)).sum()
}

impl SharedKernel for Cross {
    fn ecall(&self, call: Call<'_>, host: &dyn Host) -> Result<u64> {
        match call.function {
            ECHO if call.input.len() == call.output.len() => {
                call.output.copy_from_slice(call.input);
                Ok((0..call.args[0]).fold(0, |_, _| host.getppid()))
            }
            SWEEP => Ok(sweep(&self.0)),
            _ => call.unknown(),
        }
    }
}
