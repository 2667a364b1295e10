//! The kernels behind a C interface, for `enclave.c`. An enclave holds one kernel.

#![no_std]

extern crate alloc;

// The rest of the workspace is built to unwind, with a standard library that has these parts.
#[cfg(panic = "abort")]
mod runtime;

use alloc::string::String;
use core::slice;

use enclavelab_workloads::host::{Host, Ocall};
use enclavelab_workloads::kernel::{Args, Call, Inside, Result};
use enclavelab_workloads::registry;

static KERNEL: spin::Once<Inside> = spin::Once::new();
static LAST_ERROR: spin::Mutex<String> = spin::Mutex::new(String::new());

unsafe extern "C" {
    fn glue_ocall(
        result: &mut i64,
        number: u32,
        argument: u64,
        input: *const u8,
        input_bytes: usize,
        output: *mut u8,
        output_bytes: usize,
    ) -> u32;
}

/// `reply_t` of the EDL file.
#[repr(C)]
struct Reply {
    value: u64,
    failed: u64,
}

impl From<Result<u64>> for Reply {
    fn from(result: Result<u64>) -> Self {
        let failed = result.is_err().into();
        let value = result.unwrap_or_else(|error| {
            *LAST_ERROR.lock() = error.0;
            0
        });
        Self { value, failed }
    }
}

struct Outside;

impl Host for Outside {
    fn ocall(&self, ocall: Ocall, argument: u64, input: &[u8], output: &mut [u8]) -> i64 {
        let mut result = 0;
        // SAFETY: each buffer goes with its length.
        let status = unsafe {
            glue_ocall(
                &mut result,
                ocall as u32,
                argument,
                input.as_ptr(),
                input.len(),
                output.as_mut_ptr(),
                output.len(),
            )
        };
        assert!(status == 0, "an OCALL failed with status {status:#06x}");
        result
    }
}

/// # Safety
/// `start` is null, or is good for `bytes`. The SDK's generated code gives such copies.
unsafe fn buffer<'a>(start: *mut u8, bytes: usize) -> &'a mut [u8] {
    if start.is_null() || bytes == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(start, bytes) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kernel_create(name: *mut u8, name_bytes: usize, args: &Args) -> Reply {
    // SAFETY: it is the generated code's copy.
    let name = String::from_utf8_lossy(unsafe { buffer(name, name_bytes) });
    let made = KERNEL.try_call_once(|| registry::create(&name, *args));
    made.map(|_| 0).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kernel_run(
    function: u32,
    args: &Args,
    input: *mut u8,
    input_bytes: usize,
    output: *mut u8,
    output_bytes: usize,
) -> Reply {
    // SAFETY: they are the generated code's copies.
    let (input, output) = unsafe { (buffer(input, input_bytes), buffer(output, output_bytes)) };
    let call = Call {
        function,
        args: *args,
        input,
        output,
    };
    match KERNEL.get() {
        Some(kernel) => kernel.ecall(call, &Outside),
        None => Err("the enclave has no kernel".into()),
    }
    .into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kernel_error(text: *mut u8, room: usize) -> usize {
    // SAFETY: it is the generated code's copy.
    fill(unsafe { buffer(text, room) }, &LAST_ERROR.lock())
}

/// Copies as much as fits, and says how much that was.
fn fill(room: &mut [u8], text: &str) -> usize {
    let bytes = text.len().min(room.len());
    room[..bytes].copy_from_slice(&text.as_bytes()[..bytes]);
    bytes
}
