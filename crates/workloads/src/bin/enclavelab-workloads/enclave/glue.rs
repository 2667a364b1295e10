//! ECALLs and OCALLs without SGX, with the copies that the SDK's generated code makes.

use enclavelab_workloads::host::{Host, Ocall};
use enclavelab_workloads::kernel::{Args, Call, Inside, Result};
use enclavelab_workloads::registry;

use super::{Boundary, Form, System};

pub struct Glue(Inside);

impl Glue {
    pub fn create(_form: Form, name: &str, args: Args) -> Result<Self> {
        Ok(Self(registry::create(name, args)?))
    }
}

impl Boundary for Glue {
    fn ecall(&self, call: Call<'_>) -> Result<u64> {
        let (input, mut output) = (call.input.to_vec(), vec![0; call.output.len()]);
        let copied = Call {
            input: &input,
            output: &mut output,
            ..call
        };
        let result = self.0.ecall(copied, self);
        call.output.copy_from_slice(&output);
        result
    }
}

impl Host for Glue {
    fn ocall(&self, ocall: Ocall, argument: u64, input: &[u8], output: &mut [u8]) -> i64 {
        let (input, mut outside) = (input.to_vec(), vec![0; output.len()]);
        let result = System.ocall(ocall, argument, &input, &mut outside);
        output.copy_from_slice(&outside);
        result
    }
}
