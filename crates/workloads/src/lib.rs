//! The benchmark kernels. They make no syscalls, so that they also build into an SDK enclave.

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;

pub mod aes;
pub mod boundary;
pub mod gauge;
pub mod host;
pub mod kernel;
pub mod lmbench;
pub mod pages;
pub mod port;
pub mod random;
pub mod registry;
pub mod sha256;
