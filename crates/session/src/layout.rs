//! The shared memory: a pool of chunks that threads fill and the recorder empties.
//!
//! A thread publishes each record as it writes it, so a killed process loses nothing.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use crate::samples::Samples;
use crate::{Counts, Emulation, Symbols, Trial};

pub const CHUNK_BYTES: usize = 32 * 1024;
/// Only the chunks in use take memory, and the lowest free one is used first.
pub const CHUNKS: usize = 2 * MAX_THREADS;
/// Threads alive at once, over all processes. Each holds a chunk.
pub const MAX_THREADS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum State {
    Free = 0,
    /// Taken, but its header is not filled in yet.
    Claimed,
    /// A thread appends records to it.
    Open,
    /// It waits for the recorder.
    Full,
    /// It carries a thread's state across `exec`.
    Handoff,
}

/// Why the interposer gave up. The recorder stops the job and explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Failure {
    /// The kernel lacks Syscall User Dispatch.
    Kernel = 1,
    /// The target itself is setuid, unreadable, or not an x86-64 program.
    Unloadable,
    TooManyThreads,
    OutOfMemory,
    /// The target uses the GS register or Syscall User Dispatch itself, or turns off `rdtsc`.
    Conflict,
    /// Every responder is held by a blocking call, and another call waits for one.
    TooFewResponders,
    /// A security policy forbids the code that records named functions.
    CodeForbidden,
    /// The target traces one of the job's processes, or asks to be traced.
    Traced,
    StrictSeccomp,
    /// The target's seccomp filter forbids [`Session::forbidden_call`].
    Filtered,
    /// A sampled page of another process cannot be reached.
    ForeignMemory,
    /// A bug in the interposer.
    Panic,
}

impl Failure {
    const ALL: [Failure; 12] = {
        use Failure::*;
        [
            Kernel,
            Unloadable,
            TooManyThreads,
            OutOfMemory,
            Conflict,
            TooFewResponders,
            CodeForbidden,
            Traced,
            StrictSeccomp,
            Filtered,
            ForeignMemory,
            Panic,
        ]
    };
}

/// A cache line each, because a thread writes `used` after every record.
#[repr(C, align(64))]
pub struct Chunk {
    state: AtomicU32,
    pub used: AtomicU32,
    /// The thread that fills it, or the process that a handoff is for.
    pub owner: AtomicU32,
    /// A thread's records are one stream, which lasts across `exec`.
    pub stream: AtomicU32,
    /// The chunk's place in its stream.
    pub sequence: AtomicU32,
}

impl Chunk {
    pub fn is(&self, state: State) -> bool {
        self.state.load(Ordering::Acquire) == state as u32
    }

    pub fn set(&self, state: State) {
        self.state.store(state as u32, Ordering::Release);
    }
}

/// All zeros is an empty session.
#[repr(C, align(4096))]
pub struct Session {
    /// Roughly; the interposer uses it only for thresholds.
    pub ticks_per_us: AtomicU64,
    /// Streams handed out so far.
    pub streams: AtomicU32,
    failure: AtomicU32,
    /// A syscall's number.
    pub forbidden_call: AtomicU32,
    /// By how much the real limits on address space are above those that the target sees.
    pub address_allowance: AtomicU64,
    /// No chunk at or above this index has been used.
    high_water: AtomicU32,
    /// The session neither records nor emulates, and holds a [`Trial`].
    pub is_trial: AtomicBool,
    pub emulation: Emulation,
    pub ecalls: Symbols,
    chunks: [Chunk; CHUNKS],
    data: [Data; CHUNKS],
    pub samples: Samples,
}

#[repr(C, align(4096))]
struct Data(UnsafeCell<[u8; CHUNK_BYTES]>);

// SAFETY: a chunk's state says who may touch its data, the plan is written before the session is
// shared, and everything else is atomic.
unsafe impl Sync for Session {}

impl Session {
    /// Takes the lowest free chunk.
    pub fn claim(&self) -> Option<usize> {
        let index = self.chunks.iter().position(|chunk| {
            let (free, claimed) = (State::Free as u32, State::Claimed as u32);
            chunk.is(State::Free)
                && (chunk.state)
                    .compare_exchange(free, claimed, Ordering::Acquire, Ordering::Relaxed)
                    .is_ok()
        })?;
        self.high_water
            .fetch_max(index as u32 + 1, Ordering::Release);
        Some(index)
    }

    /// Every chunk that has ever been claimed.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks[..CHUNKS.min(self.high_water.load(Ordering::Acquire) as usize)]
    }

    pub fn chunk(&self, index: usize) -> &Chunk {
        &self.chunks[index]
    }

    /// The chunk's [`CHUNK_BYTES`] bytes, aligned to a page.
    pub fn data(&self, index: usize) -> *mut u8 {
        self.data[index].0.get().cast()
    }

    /// Where an emulated thread that holds the chunk counts. A handoff does not reach this far.
    pub fn counts(&self, index: usize) -> *mut Counts {
        self.data(index)
            .wrapping_add(CHUNK_BYTES - size_of::<Counts>())
            .cast()
    }

    /// A trial uses chunks only for handoffs, so it has the upper half of them for itself.
    pub fn trial(&self) -> Option<&Trial> {
        const { assert!(size_of::<Trial>() <= CHUNKS / 2 * CHUNK_BYTES) };
        let start = self.data[CHUNKS / 2..].as_ptr().cast();
        // SAFETY: it fits and is aligned, zeros are a value of it, and all of it is in cells.
        (self.is_trial.load(Ordering::Acquire)).then(|| unsafe { &*start })
    }

    /// Where in its file a process that cannot map it reports its failure.
    pub const FAILURE_OFFSET: usize = core::mem::offset_of!(Self, failure);

    /// Only the first failure is kept.
    pub fn fail(&self, failure: Failure) {
        let _ =
            (self.failure).compare_exchange(0, failure as u32, Ordering::AcqRel, Ordering::Relaxed);
    }

    pub fn failure(&self) -> Option<Failure> {
        let code = self.failure.load(Ordering::Acquire);
        Failure::ALL
            .into_iter()
            .find(|&failure| failure as u32 == code)
    }
}
