//! The parts of the interposer that need neither a target nor the kernel.
//!
//! The interposer has no standard library and cannot run tests. These can.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod bpf;
pub mod choice;
pub mod elf;
pub mod epc;
pub mod instructions;
pub mod iovecs;
pub mod pacing;
pub mod picking;
pub mod plain;
pub mod python;
pub mod script;
pub mod symbols;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
