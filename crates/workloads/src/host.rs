//! The OCALLs that a kernel can make.

use alloc::format;

use crate::kernel::Result;

/// The size of `struct stat`, which is copied in whole.
pub const STAT_BYTES: usize = 144;
const STAT_SIZE_AT: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Ocall {
    Open,
    Read,
    Write,
    Close,
    Stat,
    Fstat,
    Getppid,
}

impl Ocall {
    pub fn from_number(number: u32) -> Option<Self> {
        use Ocall::*;
        let all = [Open, Read, Write, Close, Stat, Fstat, Getppid];
        all.get(number as usize).copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    /// Creates the file, or empties it.
    Write,
}

pub type Descriptor = u64;

/// The world outside. Glue implements `ocall` alone, and kernels use the rest.
pub trait Host {
    /// `argument` is a descriptor or an [`Access`], and `input` a path or data. Gives the result,
    /// or an `errno` negated.
    fn ocall(&self, ocall: Ocall, argument: u64, input: &[u8], output: &mut [u8]) -> i64;

    fn open(&self, path: &[u8], access: Access) -> Result<Descriptor> {
        checked(self, Ocall::Open, access as u64, path, &mut [])
    }

    fn read(&self, file: Descriptor, buffer: &mut [u8]) -> Result<usize> {
        Ok(checked(self, Ocall::Read, file, &[], buffer)? as usize)
    }

    fn write(&self, file: Descriptor, data: &[u8]) -> Result<usize> {
        Ok(checked(self, Ocall::Write, file, data, &mut [])? as usize)
    }

    fn close(&self, file: Descriptor) -> Result<()> {
        checked(self, Ocall::Close, file, &[], &mut []).map(drop)
    }

    /// Gives the file's size.
    fn stat(&self, path: &[u8]) -> Result<u64> {
        size(self, Ocall::Stat, 0, path)
    }

    /// Gives the file's size.
    fn fstat(&self, file: Descriptor) -> Result<u64> {
        size(self, Ocall::Fstat, file, &[])
    }

    fn getppid(&self) -> u64 {
        self.ocall(Ocall::Getppid, 0, &[], &mut []) as u64
    }
}

fn checked(
    host: &(impl Host + ?Sized),
    ocall: Ocall,
    argument: u64,
    input: &[u8],
    output: &mut [u8],
) -> Result<u64> {
    let result = host.ocall(ocall, argument, input, output);
    u64::try_from(result)
        .map_err(|_| format!("the OCALL {ocall:?} failed with errno {}", -result).into())
}

fn size(host: &(impl Host + ?Sized), ocall: Ocall, file: u64, path: &[u8]) -> Result<u64> {
    let mut status = [0; STAT_BYTES];
    checked(host, ocall, file, path, &mut status)?;
    Ok(u64::from_le_bytes(core::array::from_fn(|index| {
        status[STAT_SIZE_AT + index]
    })))
}
