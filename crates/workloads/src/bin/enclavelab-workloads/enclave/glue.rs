//! ECALLs and OCALLs without SGX, with the copies that the SDK's generated code makes.
//!
//! Natively it crosses nothing, which is the papers' NoSGX variant, and `switchless` is the same as
//! `ported`. Making the kernel and destroying it are an ordinary ECALL each.

use std::cell::RefCell;

use enclavelab_workloads::host::{Host, Ocall};
use enclavelab_workloads::kernel::{Args, Call, Inside, Result};
use enclavelab_workloads::registry;

use super::{Boundary, Form, System, emulator, heap};

thread_local! {
    /// Stands for the untrusted stack, where the SDK puts an OCALL's buffers.
    static OUTSIDE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Glue {
    /// It is there until the glue is dropped.
    kernel: Option<Inside>,
    switchless: bool,
}

impl Glue {
    pub fn create(form: Form, name: &str, args: Args) -> Result<Self> {
        emulator::look_for(form)?;
        Ok(Self {
            kernel: Some(emulator::ecall(false, || registry::create(name, args))?),
            switchless: form == Form::Switchless,
        })
    }
}

impl Drop for Glue {
    fn drop(&mut self) {
        emulator::ecall(false, || self.kernel = None);
    }
}

impl Boundary for Glue {
    fn ecall(&self, call: Call<'_>) -> Result<u64> {
        let kernel = self.kernel.as_ref().ok_or("the enclave is gone")?;
        emulator::ecall(self.switchless, || {
            let (input, mut output) = (call.input.to_vec(), vec![0; call.output.len()]);
            let copied = Call {
                input: &input,
                output: &mut output,
                ..call
            };
            let result = kernel.ecall(copied, self);
            call.output.copy_from_slice(&output);
            result
        })
    }
}

impl Host for Glue {
    fn ocall(&self, ocall: Ocall, argument: u64, input: &[u8], output: &mut [u8]) -> i64 {
        OUTSIDE.with_borrow_mut(|stack| {
            stack.clear();
            heap::on_side(false, || {
                stack.extend_from_slice(input);
                stack.resize(input.len() + output.len(), 0);
            });
            let (sent, received) = stack.split_at_mut(input.len());
            let result = emulator::ocall(|| System.ocall(ocall, argument, sent, received));
            output.copy_from_slice(received);
            result
        })
    }
}
