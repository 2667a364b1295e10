//! Telling the emulator where the boundary is. Anywhere else, nothing here makes a call.

use std::sync::atomic::{AtomicBool, Ordering};

use enclavelab_workloads::kernel::Result;

use super::{Form, heap, marks};

static PRESENT: AtomicBool = AtomicBool::new(false);

pub fn mark(kind: u64, first: u64, second: u64) -> i64 {
    // SAFETY: no kernel has this syscall, and the emulator only opens a range that it is given.
    unsafe { libc::syscall(marks::NUMBER.into(), kind, first, second) }
}

/// Finds out whether the program is being emulated as a ported one.
pub fn look_for(form: Form) -> Result<()> {
    match (mark(marks::ASK, 0, 0), form) {
        (0, Form::Ported) | (1, Form::Switchless) => {
            heap::reserve()?;
            PRESENT.store(true, Ordering::Release);
            Ok(())
        }
        (0 | 1, _) => {
            Err("form=ported needs calling=exit, and form=switchless calling=switchless".into())
        }
        _ => Ok(()),
    }
}

/// Runs `work` inside, where what it allocates is enclave memory.
pub fn ecall<T>(switchless: bool, work: impl FnOnce() -> T) -> T {
    if !PRESENT.load(Ordering::Acquire) {
        return work();
    }
    mark(marks::ECALL, switchless.into(), 0);
    let result = heap::on_side(true, work);
    mark(marks::ECALL_RETURN, 0, 0);
    result
}

/// Runs `work` outside, from within an ECALL.
pub fn ocall<T>(work: impl FnOnce() -> T) -> T {
    if !PRESENT.load(Ordering::Acquire) {
        return work();
    }
    mark(marks::OCALL, 0, 0);
    let result = heap::on_side(false, work);
    mark(marks::OCALL_RETURN, 0, 0);
    result
}
