//! `sigaltstack`. The real alternate stack is always the interposer's.

use core::ops::Range;

use enclavelab_interposer_logic::plain;
use linux_raw_sys::errno::{EINVAL, ENOMEM, EPERM};
use linux_raw_sys::general::{MINSIGSTKSZ, SS_AUTODISARM, SS_DISABLE, SS_ONSTACK};

use crate::base::os::{Raw, error, user};
use crate::base::thread::Thread;
use crate::observer::Request;

/// A `stack_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stack {
    pub start: u64,
    pub flags: u32,
    pub bytes: u64,
}

// SAFETY: it holds only integers.
plain!(Stack);

impl Stack {
    pub const DISABLED: Self = Self {
        start: 0,
        flags: SS_DISABLE,
        bytes: 0,
    };

    pub fn covering(range: Range<u64>) -> Self {
        Self {
            start: range.start,
            flags: 0,
            bytes: range.end - range.start,
        }
    }

    pub fn disarms(&self) -> bool {
        self.flags & SS_AUTODISARM != 0
    }

    pub fn holds(&self, rsp: u64) -> bool {
        !self.disarms() && rsp > self.start && rsp - self.start <= self.bytes
    }
}

/// Sets the stack of a target whose stack pointer is `rsp`.
pub fn set(thread: &Thread, new: Stack, rsp: u64) -> Result<(), Raw> {
    let stack = &thread.signals().stack;
    if stack.get().holds(rsp) {
        return Err(error(EPERM));
    }
    match new.flags & !SS_AUTODISARM {
        SS_DISABLE => stack.set(Stack {
            flags: new.flags,
            ..Stack::DISABLED
        }),
        0 | SS_ONSTACK if new.bytes < MINSIGSTKSZ.into() => return Err(error(ENOMEM)),
        0 | SS_ONSTACK => stack.set(Stack {
            flags: new.flags & SS_AUTODISARM,
            ..new
        }),
        _ => return Err(error(EINVAL)),
    }
    Ok(())
}

pub fn alternate_stack(request: &mut Request) -> Raw {
    let exchange = || {
        let [new, old_address, ..] = request.args;
        let rsp = request.thread.registers().rsp;
        let mut old = request.thread.signals().stack.get();
        if old.holds(rsp) {
            old.flags |= SS_ONSTACK;
        }
        if new != 0 {
            set(request.thread, user::read(new)?, rsp)?;
        }
        if old_address != 0 {
            user::write(old_address, &old)?;
        }
        Ok(())
    };
    exchange().err().unwrap_or(0)
}
