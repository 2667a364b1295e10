//! Which pages are sampled: at level `n`, exactly one in each aligned run of `2^n`.
//!
//! Each level keeps one of every two pages of the level before, so thinning a sample loses
//! nothing that is known about the pages that stay.

use core::ops::Range;

/// Which half of a run holds its sampled page.
#[inline(always)]
fn half(level: u32, run: u64) -> u64 {
    let mixed = (run << 6 | u64::from(level)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 63
}

#[inline(always)]
pub fn is_sampled(page: u64, level: u32) -> bool {
    (1..=level).all(|level| page >> (level - 1) & 1 == half(level, page >> level))
}

/// The sampled pages among `pages`, in order.
#[inline(always)]
pub fn sampled(pages: Range<u64>, level: u32) -> impl Iterator<Item = u64> {
    let runs = pages.start >> level..pages.end.div_ceil(1 << level);
    let descend = move |run| {
        (1..=level)
            .rev()
            .fold(run, |run, level| run << 1 | half(level, run))
    };
    runs.map(descend).filter(move |page| pages.contains(page))
}

#[inline(always)]
pub fn any_sampled(pages: Range<u64>, level: u32) -> bool {
    sampled(pages, level).next().is_some()
}
