//! A driver's handle on its kernel, whichever side of a boundary that is on.

mod emulator;
mod glue;
mod heap;
#[path = "../../../../../session/src/marks.rs"]
mod marks;
mod sdk;
mod system;

use std::str::FromStr;

use enclavelab_workloads::kernel::{self, Args, Call, Inside};
use enclavelab_workloads::registry;

use crate::{Arguments, Result};
pub use system::System;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// No boundary: the kernel is called directly.
    Whole,
    Ported,
    Switchless,
}

impl FromStr for Form {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        match text {
            "whole" => Ok(Self::Whole),
            "ported" => Ok(Self::Ported),
            "switchless" => Ok(Self::Switchless),
            _ => Err(()),
        }
    }
}

impl Form {
    /// From the argument `form`.
    pub fn take(arguments: &Arguments) -> Result<Self> {
        arguments.take("form", Self::Whole)
    }
}

/// A way into a kernel. Its OCALLs end at [`System`].
trait Boundary: Send + Sync {
    /// The buffers are copied, as `[in]` and `[out]` are in an EDL file.
    fn ecall(&self, call: Call<'_>) -> kernel::Result<u64>;
}

struct Direct(Inside);

impl Boundary for Direct {
    fn ecall(&self, call: Call<'_>) -> kernel::Result<u64> {
        self.0.ecall(call, &System)
    }
}

/// Threads can share one. Its errors can cross threads too.
pub struct Enclave(Box<dyn Boundary>);

impl Enclave {
    /// Makes the kernel that the registry has under `name`.
    pub fn create(form: Form, name: &str, args: &[u64]) -> Result<Self> {
        let args = padded(args);
        Ok(Self(match form {
            Form::Whole => Box::new(Direct(registry::create(name, args)?)),
            _ if sdk::is_asked_for() => Box::new(sdk::Sdk::create(form, name, args)?),
            _ => Box::new(glue::Glue::create(form, name, args)?),
        }))
    }

    /// An ECALL with no buffers.
    pub fn call(&self, function: u32, args: &[u64]) -> kernel::Result<u64> {
        self.ecall(function, args, &[], &mut [])
    }

    pub fn ecall(
        &self,
        function: u32,
        args: &[u64],
        input: &[u8],
        output: &mut [u8],
    ) -> kernel::Result<u64> {
        self.0.ecall(Call {
            function,
            args: padded(args),
            input,
            output,
        })
    }
}

fn padded(args: &[u64]) -> Args {
    let mut all = Args::default();
    all[..args.len()].copy_from_slice(args);
    all
}
