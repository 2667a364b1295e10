//! The interposer: an executable that loads the target into its own process and stays there.
//!
//! It maps the target and its dynamic linker as the kernel would, so dynamic, static and Go
//! programs all start the same way, with their environment untouched and no syscall unseen.
//! Syscall User Dispatch then turns each syscall into a `SIGSYS`, and [`sites`] rewrites the
//! instruction so that later calls jump straight to [`hook`].
//!
//! Rules for all code here:
//! - It runs on stacks of its own, and never calls the target's C library.
//! - It reaches the target's memory only through [`os::user`], where a bad pointer is an error.
//! - The target's signal handlers never run on top of it: see [`signals`].
#![no_std]
#![no_main]

extern crate alloc;

mod dispatch;
mod ecalls;
mod emulator;
mod exec;
mod facts;
mod hidden;
mod hook;
mod loader;
mod mappings;
mod observer;
mod os;
mod own_executable;
mod pages;
mod peer;
mod process;
mod restrictions;
mod signals;
mod sites;
mod spawn;
mod stream;
mod thread;
