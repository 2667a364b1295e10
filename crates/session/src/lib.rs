//! What the interposer, inside the target, and the recorder, outside it, agree on.
//!
//! Both come from one build, so nothing here is a stored format.
#![no_std]

mod ecalls;
mod emulation;
mod layout;
pub mod marks;
mod record;
pub mod samples;
pub mod signature;
mod trial;
pub mod visit;

pub use ecalls::{MAX_ECALLS, MAX_SYMBOL_BYTES, Symbols};
pub use emulation::{Counts, Emulation, Plan};
pub use layout::{CHUNK_BYTES, CHUNKS, Chunk, Failure, MAX_THREADS, Session, State};
pub use record::{Cursor, MAX_RECORD_BYTES, MAX_TEXT_BYTES, Record, crossing, note};
pub use trial::Trial;
