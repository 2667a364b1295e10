//! Copies of the target's stacks. They may hold secrets, so they stay in this memory and are never
//! spooled: a thread's records only say where they are.
//!
//! A copy is a list of blocks, and shares those that have not changed since the thread's last.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

pub const BLOCK_BYTES: usize = 256;
const BLOCK_WORDS: usize = BLOCK_BYTES / 8;
/// Only what is used takes memory.
const WORDS: usize = (128 << 20) / 8;
/// Past this, sampling is halved for each further step, so that the room lasts for any job.
const FREE_WORDS: u64 = (48 << 20) / 8;
const STEP_WORDS: u64 = (4 << 20) / 8;
const HEADER_WORDS: usize = 6;

/// All zeros is empty, and off. A place is the index of a word, and 0 is none.
#[repr(C, align(64))]
pub struct Samples {
    pub is_on: AtomicBool,
    /// About how many calls, clock reads and sampled page accesses the job has made.
    pub events: [AtomicU64; 3],
    used: AtomicU64,
    words: [AtomicU64; WORDS],
}

/// Where a thread was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// Within the instruction.
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
    /// It begins with the block that `sp` is in.
    pub stack: Blocks,
    /// It begins with the block that `bp` is in, where that is on another stack.
    pub at_bp: Blocks,
    /// What an interpreter says of its own frames.
    pub interpreted: Blocks,
}

/// The place of a list of blocks, and how many of their bytes count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    pub list: u32,
    pub bytes: u32,
}

impl Samples {
    /// How many times sampling must be halved.
    pub fn crowding(&self) -> u32 {
        let used = self.used.load(Relaxed).min(WORDS as u64);
        (used.saturating_sub(FREE_WORDS) / STEP_WORDS) as u32
    }

    fn at(&self, place: u32, words: usize) -> Option<&[AtomicU64]> {
        let found = self.words.get(place as usize..place as usize + words);
        found.filter(|_| place != 0)
    }

    fn allocate(&self, words: usize) -> Option<(u32, &[AtomicU64])> {
        let place = u32::try_from(self.used.fetch_add(words as u64, Relaxed) + 1).ok()?;
        Some((place, self.at(place, words)?))
    }

    /// A place for a sample, which [`Samples::put`] fills.
    pub fn reserve(&self) -> Option<u32> {
        Some(self.allocate(HEADER_WORDS)?.0)
    }

    /// Gives the block's place. `last` is where one that may be equal was kept.
    pub fn keep(&self, block: &[u8; BLOCK_BYTES], last: &Cell<u32>) -> Option<u32> {
        let new = block.as_chunks().0.iter().map(|&b| u64::from_ne_bytes(b));
        let is_same = |old: &[AtomicU64]| old.iter().map(|word| word.load(Relaxed)).eq(new.clone());
        if !self.at(last.get(), BLOCK_WORDS).is_some_and(is_same) {
            let (place, room) = self.allocate(BLOCK_WORDS)?;
            (room.iter().zip(new)).for_each(|(word, value)| word.store(value, Relaxed));
            last.set(place);
        }
        Some(last.get())
    }

    /// Joins blocks, of which the first `bytes` count.
    pub fn list(&self, places: &[u32], bytes: usize) -> Blocks {
        let room = (!places.is_empty()).then(|| self.allocate(places.len().div_ceil(2)));
        let Some((list, room)) = room.flatten() else {
            return Blocks::default();
        };
        for (word, pair) in room.iter().zip(places.chunks(2)) {
            word.store(join(pair[0], pair[pair.len() - 1]), Relaxed);
        }
        let bytes = bytes.min(places.len() * BLOCK_BYTES) as u32;
        Blocks { list, bytes }
    }

    pub fn put(&self, place: u32, sample: &Sample) {
        let [stack, at_bp, interpreted] = [sample.stack, sample.at_bp, sample.interpreted]
            .map(|blocks| join(blocks.list, blocks.bytes));
        // `ip` is last, since it says that the sample is whole.
        let values = [stack, at_bp, interpreted, sample.sp, sample.bp, sample.ip];
        let room = self.at(place, HEADER_WORDS).unwrap_or_default();
        (room.iter().zip(values)).for_each(|(word, value)| word.store(value, Release));
    }

    /// `None` if the thread was killed before it had finished.
    pub fn get(&self, place: u32) -> Option<Sample> {
        let room = self.at(place, HEADER_WORDS)?;
        let ip = Some(room[5].load(Acquire)).filter(|&ip| ip != 0)?;
        let [stack, at_bp, interpreted] = [0, 1, 2].map(|index| {
            let [list, bytes] = split(&room[index]);
            Blocks { list, bytes }
        });
        Some(Sample {
            ip,
            sp: room[3].load(Relaxed),
            bp: room[4].load(Relaxed),
            stack,
            at_bp,
            interpreted,
        })
    }

    /// Passes the bytes to `take`, in order.
    pub fn read(&self, blocks: Blocks, mut take: impl FnMut(&[u8])) {
        let mut left = blocks.bytes as usize;
        let list = self.at(blocks.list, left.div_ceil(2 * BLOCK_BYTES));
        let places = list.unwrap_or_default().iter().flat_map(split);
        for words in places.map_while(|place| self.at(place, BLOCK_WORDS)) {
            let block: [_; BLOCK_WORDS] =
                core::array::from_fn(|index| words[index].load(Relaxed).to_ne_bytes());
            take(&block.as_flattened()[..left.min(BLOCK_BYTES)]);
            left = left.saturating_sub(BLOCK_BYTES);
        }
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn split(word: &AtomicU64) -> [u32; 2] {
    let word = word.load(Relaxed);
    [word as u32, (word >> 32) as u32]
}
