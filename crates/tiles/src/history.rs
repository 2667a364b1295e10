//! Why a cache does not hold a line: two bits for each line near one that it has held.

use rustc_hash::FxHashMap;

const BLOCK_LINES: u64 = 512;
const RECENT: usize = 8;
/// Blocks for all caches together, about 200 MB. A cache that has used up its share forgets its
/// past, and so counts some later misses as cold.
const BUDGET: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Loss {
    NeverHeld,
    Evicted,
    Shared,
    Included,
}

pub(crate) struct History {
    blocks: Vec<[u8; BLOCK_LINES as usize / 4]>,
    index: FxHashMap<u64, u32>,
    /// Spares the hash table while a few streams run.
    recent: [(u64, u32); RECENT],
    share: usize,
}

impl History {
    pub fn new(caches: usize) -> History {
        History {
            blocks: Vec::new(),
            index: FxHashMap::default(),
            recent: [(u64::MAX, 0); RECENT],
            share: BUDGET / caches,
        }
    }

    /// Notes a loss, and returns the one noted before as a number.
    #[inline(always)]
    pub fn replace(&mut self, line: u64, loss: Loss) -> usize {
        let number = line / BLOCK_LINES;
        let way = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT.ilog2())) as usize;
        if self.recent[way].0 != number {
            self.recent[way] = (number, self.block(number));
        }
        let byte = &mut self.blocks[self.recent[way].1 as usize][(line % BLOCK_LINES / 4) as usize];
        let shift = line % 4 * 2;
        let before = *byte >> shift & 3;
        *byte ^= (before ^ loss as u8) << shift;
        before.into()
    }

    #[inline(never)]
    fn block(&mut self, number: u64) -> u32 {
        if let Some(&block) = self.index.get(&number) {
            return block;
        }
        if self.blocks.len() == self.share {
            self.blocks.clear();
            self.index.clear();
            self.recent = [(u64::MAX, 0); RECENT];
        }
        let block = self.blocks.len() as u32;
        self.blocks.push([0; BLOCK_LINES as usize / 4]);
        self.index.insert(number, block);
        block
    }
}
