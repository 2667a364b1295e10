//! Ways to read memory, each of which stresses another part of an enclave.

pub const PAGE_BYTES: usize = 4096;
pub const LINE_BYTES: usize = 64;

/// Writes to every page, so that each has memory of its own.
pub fn populate(memory: &mut [u8]) {
    memory
        .iter_mut()
        .step_by(PAGE_BYTES)
        .for_each(|byte| *byte = 1);
}

/// Reads the first `lines` cache lines of a page. Their misses can overlap.
#[inline]
pub fn read_lines(memory: &[u8], page: usize, lines: usize) -> u64 {
    let bytes = &memory[page * PAGE_BYTES..][..lines * LINE_BYTES];
    bytes
        .iter()
        .step_by(LINE_BYTES)
        .map(|&byte| u64::from(byte))
        .sum()
}

/// Computes on one byte of each page. Every step waits for the last, so the time is steady and a
/// TLB miss is not hidden.
pub fn chain(memory: &[u8], mut state: u64) -> u64 {
    for (index, page) in memory.chunks_exact(PAGE_BYTES).enumerate() {
        // Another line of each page, or they would all compete for one set of the cache.
        let line = index * LINE_BYTES % PAGE_BYTES;
        state ^= u64::from(page[line + (state >> 58) as usize]);
        for _ in 0..32 {
            state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        }
    }
    state
}

/// The first `count` items, or an error if there is no memory for them.
pub fn collect<T>(
    count: usize,
    items: impl Iterator<Item = T>,
) -> crate::kernel::Result<alloc::vec::Vec<T>> {
    let mut all = alloc::vec::Vec::new();
    all.try_reserve_exact(count)
        .map_err(|_| "there is not enough memory for the buffer")?;
    all.extend(items.take(count));
    Ok(all)
}
