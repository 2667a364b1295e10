//! What holds for any profile.

mod support;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Call, Sysno, Wait};
use enclavelab_replay::batch::{Replay, replay_within};
use enclavelab_replay::server::{Scenario, Server};
use enclavelab_replay::{Error, Model};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::*;

/// Threads and processes that come and go, sleep, and wait for any earlier event.
fn recordings() -> impl Strategy<Value = Recording> {
    let action = (0..12u8, any::<u32>(), 0..200 * US, any::<usize>());
    prop::collection::vec(action, 0..80).prop_map(|actions| {
        let mut recording = Recording::with_threads(1);
        let (mut alive, mut processes) = (vec![(0, 0)], 1);
        recording.window(10 * MS, |recording| {
            for (action, pick, ns, earlier) in actions {
                let place = pick as usize % alive.len();
                let ((thread, process), earlier) = (alive[place], earlier % recording.events.len());
                let time = timing(ns, ns / 8);
                match action {
                    0 => alive.push((recording.start(process, Some(earlier)), process)),
                    1 => {
                        alive.push((recording.start(processes, Some(earlier)), processes));
                        processes += 1;
                    }
                    2 if alive.len() > 1 => _ = recording.end(alive.swap_remove(place).0),
                    3 => _ = recording.compute(thread, ns * 30),
                    4 => {
                        let sleep = blocked(Wait::Timer, ns * 10, time);
                        recording.call(thread, Call::new(Sysno::nanosleep), sleep);
                    }
                    5..=8 => {
                        let wait = blocked(Wait::ALL[usize::from(action) - 4], ns, time);
                        recording.call_after(thread, blocking_receive(1), wait, earlier);
                    }
                    9 => _ = recording.call(thread, blocking_receive(1), time),
                    _ => _ = recording.call(thread, send(), time),
                }
            }
        });
        recording
    })
}

fn machines() -> impl Strategy<Value = Settings> {
    (prop::sample::select(Calling::ALL), 2..5u32, 1..3u32).prop_map(|(calling, cores, smt)| {
        Settings {
            cores,
            smt,
            pointer_check_ns: 2000.0,
            ..desktop(calling)
        }
    })
}

fn run(recording: &Recording, model: &Model, lookahead: usize) -> Result<Replay, Error> {
    replay_within(lookahead, recording.reader(), model, &mut |_| true)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn every_mode_finishes_with_any_lookahead_and_does_so_the_same_way_twice(
        recording in recordings(), settings in machines(), lookahead in 1..100usize
    ) {
        let model = Model::enclave(settings);
        let [first, second] = [(); 2].map(|()| run(&recording, &model, lookahead).unwrap());
        prop_assert_eq!((first.elapsed_ns, first.overhead), (second.elapsed_ns, second.overhead));
    }

    #[test]
    fn few_responders_finish_or_report_a_hang(
        recording in recordings(), settings in machines(), responders in 1..4u32
    ) {
        let model = Model::enclave(Settings { responders, sthreads: responders, ..settings });
        match run(&recording, &model, 1000) {
            Err(Error::Hang { enough_responders: responders }) => {
                prop_assert!(matches!(settings.calling, Calling::Exitless | Calling::Mn));
                let model = Model::enclave(Settings { responders, sthreads: responders, ..settings });
                prop_assert!(run(&recording, &model, 1000).is_ok());
            }
            other => prop_assert!(other.is_ok(), "{other:?}"),
        }
    }

    #[test]
    fn on_one_core_the_time_is_the_bill(
        work in prop::collection::vec((0..3u32, 0..MS, any::<usize>()), 1..60)
    ) {
        let mut recording = Recording::with_threads(3);
        for (thread, ns, earlier) in work {
            let earlier = earlier % recording.events.len();
            recording.call_after(thread, blocking_receive(1), timing(ns, ns / 4), earlier);
        }
        let model = Model::enclave(settings(Calling::Exit, 1));
        let Replay { elapsed_ns, bill, .. } = run(&recording, &model, 16).unwrap();
        prop_assert!((elapsed_ns as f64 - bill.native_ns - bill.added.total()).abs() < 100.0);
    }

    #[test]
    fn with_cores_to_spare_dearer_exits_never_shorten_a_run(
        recording in recordings(), ocall_ns in 0.0..1e5, more_ns in 0.0..1e5
    ) {
        let elapsed = |ocall_ns| {
            let model = Model::enclave(Settings { ocall_ns, ..settings(Calling::Exit, 128) });
            run(&recording, &model, 1000).unwrap().elapsed_ns
        };
        prop_assert!(elapsed(ocall_ns) <= elapsed(ocall_ns + more_ns) + 100);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_window_with_a_request_has_a_peak(
        recording in recordings(), settings in machines(), connections in 1..20u32
    ) {
        let model = Model::enclave(settings);
        let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
        let scenario = Scenario { connections: Some(connections), ..Scenario::default() };
        match server.simulate(&settings, &scenario, &mut |_| true) {
            Ok(peak) => prop_assert!(peak.elapsed_ns.is_finite() && peak.elapsed_ns > 0.0),
            Err(error) => prop_assert!(server.window.requests == 0, "{error}"),
        }
    }
}
