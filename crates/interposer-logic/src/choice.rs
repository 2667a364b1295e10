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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_run_has_one_page_which_the_level_before_has_too(run in 0..1u64 << 25, level in 1..10u32) {
            let pages: Vec<_> = (run << level..(run + 1) << level).filter(|&page| is_sampled(page, level)).collect();
            prop_assert_eq!(pages.len(), 1);
            prop_assert!(is_sampled(pages[0], level - 1));
        }

        #[test]
        fn listing_a_range_agrees_with_asking_each_page(start in 0..1u64 << 35, length in 0..200u64, level in 0..8u32) {
            let pages = start..start + length;
            let asked: Vec<_> = pages.clone().filter(|&page| is_sampled(page, level)).collect();
            prop_assert_eq!(any_sampled(pages.clone(), level), !asked.is_empty());
            prop_assert_eq!(sampled(pages, level).collect::<Vec<_>>(), asked);
        }
    }

    #[test]
    fn a_stride_gets_its_share_of_the_sample() {
        for stride in [2, 16, 64, 512] {
            let hits = (0..64_000)
                .filter(|step| is_sampled(step * stride, 6))
                .count();
            assert!(
                (850..1150).contains(&hits),
                "{hits} at a stride of {stride}"
            );
        }
    }
}
