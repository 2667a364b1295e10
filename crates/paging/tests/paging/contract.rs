//! What every policy must do. A new one is tested by being in the list.

use std::collections::BTreeSet;

use enclavelab_events::{Pages, Reuse, Touch};
use enclavelab_paging::{Counts, Epc, Pager};
use fastrand::Rng;

use crate::support::{Pattern, policies, replayed};

#[test]
fn it_evicts_each_page_that_it_holds_once_and_no_other() {
    for ((name, choice), one_in) in policies().flat_map(|each| [(each, 1), (each, 512)]) {
        let (mut policy, mut held) = (choice.make(one_in), BTreeSet::new());
        let marks = policy.watermarks();
        assert!(marks.low <= marks.high, "{name}");
        let mut random = Rng::with_seed(one_in);
        for step in 0..4200 {
            let page = random.u64(..100);
            match if step < 4000 { random.u8(..16) } else { 0 } {
                0 if held.is_empty() => {}
                0 => {
                    let mut victims = Vec::new();
                    policy.evict(&mut victims);
                    assert!(!victims.is_empty(), "{name} evicted nothing");
                    assert!(victims.iter().all(|page| held.remove(page)), "{name}");
                }
                _ if held.insert(page) => policy.loaded(page),
                1 | 2 if held.remove(&page) => policy.unmapped(page),
                _ => policy.used(page),
            }
        }
        assert!(held.is_empty(), "{name}");
    }
}

#[test]
fn its_counts_balance_and_it_keeps_within_the_epc() {
    let pattern = Pattern::hot_and_scan(2048, 256, 6);
    for ((name, choice), level) in policies().flat_map(|each| [(each, 0), (each, 4)]) {
        let run = || {
            let (mut epc, mut counts) = (Epc::new(choice, level), Counts::default());
            for touch in pattern.sampled(level) {
                counts += epc.touch(&touch, 512, |_| false);
                assert!(epc.resident_pages() <= 512, "{name}");
            }
            let entered = epc.touched_pages() + counts.load_backs;
            assert_eq!(entered, counts.evictions + epc.resident_pages(), "{name}");
            counts
        };
        let counts = run();
        assert!(
            0 < counts.faults && counts.faults <= counts.misses,
            "{name}"
        );
        assert!(counts.misses <= counts.load_backs, "{name}");
        assert_eq!(counts, run(), "{name} differs from run to run");
    }
}

#[test]
fn what_fits_with_room_to_spare_never_pages() {
    for (name, choice) in policies() {
        let counts = Pattern::uniform(700, 3).exact(choice, 1000);
        assert_eq!(counts, Counts::default(), "{name}");
    }
}

#[test]
fn an_open_page_stays_however_small_the_epc() {
    for ((name, choice), capacity) in policies().flat_map(|each| [(each, 0), (each, 40)]) {
        let mut epc = Epc::new(choice, 0);
        for touch in Pattern::uniform(200, 5).sampled(0) {
            let counts = epc.touch(&touch, capacity, |page| page < 8);
            assert!(touch.page >= 8 || counts.misses == 0, "{name}");
        }
    }
}

#[test]
fn a_damaged_profile_gives_figures_all_the_same() {
    let mut random = Rng::with_seed(5);
    let mut size = move || random.u64(..) >> random.u32(..64);
    for ((name, choice), is_traced) in policies().flat_map(|each| [(each, true), (each, false)]) {
        for _ in 0..4 {
            let mut event = |_| {
                let mut pages = Pages::default();
                for _ in 0..size() % 20 {
                    pages.first_touches = size();
                    pages.reuses.push(Reuse {
                        from_pages: size(),
                        to_pages: size(),
                        count: size(),
                    });
                    pages.trace.push(Touch {
                        page: size(),
                        level: (size() % 45) as u8,
                        first: size() % 4 == 0,
                        in_scan: size() % 2 == 0,
                    });
                }
                pages
            };
            let events: Vec<_> = (0..3).map(&mut event).collect();
            let pager = Pager::new(choice, size() >> 29, is_traced);
            let paged = replayed(pager, &events, size() >> 26);
            assert!(paged.faults >= 0.0 && paged.read_aheads >= 0.0, "{name}");
        }
    }
}
