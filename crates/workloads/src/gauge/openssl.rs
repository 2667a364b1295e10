//! Reads an encrypted file whole, decrypts it, transforms it, encrypts it and writes it.

use alloc::vec::Vec;

use crate::aes::Ctr;
use crate::host::{Access, Host};
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};

/// The input is a path.
pub const READ: u32 = 0;
/// Encrypts or decrypts. The input is the key, and the argument the counter's upper half.
pub const CRYPT: u32 = 1;
/// Replaces each 64-bit word with a rolling hash of the words so far, and gives the last.
pub const PROCESS: u32 = 2;
/// The input is a path.
pub const WRITE: u32 = 3;

/// The rolling hash's multiplier. It is odd, so a change to any word changes every later hash.
pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// What one OCALL carries. The SDK copies it to the untrusted stack, so it must be modest.
pub const PIECE_BYTES: usize = 64 << 10;

struct Document(Vec<u8>);

pub fn create(_: Args) -> Result<Inside> {
    Ok(exclusive(Document(Vec::new())))
}

impl Document {
    fn read(&mut self, path: &[u8], host: &dyn Host) -> Result<u64> {
        let file = host.open(path, Access::Read)?;
        let size = host.fstat(file)? as usize;
        self.0.clear();
        let room = self.0.try_reserve_exact(size);
        room.or(Err("the file does not fit in memory"))?;
        while self.0.len() < size {
            // Growing piece by piece touches each page once, as the data arrives.
            let done = self.0.len();
            self.0.resize(size.min(done + PIECE_BYTES), 0);
            match host.read(file, &mut self.0[done..])? {
                0 => return Err("the file ended early".into()),
                bytes => self.0.truncate(done + bytes),
            }
        }
        host.close(file)?;
        Ok(size as u64)
    }

    fn process(&mut self) -> u64 {
        let mut hash = 0_u64;
        for word in self.0.as_chunks_mut().0 {
            hash = hash
                .wrapping_mul(MULTIPLIER)
                .wrapping_add(u64::from_le_bytes(*word));
            *word = hash.to_le_bytes();
        }
        hash
    }

    fn write(&self, path: &[u8], host: &dyn Host) -> Result<u64> {
        let file = host.open(path, Access::Write)?;
        let mut rest = &self.0[..];
        while !rest.is_empty() {
            let written = host.write(file, &rest[..rest.len().min(PIECE_BYTES)])?;
            let left = rest.get(written..).filter(|_| written > 0);
            rest = left.ok_or("a write made no progress")?;
        }
        host.close(file)?;
        Ok(self.0.len() as u64)
    }
}

impl Kernel for Document {
    fn ecall(&mut self, call: Call<'_>, host: &dyn Host) -> Result<u64> {
        match call.function {
            READ => self.read(call.input, host),
            CRYPT => {
                let key = call.input.try_into().or(Err("a key takes 16 bytes"))?;
                Ctr::new(key, u128::from(call.args[0]) << 64).apply(&mut self.0);
                Ok(self.0.len() as u64)
            }
            PROCESS => Ok(self.process()),
            WRITE => self.write(call.input, host),
            _ => call.unknown(),
        }
    }
}
