//! The inside of a workload: what a port would put in an enclave.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use crate::host::Host;

/// Why a call failed, in words for the user.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub String);

pub type Result<T> = core::result::Result<T, Error>;

impl<T: Into<String>> From<T> for Error {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl core::error::Error for Error {}

/// Numbers passed by value. Those that the caller left out are 0.
pub type Args = [u64; 8];

/// One ECALL. Each kernel numbers its own functions.
pub struct Call<'a> {
    pub function: u32,
    pub args: Args,
    pub input: &'a [u8],
    /// Copied out whole. What it holds at first is not defined.
    pub output: &'a mut [u8],
}

impl Call<'_> {
    /// The answer to a function that the kernel lacks.
    pub fn unknown(&self) -> Result<u64> {
        Err(alloc::format!("the kernel has no function {}", self.function).into())
    }
}

/// A kernel that one thread is in at a time.
pub trait Kernel: Send {
    fn ecall(&mut self, call: Call<'_>, host: &dyn Host) -> Result<u64>;
}

/// A kernel that several threads can be in at once.
pub trait SharedKernel: Send + Sync {
    fn ecall(&self, call: Call<'_>, host: &dyn Host) -> Result<u64>;
}

/// What the registry makes.
pub type Inside = Box<dyn SharedKernel>;

struct Exclusive<K>(spin::Mutex<K>);

impl<K: Kernel> SharedKernel for Exclusive<K> {
    fn ecall(&self, call: Call<'_>, host: &dyn Host) -> Result<u64> {
        self.0.lock().ecall(call, host)
    }
}

pub fn exclusive(kernel: impl Kernel + 'static) -> Inside {
    Box::new(Exclusive(spin::Mutex::new(kernel)))
}

pub fn shared(kernel: impl SharedKernel + 'static) -> Inside {
    Box::new(kernel)
}
