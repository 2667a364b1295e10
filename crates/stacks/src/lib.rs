//! Turns samples of a program's registers and stack into named call stacks, outside the program.
//!
//! An [`Unwinder`] follows each process's mappings, and reduces a sample to a list of places in
//! files at once, so that the stack's contents need not be kept. Each place is named once, at the
//! end. Nothing here fails: what cannot be unwound is left out, and what cannot be named for
//! certain shows as a file and an offset.

mod debug;
mod elf;
mod go;
mod interner;
mod jit;
mod mappings;
mod module;
mod naming;
mod ownership;
mod python;
mod sample;
mod symbols;
mod unwinder;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use enclavelab_profile::{Frame, Language, Stacks};
pub use mappings::Mapping;
pub use sample::Sample;
pub use unwinder::Unwinder;

/// Gives this machine's file for a path as the program names it.
pub type Locate<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// A parser that panics on a malformed file must cost some names, and not the recording.
fn contained<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}
