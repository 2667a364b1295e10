//! One syscall, over and over.

use crate::host::{Access, Host};
use crate::kernel::{Args, Call, Inside, Result, SharedKernel, shared};

// Each makes its call `args[0]` times on the path in the input, and gives the sum of the results.
pub const GETPPID: u32 = 0;
/// A byte at a time. Only zeros count.
pub const READ: u32 = 1;
/// A byte at a time.
pub const WRITE: u32 = 2;
/// The result is the file's size.
pub const STAT: u32 = 3;
pub const FSTAT: u32 = 4;
/// The result is 1.
pub const OPEN_CLOSE: u32 = 5;

struct Caller;

pub(super) fn create(_: Args) -> Result<Inside> {
    Ok(shared(Caller))
}

impl SharedKernel for Caller {
    fn ecall(&self, call: Call<'_>, host: &dyn Host) -> Result<u64> {
        let (count, path) = (call.args[0], call.input);
        let repeat = |once: &dyn Fn() -> Result<u64>| (0..count).map(|_| once()).sum();
        let repeat_on_file = |access, once: &dyn Fn(u64) -> Result<u64>| {
            let file = host.open(path, access)?;
            let sum = repeat(&|| once(file));
            host.close(file).and(sum)
        };
        match call.function {
            GETPPID => repeat(&|| Ok(host.getppid())),
            READ => repeat_on_file(Access::Read, &|file| {
                let mut byte = [1];
                Ok(u64::from(host.read(file, &mut byte)? == 1 && byte == [0]))
            }),
            WRITE => repeat_on_file(Access::Write, &|file| Ok(host.write(file, &[0])? as u64)),
            STAT => repeat(&|| host.stat(path)),
            FSTAT => repeat_on_file(Access::Read, &|file| host.fstat(file)),
            OPEN_CLOSE => repeat(&|| host.close(host.open(path, Access::Read)?).map(|()| 1)),
            _ => call.unknown(),
        }
    }
}
