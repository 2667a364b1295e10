use enclavelab_events::PAGE_BYTES;
use enclavelab_tracker::{Region, Space};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PAGES: u64 = 32;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A change maps a path over some pages, or with no path unmaps them.
    #[test]
    fn it_agrees_with_a_table_of_pages(changes in vec((0..PAGES, 0..PAGES, any::<Option<u32>>()), 0..30)) {
        let (mut space, mut table) = (Space::default(), [None; 2 * PAGES as usize]);
        for (first, count, path) in changes {
            let (start, bytes) = (first * PAGE_BYTES, count * PAGE_BYTES);
            match path {
                Some(path) => space.map(start, Region { bytes, path, ..Region::default() }),
                None => space.unmap(start..start + bytes),
            }
            table[first as usize..][..count as usize].fill(path);

            prop_assert_eq!(space.mapped_bytes(), table.iter().flatten().count() as u64 * PAGE_BYTES);
            for (page, &path) in (0..).zip(&table) {
                prop_assert_eq!(space.at(page * PAGE_BYTES).map(|(_, region)| region.path), path);
                prop_assert_eq!(space.code_at(page * PAGE_BYTES + 9).map(|region| region.path), path);
            }
        }
    }
}
