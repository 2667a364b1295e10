//! The interposer: an executable that loads the target into its own process and stays there.
//!
//! It maps the target and its dynamic linker as the kernel would, so dynamic, static and Go
//! programs all start the same way, with their environment untouched and no syscall unseen.
//! Syscall User Dispatch then turns each syscall into a `SIGSYS`, and `sites` rewrites the
//! instruction so that later calls jump straight to `hook`.
//!
//! [`interception`] does that, and [`observers`] record, emulate or answer what it sees. They meet only in
//! [`observer`], and all stand on [`base`]. What needs neither a target nor the kernel is in the
//! `interposer-logic` crate, where it can be tested.
//!
//! Rules for all code here:
//! - It runs on stacks of its own, and never calls the target's C library.
//! - It reaches the target's memory only through `os::user`, where a bad pointer is an error.
//! - The target's signal handlers never run on top of it: see `signals`.
#![no_std]
#![no_main]

extern crate alloc;

mod base;
mod interception;
mod observer;
mod observers;

// What every call uses comes before `signals`, to be close together.
base::thread::lay_out! {
    process: interception::process::Membership,
    writer: observers::recording::Writer,
    ecall: interception::ecalls::ThreadEcall,
    pages: observers::pages::ThreadPages,
    emulated: observers::emulator::Worker,
    signals: interception::signals::ThreadSignals,
    scratch: interception::exec::Scratch,
    paths: interception::facts::Paths,
    python: observers::stacks::python::ThreadPython,
    stacks: observers::stacks::ThreadStacks,
    tried: observers::trial::ThreadTrial,
}
