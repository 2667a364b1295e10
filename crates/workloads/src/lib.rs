//! The benchmark kernels. They make no syscalls, so that they also build into an SDK enclave.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod pages;
pub mod random;
