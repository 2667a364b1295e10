//! The three policies on patterns whose answers are known, and samples against the whole.

use enclavelab_paging::Pager;

use crate::support::{Pattern, policy, replayed};

/// 16 MiB.
const EPC: u64 = 4096;

fn assert_near(found: f64, wanted: f64, share: f64, what: &str) {
    let is_near = (found - wanted).abs() <= share * wanted;
    assert!(is_near, "{what}: {found}, against {wanted}");
}

#[test]
fn a_loop_just_larger_than_the_epc_misses_every_page() {
    let pattern = Pattern::cycle(EPC + EPC / 16, 4);
    let all = pattern.accesses.len() as u64;
    assert_eq!(pattern.exact(policy("lru"), EPC).faults, all);
    assert_eq!(pattern.exact(policy("clock"), EPC).faults, all);
    let prefetch = pattern.exact(policy("prefetch"), EPC);
    assert_near(prefetch.faults as f64, all as f64 / 16.0, 0.02, "faults");
    assert_near(prefetch.load_backs as f64, all as f64, 0.02, "load-backs");
}

#[test]
fn uniform_accesses_miss_the_share_that_does_not_fit_under_any_policy() {
    let pattern = Pattern::uniform(4 * EPC, 2);
    for name in ["lru", "clock", "prefetch"] {
        let counts = pattern.exact(policy(name), EPC);
        let missed = 0.75 * pattern.accesses.len() as f64;
        assert_near(counts.faults as f64, missed, 0.02, name);
        assert_near(counts.load_backs as f64, missed, 0.02, name);
    }
}

#[test]
fn the_driver_keeps_between_32_and_64_pages_free() {
    let faults = |pages, name| Pattern::cycle(pages, 1).exact(policy(name), EPC).faults;
    assert_eq!((faults(EPC - 32, "clock"), faults(EPC, "lru")), (0, 0));
    assert_eq!(faults(EPC - 31, "clock"), EPC - 31);
}

#[test]
fn a_sample_with_gaps_agrees_with_the_whole() {
    let patterns = [
        ("loop", Pattern::cycle(EPC + EPC / 8, 16)),
        ("uniform", Pattern::uniform(2 * EPC, 12)),
        ("hot", Pattern::hot_and_scan(3 * EPC, EPC / 4, 12)),
    ];
    for (shape, pattern) in patterns {
        let recordings = [1, 2].map(|traced_every| pattern.recorded(5, traced_every));
        for name in ["lru", "clock", "prefetch"] {
            let exact = pattern.exact(policy(name), EPC);
            // Against all the load-backs, since prefetch leaves few faults.
            let slack = 0.08 * exact.load_backs as f64;
            for (events, is_traced) in [(0, true), (1, true), (0, false)] {
                let pager = Pager::new(policy(name), pattern.pages, is_traced);
                let paged = replayed(pager, &recordings[events], EPC);
                let what = format!("{shape} under {name}, {events} {is_traced}: {paged:?}");
                let load_backs = paged.faults + paged.read_aheads;
                assert_near(load_backs, exact.load_backs as f64, 0.08, &what);
                // Reuse distances alone do not show a scan among other accesses.
                if is_traced || (shape, name) != ("hot", "prefetch") {
                    let off = (paged.faults - exact.faults as f64).abs();
                    assert!(off <= slack, "{what}, against {exact:?}");
                }
            }
        }
    }
}
