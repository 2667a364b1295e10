//! Reading the frames of the CPython thread that is being sampled.
//!
//! A frame changes as soon as the thread goes on, and its code object may then be freed. So [`copy`]
//! takes the names and the needed part of the line table with each sample, as they are. Nothing is
//! kept between samples that could name later code at the same address. The `stacks` crate decodes them.

mod layout;
pub mod message;
mod walk;

pub use walk::{Interpreter, Memory, copy};
