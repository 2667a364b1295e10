//! The profile format: what one native run did. It holds no enclave costs.
//!
//! | Part | Bytes |
//! |---|---|
//! | header | [`MAGIC`], then the format as a `u32` |
//! | blocks | each a `u32` count of events and two frames, of shapes and of times |
//! | stacks | if the summary has `stacks_at`, a frame of JSON with their table, and a frame of samples |
//! | summary | one frame of JSON |
//! | trailer | the summary's offset as a `u64`, then [`MAGIC`] |
//!
//! A frame is a `u32` length and that many bytes of checksummed zstd. Integers are little-endian.
//! Every block decodes alone, so reading takes constant memory.
//!
//! Format 2 lets any event have additions, which `additions.rs` lists, and gives a call a field for
//! its route and its bytes for the disk. It may have stacks. Format 1 is the same without all these,
//! so one decoder reads both.
//!
//! Later formats keep the header, the trailer and the summary's `run.release`, so that this
//! release can say which one to get.

mod additions;
mod codec;
mod error;
mod reader;
mod sharing;
mod stacks;
mod summary;
mod times;
mod trace;
mod writer;

pub use error::Error;
pub use reader::Reader;
pub use stacks::{Frame, Language, Sample, Sampled, Samples, Stacks};
pub use summary::{
    EcallUse, FileUse, Gap, Mapping, ProcessUse, RawSource, Sampling, SharedFile, Sizing, Summary,
    SyscallUse, Through, Totals,
};
pub use writer::Writer;

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 2;

pub const MAGIC: &[u8; 16] = b"enclavelab prof\n";

const HEADER_BYTES: u64 = MAGIC.len() as u64 + 4;
const TRAILER_BYTES: u64 = MAGIC.len() as u64 + 8;
const BLOCK_EVENTS: u32 = 1 << 16;
/// A reader refuses larger frames, so that a damaged file cannot exhaust memory.
const MAX_SUMMARY_BYTES: u64 = 1 << 30;
/// A kilobyte for each event, which on average takes a few bytes.
const MAX_BLOCK_FRAME_BYTES: u64 = (BLOCK_EVENTS as u64) << 10;
