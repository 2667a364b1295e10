//! Threads that share the encryption engine.

mod support;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Event, Pages, Reuse, Visits};
use enclavelab_replay::Model;
use enclavelab_replay::batch::{Replay, replay};
use support::*;

const STRETCHES: u64 = 100;
const PAGES: u64 = 1000;
/// For each page of a scan: its 64 lines, and their part of the tree.
const TRANSFERS: f64 = 81.140_625;

/// Eight cores, and an engine that one scanning thread keeps busy for this share of its time.
fn model(busy: f64) -> Model {
    Model::enclave(Settings {
        engine_transfer_ns: busy * (8 * MS) as f64 / (PAGES as f64 * TRANSFERS),
        ..settings(Calling::Exit, 8)
    })
}

fn scans(threads: u32, busy: f64) -> Replay {
    let mut recording = Recording::with_threads(threads);
    let pages = Pages {
        reuses: vec![Reuse {
            from_pages: 10_000,
            to_pages: 10_001,
            count: PAGES,
        }],
        visits: Some(Visits {
            at_edge: PAGES,
            ..Visits::default()
        }),
        ..Pages::default()
    };
    for thread in (0..STRETCHES).flat_map(|_| 0..threads) {
        recording.compute(thread, 8 * MS);
        let pages = pages.clone();
        recording.push(Event::Pages { thread, pages });
    }
    replay(recording.reader(), &model(busy), &mut |_| true).unwrap()
}

const NATIVE_NS: f64 = (STRETCHES * 8 * MS) as f64;

#[test]
fn threads_slow_down_only_once_they_saturate_the_engine() {
    for (threads, busy) in [(1, 0.3), (3, 0.3), (8, 0.3), (1, 2.0), (4, 2.0)] {
        let replay = scans(threads, busy);
        let slowdown = f64::max(f64::from(threads) * busy, 1.0);
        assert_near(replay.elapsed_ns as f64, NATIVE_NS * slowdown, 0.01);
        let waited_ns = replay.bill.added.total() + replay.overhead.engine_wait_ns;
        assert_near(
            1.0 + waited_ns / NATIVE_NS / f64::from(threads),
            slowdown,
            0.02,
        );
    }
}

#[test]
fn a_larger_team_gains_nothing_beyond_the_engines_bandwidth() {
    let team = scans(1, 0.3).team;
    for (threads, share) in [(1, 1.0), (2, 0.5), (4, 0.3), (8, 0.3)] {
        for process_each in [false, true] {
            let elapsed = team.elapsed_ns(&model(0.3), threads, process_each, &mut |_| true);
            assert_near(elapsed.unwrap(), NATIVE_NS * share, 0.03);
        }
    }
}
