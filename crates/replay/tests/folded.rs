//! A folded profile must replay as its events do.

mod support;

use std::sync::Arc;

use enclavelab_costs::{Calling, Cause, Settings};
use enclavelab_events::{Call, Sysno, Wait};
use enclavelab_replay::Model;
use enclavelab_replay::batch::{Folded, Replay, replay, replay_folded};
use support::*;

/// Each process loops over a few calls, and now and then pauses. The first waits for the rest.
fn loops(processes: u32, seed: u64) -> Recording {
    let (mut recording, mut random) = (Recording::with_threads(1), fastrand::Rng::with_seed(seed));
    for process in 1..=processes {
        let fork = recording.call(0, Call::new(Sysno::getpid), timing(US, US));
        recording.start(process, Some(fork));
    }
    for _ in 0..20_000 {
        let (thread, brief) = (random.u32(1..=processes), timing(random.u64(..4 * US), US));
        match random.u32(..4000) {
            0 => recording.compute(thread, MS),
            1 => recording.call(thread, send(), blocked(Wait::Timer, MS, brief)),
            2..2000 => recording.call(thread, on_socket(Sysno::recvfrom, 2), brief),
            _ => recording.call(thread, send(), brief),
        };
    }
    for thread in 1..=processes {
        let end = recording.end(thread);
        recording.call_after(0, Call::new(Sysno::wait4), timing(US, US), end);
    }
    recording
}

fn fold(recording: &Recording) -> Option<Arc<Folded>> {
    let folded = Folded::of(recording.reader(), &Model::default(), &mut |_| true);
    folded.unwrap().map(Arc::new)
}

fn both(recording: &Recording, model: &Model) -> [Replay; 2] {
    let folded = fold(recording).unwrap();
    [
        replay_folded(recording.reader(), &folded, model, &mut |_| true).unwrap(),
        replay(recording.reader(), model, &mut |_| true).unwrap(),
    ]
}

#[test]
fn runs_cost_what_their_calls_do() {
    for (seed, processes, calling, cores) in [
        (1, 1, Calling::Exit, 1),
        (2, 3, Calling::Exit, 4),
        (3, 1, Calling::Exitless, 4),
        (4, 3, Calling::Exitless, 16),
    ] {
        let settings = Settings {
            cores,
            refill_ns: 3000.0,
            refill_work_ns: 2000.0,
            copy_byte_ns: 1.0,
            ..desktop(calling)
        };
        for model in [Model::enclave(settings), Model::native(settings)] {
            let [folded, plain] = both(&loops(processes, seed), &model);
            assert_near(folded.elapsed_ns as f64, plain.elapsed_ns as f64, 0.005);
            let polling_ns = |replay: &Replay| 1.0 + replay.overhead.polling_ns;
            assert_near(polling_ns(&folded), polling_ns(&plain), 0.02);
            for cause in Cause::ALL {
                let added_ns = |replay: &Replay| 1.0 + replay.bill.added[cause];
                assert_near(added_ns(&folded), added_ns(&plain), 0.001);
            }
            let counts = |replay: &Replay| -> Vec<_> {
                let lines = replay.bill.by_syscall.iter();
                lines.map(|line| (line.calls, line.ocalls)).collect()
            };
            assert_eq!(counts(&folded), counts(&plain));
        }
    }
}

#[test]
fn impatient_pollers_and_other_modes_get_every_event() {
    let impatient = Settings {
        exitless_responder_spins: 50,
        ..desktop(Calling::Exitless)
    };
    for settings in [impatient, desktop(Calling::Switchless)] {
        let [folded, plain] = both(&loops(1, 5), &Model::enclave(settings));
        assert_eq!(
            (folded.elapsed_ns, folded.overhead),
            (plain.elapsed_ns, plain.overhead)
        );
    }
}

#[test]
fn a_call_that_another_process_waits_for_is_never_hidden_in_a_run() {
    let mut recording = Recording::with_threads(1);
    recording.start(1, None);
    let sends: Vec<_> = (0..10)
        .map(|_| recording.call(0, send(), timing(US, US)))
        .collect();
    recording.call_after(1, blocking_receive(2), timing(US, US), sends[5]);
    assert!(fold(&recording).is_none());
}

#[test]
fn threads_that_share_locks_are_not_folded() {
    assert!(fold(&Recording::with_threads(2)).is_none());
}
