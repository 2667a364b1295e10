//! The sensitive part of mining: the hash of a block's header.

use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Result, SharedKernel, shared};
use crate::sha256::{Digest, sha256};

/// Gives the SHA-256 of the input.
pub const HASH: u32 = 0;

struct Hasher;

pub fn create(_: Args) -> Result<Inside> {
    Ok(shared(Hasher))
}

impl SharedKernel for Hasher {
    fn ecall(&self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        if call.function != HASH {
            return call.unknown();
        }
        let digest: &mut Digest = call.output.try_into().or(Err("a hash takes 32 bytes"))?;
        *digest = sha256(call.input);
        Ok(0)
    }
}
