//! Running the target as the kernel would, while every syscall and signal passes through here.

mod dispatch;
pub mod ecalls;
mod elf;
pub mod exec;
pub mod facts;
mod hidden;
mod hook;
mod loader;
mod mappings;
mod own_executable;
pub mod process;
mod program;
mod restrictions;
pub mod signals;
mod sites;
mod spawn;
