//! What every layer stands on: the kernel, memory, the session, and each thread's raw state.

pub mod context;
pub mod descriptors;
pub mod disk;
pub mod elf;
pub mod os;
pub mod overhead;
pub mod peer;
pub mod session;
pub mod thread;
pub mod untrapped;
