//! What each calling mode's mechanism leads to.

mod support;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Call, Sysno, Wait};
use enclavelab_replay::batch::{Replay, replay};
use enclavelab_replay::{Error, Model};
use support::*;

fn try_run(recording: &Recording, settings: Settings) -> Result<Replay, Error> {
    replay(recording.reader(), &Model::enclave(settings), &mut |_| true)
}

fn run(recording: &Recording, settings: Settings) -> Replay {
    try_run(recording, settings).unwrap()
}

/// Each worker makes calls of 1 unit, with 16 units (about 50,000 cycles) of work before each.
fn workers(count: u32, calls: u32) -> Recording {
    let mut recording = Recording::with_threads(count);
    for index in 0..count * calls {
        recording.call(index % count, send(), timing(16 * US, US));
    }
    recording
}

/// A call, a sleep that the worker makes itself, and another call.
fn lull(ns: u64) -> Recording {
    let mut recording = workers(1, 1);
    let sleep = blocked(Wait::Timer, ns, timing(0, 0));
    recording.call(0, Call::new(Sysno::nanosleep), sleep);
    recording.call(0, send(), timing(0, US));
    recording
}

/// Two threads that each block until a third has made a call.
fn two_blocked() -> Recording {
    let mut recording = Recording::with_threads(3);
    let sent = recording.call(2, send(), timing(64 * US, US));
    for thread in [0, 1] {
        let wait = blocked(Wait::Peer, MS, timing(0, US));
        recording.call_after(thread, blocking_receive(2), wait, sent);
    }
    recording
}

#[test]
fn with_a_spare_core_a_call_costs_only_the_handover() {
    for calling in [Calling::Exitless, Calling::Switchless, Calling::SseSoftware] {
        let settings = Settings {
            handover_ns: 256.0,
            ..settings(calling, 2)
        };
        let replay = run(&workers(1, 100), settings);
        assert_eq!(replay.elapsed_ns, 100 * (17 * US + 256), "{calling:?}");
        // The responder polls during the work, and the worker during the call.
        assert_eq!(replay.overhead.polling_ns, replay.elapsed_ns as f64);
        assert_eq!((replay.bill.ocalls, replay.bill.exits), (100, 0));
    }
}

#[test]
fn on_two_cores_exitless_wins_with_one_worker_and_loses_with_two() {
    let elapsed = |count, calling| {
        let two_cores = Settings {
            cores: 2,
            smt: 1,
            ..desktop(calling)
        };
        run(&workers(count, 10_000), two_cores).elapsed_ns as f64
    };
    assert!(elapsed(1, Calling::Exitless) < 0.9 * elapsed(1, Calling::Exit));
    assert!(elapsed(2, Calling::Exitless) > 1.3 * elapsed(2, Calling::Exit));
}

#[test]
fn after_a_lull_an_exitless_call_waits_for_the_responders_sleep_to_end() {
    // It polls for 0.4 ms, and sleeps until 1.4, 3.4, 6.4 and 10.4 ms after the first call.
    let replay = run(&lull(8 * MS), settings(Calling::Exitless, 2));
    assert_eq!(replay.elapsed_ns, 17 * US + 10_400_000 + US);
}

#[test]
fn an_exitless_worker_that_polls_in_vain_exits_to_sleep() {
    let mut recording = Recording::with_threads(1);
    let wait = blocked(Wait::External, 512 * MS, timing(US, 0));
    recording.call(0, blocking_receive(1), wait);
    let replay = run(&recording, settings(Calling::Exitless, 2));
    assert_eq!(replay.overhead.exits, 1.0);
    assert_near(replay.overhead.polling_ns, 1e6 * 40.0, 0.001);
}

#[test]
fn too_few_exitless_responders_for_the_blocking_calls_is_a_hang() {
    let with = |responders| Settings {
        responders,
        ..settings(Calling::Exitless, 8)
    };
    // Gramine's helper takes one, and the two receivers the others.
    let Err(Error::Hang { enough_responders }) = try_run(&two_blocked(), with(3)) else {
        panic!("it did not hang");
    };
    assert_eq!(enough_responders, 4);
    assert!(try_run(&two_blocked(), with(4)).is_ok());
    assert!(matches!(
        try_run(&workers(1, 1), with(1)),
        Err(Error::Hang { .. })
    ));
}

#[test]
fn switchless_falls_back_to_an_exit_instead_of_hanging() {
    let settings = Settings {
        responders: 2,
        ..settings(Calling::Switchless, 8)
    };
    let replay = run(&two_blocked(), settings);
    assert_eq!(replay.overhead.exits, 1.0);
    assert_eq!(replay.elapsed_ns, 64 * US + 20_000 * 40 + 4 * US + US);
}

#[test]
fn a_switchless_worker_pays_an_exit_to_wake_the_responder() {
    let replay = run(&lull(8 * MS), settings(Calling::Switchless, 2));
    assert_eq!(replay.overhead.exits, 1.0);
    assert_eq!(replay.elapsed_ns, 17 * US + 8 * MS + 4 * US + 4 * US);
}

#[test]
fn mn_runs_no_more_workers_at_once_than_it_has_enclave_threads() {
    let elapsed = |ethreads| {
        let settings = Settings {
            ethreads,
            sspins: 100_000,
            ..settings(Calling::Mn, 16)
        };
        run(&workers(4, 500), settings).elapsed_ns as f64
    };
    // A worker gives way during its call, so one enclave thread is never idle.
    assert_near(elapsed(1), (4 * 500 * 16 * US) as f64, 0.001);
    assert_near(elapsed(4), (500 * 17 * US) as f64, 0.001);
}

#[test]
fn mn_syscall_threads_that_sleep_too_soon_delay_calls() {
    let elapsed = |sspins| {
        let settings = Settings {
            sspins,
            sthreads: 1,
            ..desktop(Calling::Mn)
        };
        run(&workers(1, 500), settings).elapsed_ns
    };
    assert!(elapsed(100) > 2 * elapsed(10_000));
}

#[test]
fn mn_enclave_threads_exit_once_their_rounds_are_over() {
    let exits = |espin_ns| {
        let settings = Settings {
            espins: 100,
            espin_ns,
            pause_ns: 40.0,
            sspins: 100_000,
            ..settings(Calling::Mn, 4)
        };
        run(&workers(1, 50), settings).overhead.exits
    };
    // A call takes about 1 us, which outlasts 100 rounds of 4 ns but not 100 PAUSEs.
    assert!(exits(4.0) >= 50.0);
    assert_eq!(exits(0.0), 0.0);
}

#[test]
fn mn_has_a_syscall_thread_for_each_worker_unless_told_otherwise() {
    let settings = Settings {
        sthreads: 0,
        ..settings(Calling::Mn, 8)
    };
    assert!(run(&two_blocked(), settings).elapsed_ns < MS);
}

#[test]
fn sse_software_takes_its_responders_cores_from_the_workers() {
    let elapsed = |workers_per_responder| {
        let settings = Settings {
            workers_per_responder,
            ..settings(Calling::SseSoftware, 8)
        };
        run(&workers(7, 5000), settings).elapsed_ns as f64
    };
    assert_near(elapsed(7), (5000 * 17 * US) as f64, 0.01);
    assert_near(elapsed(1), (5000 * 17 * US) as f64 * 7.0 / 4.0, 0.05);
    let one_core = try_run(&workers(1, 1), settings(Calling::SseSoftware, 1));
    assert!(matches!(one_core, Err(Error::TooFewCores)));
}

#[test]
fn rpc_threads_cannot_hang_and_one_that_sleeps_makes_calls_wait() {
    let rpc = |responders, rpc_sleep_us| Settings {
        calling: Calling::Rpc,
        cores: 16,
        responders,
        rpc_sleep_us,
        ..Settings::FREE
    };
    assert!(try_run(&two_blocked(), rpc(1, 0)).is_ok());
    let elapsed = |recording: &Recording, settings| run(recording, settings).elapsed_ns;
    let (one, many) = (workers(1, 100), workers(8, 100));
    assert!(elapsed(&one, rpc(1, 100)) > elapsed(&one, rpc(1, 0)));
    assert!(elapsed(&many, rpc(1, 0)) > elapsed(&many, rpc(8, 0)));
}
