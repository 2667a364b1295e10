//! The encryption engine, at 1 ns a transfer, so that its time counts the lines that it moves.

use enclavelab_costs::{Cause, Price, Pricer, Settings, Stretch};
use enclavelab_events::{Pages, Reuse, Visits};

use crate::support::MIB;

const ENGINE: Settings = Settings {
    engine_transfer_ns: 1.0,
    ..Settings::FREE
};
/// A page's 8 lines of MACs, its 8 of versions, and its share of three levels of counters.
const TREE: f64 = 16.0 + 1.0 + 1.0 / 8.0 + 1.0 / 64.0;
const READ_SCAN: [u64; 3] = [1000, 0, 0];
const WRITE_SCAN: [u64; 3] = [1000, 1000, 0];

fn visits(count: u64, bytes: u64, kinds: Option<[u64; 3]>) -> Pages {
    Pages {
        reuses: vec![Reuse {
            from_pages: bytes / 4096 - 1,
            to_pages: bytes / 4096,
            count,
        }],
        visits: kinds.map(|[at_edge, edge_writes, scattered_writes]| Visits {
            at_edge,
            edge_writes,
            scattered_writes,
        }),
        ..Pages::default()
    }
}

fn during(user_ns: u64) -> Stretch {
    Stretch {
        user_ns,
        epc_pages: u64::MAX,
        cache_misses: None,
    }
}

/// Of 1,000 visits that take `each_ns`.
fn price(settings: Settings, bytes: u64, kinds: Option<[u64; 3]>, each_ns: u64) -> Price {
    Pricer::new(&settings).pages(&visits(1000, bytes, kinds), during(1000 * each_ns))
}

fn transfers(bytes: u64, kinds: [u64; 3], each_ns: u64) -> f64 {
    price(ENGINE, bytes, Some(kinds), each_ns).engine_ns / 1000.0
}

#[test]
fn a_scan_that_writes_fetches_the_tree_twice_and_stores_it() {
    assert_eq!(transfers(64 * MIB, READ_SCAN, 200), 64.0 + TREE);
    assert_eq!(transfers(64 * MIB, WRITE_SCAN, 200), 128.0 + 3.0 * TREE);
    assert_eq!(transfers(4 * MIB, WRITE_SCAN, 200), 0.0);
}

#[test]
fn a_lone_miss_walks_the_levels_that_the_engines_cache_lacks() {
    // Of 1,024 lines, the top level takes 256, which leaves 768 for the 2,048 of the next.
    let tree = 3.0 + (1.0 - 768.0 / 2048.0);
    assert_eq!(transfers(64 * MIB, [0, 0, 0], 5000), 1.0 + tree);
    assert_eq!(transfers(64 * MIB, [0, 0, 1000], 5000), 2.0 + 3.0 * tree);
    assert_eq!(transfers(16 * MIB, [0, 0, 0], 5000), 4.0 - 448.0 / 4096.0);
    // No scan is this quick: it reads the first line of each page.
    assert_eq!(transfers(64 * MIB, READ_SCAN, 20), 1.0 + tree);
}

#[test]
fn random_visits_that_meet_an_edge_by_chance_are_no_scan() {
    let lone = transfers(64 * MIB, [0, 0, 0], 5000);
    assert_eq!(transfers(64 * MIB, [31, 0, 0], 5000), lone);
    // The emulator prices each sample by itself.
    let mut pricer = Pricer::new(&ENGINE);
    let each = |index: u64| {
        let pages = visits(1, 64 * MIB, Some([u64::from(index % 32 == 31), 0, 0]));
        pricer.pages(&pages, during(5000)).engine_ns
    };
    let mean = (0..3200).map(each).sum::<f64>() / 3200.0;
    assert!((lone..1.1 * lone).contains(&mean), "{mean}");
}

#[test]
fn a_write_that_follows_an_earlier_events_read_costs_the_same() {
    let mut pricer = Pricer::new(&ENGINE);
    let reads = pricer.pages(&visits(1000, 64 * MIB, Some(READ_SCAN)), during(200_000));
    let writes = pricer.pages(&visits(0, 64 * MIB, Some([0, 1000, 0])), during(0));
    let together = price(ENGINE, 64 * MIB, Some(WRITE_SCAN), 200);
    assert_eq!(reads.engine_ns + writes.engine_ns, together.engine_ns);
}

#[test]
fn a_thread_waits_only_for_what_its_own_work_does_not_hide() {
    let waited = |each_ns| price(ENGINE, 64 * MIB, Some(WRITE_SCAN), each_ns).inside[Cause::Memory];
    assert_eq!(waited(100), 1000.0 * (128.0 + 3.0 * TREE - 100.0));
    assert_eq!(waited(200), 0.0);
}

#[test]
fn the_time_lost_to_store_bypass_hides_the_engine_too() {
    let settings = Settings {
        store_bypass_share: 0.5,
        ..ENGINE
    };
    let waited = price(settings, 64 * MIB, Some(WRITE_SCAN), 100).inside[Cause::Memory];
    assert_eq!(waited, 1000.0 * (128.0 + 3.0 * TREE - 150.0));
}

#[test]
fn the_assumed_share_of_writes_stands_in_only_where_they_were_not_seen() {
    let engine_ns = |write_share, kinds| {
        let settings = Settings {
            write_share,
            ..ENGINE
        };
        price(settings, 64 * MIB, kinds, 400).engine_ns
    };
    assert_eq!(engine_ns(0.0, None), engine_ns(1.0, Some(READ_SCAN)));
    assert_eq!(engine_ns(1.0, None), engine_ns(0.0, Some(WRITE_SCAN)));
}
