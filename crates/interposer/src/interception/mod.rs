//! Running the target as the kernel would, while every syscall and signal passes through here.
//!
//! The target can tell that it is intercepted in these ways:
//! - Two descriptors just below 1,024, or below a lower limit, are taken. They act as closed,
//!   except to `poll` and a few rare calls.
//! - `/proc/PID/exe` names the interposer to other processes.
//! - `/proc/self/maps` shows the interposer and the sampled pages, and about 385 MiB more address
//!   space is in use.
//! - Each thread has one POSIX timer.
//! - A blocked `SIGSEGV` or `SIGSYS` that was sent with `kill` waits in one thread, where
//!   `signalfd` and other threads do not see it.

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
