//! Clock reads, trapped syscalls, pipes and forks.

use std::hint::black_box;
use std::io::{self, Read, Write};

use super::{Batch, uncontrolled};
use crate::os::now_ns;
use crate::{Arguments, Result};

pub fn clock() -> Batch {
    uncontrolled(|| {
        black_box(now_ns(libc::CLOCK_MONOTONIC));
        Ok(())
    })
}

/// A syscall instruction outside the C library, as Go programs have.
pub fn raw() -> Batch {
    uncontrolled(|| {
        // SAFETY: getppid takes no arguments, and changes only these registers.
        unsafe {
            std::arch::asm!("syscall", inout("rax") libc::SYS_getppid => _, out("rcx") _, out("r11") _, options(nostack));
        }
        Ok(())
    })
}

/// A message through a pipe and back to the same thread.
pub fn pipe(arguments: &Arguments) -> Result<Batch> {
    let mut message = vec![0; arguments.positive("bytes", 1)?];
    if message.len() > libc::PIPE_BUF {
        return Err(format!("bytes cannot be over {}", libc::PIPE_BUF).into());
    }
    let (mut reader, mut writer) = io::pipe()?;
    Ok(uncontrolled(move || {
        writer.write_all(&message)?;
        reader.read_exact(&mut message)
    }))
}

/// A child that ends at once.
pub fn fork() -> Batch {
    // SAFETY: there is one thread, the child only exits, and waitpid accepts a null status.
    uncontrolled(|| unsafe {
        match libc::fork() {
            0 => libc::_exit(0),
            child if child > 0 && libc::waitpid(child, std::ptr::null_mut(), 0) == child => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    })
}
