//! Small replays, worked by hand.

mod support;

use enclavelab_costs::{Calling, Cause, Settings};
use enclavelab_events::{Call, Event, Pages, Reuse, Sysno, Wait};
use enclavelab_replay::batch::{Replay, replay, replay_within};
use enclavelab_replay::{Error, Model};
use support::*;

fn run(recording: &Recording, model: Model) -> Replay {
    replay(recording.reader(), &model, &mut |_| true).unwrap()
}

fn native_ns(recording: &Recording, cores: u32) -> u64 {
    run(recording, Model::native(settings(Calling::Exit, cores))).elapsed_ns
}

#[test]
fn each_call_adds_one_exit() {
    let mut recording = Recording::with_threads(1);
    for _ in 0..100 {
        recording.call(0, send(), timing(8 * US, 2 * US));
    }
    let enclave = run(&recording, Model::enclave(settings(Calling::Exit, 1)));
    assert_eq!(native_ns(&recording, 1), 1000 * US);
    assert_eq!(enclave.elapsed_ns, 1400 * US);
    assert_eq!((enclave.bill.ocalls, enclave.bill.exits), (100, 100));
    assert_eq!(enclave.bill.added[Cause::Transitions], (400 * US) as f64);
    let line = enclave.bill.by_syscall[Sysno::sendto.id() as usize];
    assert_eq!((line.calls, line.added_ns), (100, (400 * US) as f64));
}

#[test]
fn timers_and_disks_are_kept_and_preemption_is_dropped() {
    let mut recording = Recording::with_threads(1);
    for wait in [Wait::Timer, Wait::Disk, Wait::External] {
        let mut timing = blocked(wait, 8 * MS, timing(MS, 0));
        timing.work.preempted_ns = 64 * MS;
        recording.call(0, blocking_receive(1), timing);
    }
    assert_eq!(native_ns(&recording, 1), 27 * MS);
    let twice_as_fast = Settings {
        cpu_speed: 2.0,
        ..Settings::FREE
    };
    let faster = run(&recording, Model::native(twice_as_fast));
    assert_eq!(faster.elapsed_ns, 24 * MS + 3 * MS / 2);
}

#[test]
fn a_wait_for_a_peer_lasts_until_the_peer_gets_there() {
    let mut recording = Recording::with_threads(2);
    let sent = recording.call(0, send(), timing(8 * MS, 0));
    let recorded = blocked(Wait::Peer, 512 * MS, timing(MS, 0));
    recording.call_after(1, blocking_receive(2), recorded, sent);
    recording.compute(1, 2 * MS);
    assert_eq!(native_ns(&recording, 2), 10 * MS);

    let slow_to_wake = Settings {
        wake_latency_ns: 500.0,
        ..settings(Calling::Exit, 2)
    };
    // The sender's exit, the wake-up, and the half of the receiver's exit that comes after it.
    let enclave = run(&recording, Model::enclave(slow_to_wake));
    assert_eq!(enclave.elapsed_ns, 10 * MS + 4 * US + 500 + 2 * US);
}

#[test]
fn threads_run_side_by_side_only_where_there_are_cores() {
    let mut recording = Recording::with_threads(1);
    let made = recording.call(0, Call::new(Sysno::getpid), timing(4 * MS, 0));
    let children = [(); 4].map(|()| recording.start(0, Some(made)));
    for child in children {
        recording.compute(child, 16 * MS);
    }
    assert_eq!(native_ns(&recording, 4), 20 * MS);
    assert_eq!(native_ns(&recording, 1), 68 * MS);
}

#[test]
fn a_global_lock_serialises() {
    let mut recording = Recording::with_threads(4);
    for index in 0..4000 {
        recording.call(index % 4, send(), timing(US, 0));
    }
    let locked = Settings {
        ocall_ns: 0.0,
        pointer_check_ns: 3.0 * US as f64,
        ..settings(Calling::Exit, 4)
    };
    let enclave = run(&recording, Model::enclave(locked));
    let under_lock_ns = enclave.bill.added.total();
    assert!(under_lock_ns >= (4000 * 3 * US) as f64);
    assert_near(enclave.elapsed_ns as f64, under_lock_ns, 0.02);
    assert!(enclave.overhead.lock_wait_ns > under_lock_ns);
}

#[test]
fn a_sleep_beyond_the_lookahead_starts_when_it_did() {
    let mut recording = Recording::with_threads(2);
    for _ in 0..4096 {
        recording.compute(1, 16 * US);
    }
    let sleep = blocked(Wait::Timer, 64 * MS, timing(0, 0));
    recording.call(0, Call::new(Sysno::nanosleep), sleep);
    let model = Model::native(settings(Calling::Exit, 2));
    let replay = replay_within(64, recording.reader(), &model, &mut |_| true).unwrap();
    assert_eq!(replay.elapsed_ns, 64 * MS);
}

#[test]
fn a_thread_that_dozes_until_it_is_killed_does_not_set_the_time() {
    let mut recording = Recording::with_threads(2);
    let sleep = blocked(Wait::Timer, 64 * MS, timing(0, 0));
    recording.call(1, Call::new(Sysno::nanosleep), sleep);
    recording.compute(0, 16 * MS);
    assert_eq!(native_ns(&recording, 2), 16 * MS);
}

#[test]
fn page_accesses_beyond_the_epc_fault() {
    let mut recording = Recording::with_threads(1);
    recording.compute(0, MS);
    let reuses = vec![Reuse {
        from_pages: 0,
        to_pages: 1024,
        count: 1000,
    }];
    let pages = Pages {
        first_touches: 0,
        reuses,
        ..Pages::default()
    };
    recording.push(Event::Pages { thread: 0, pages });
    let small = Settings {
        epc_bytes: 1 << 20,
        epc_fault_ns: 10_000.0,
        ..Settings::FREE
    };
    let enclave = run(&recording, Model::enclave(small));
    assert_eq!(enclave.bill.epc_faults, 750.0);
    assert_eq!(enclave.elapsed_ns, MS + 7_500_000);
}

#[test]
fn the_timeline_is_coarse_and_ends_with_the_whole_bill() {
    let mut recording = Recording::with_threads(1);
    for _ in 0..5000 {
        recording.call(0, send(), timing(MS, 0));
    }
    let bill = run(&recording, Model::enclave(settings(Calling::Exit, 1))).bill;
    assert!((20..=48).contains(&bill.timeline.len()));
    let last = bill.timeline.last().unwrap();
    assert_eq!((last.end_ns, last.added), (5000 * MS, bill.added));
}

#[test]
fn progress_can_stop_a_replay() {
    let mut recording = Recording::with_threads(1);
    for _ in 0..50_000 {
        recording.compute(0, MS);
    }
    let result = replay(recording.reader(), &Model::default(), &mut |_| false);
    assert!(matches!(result, Err(Error::Interrupted)));
}

#[test]
fn events_after_a_threads_end_are_damage() {
    let mut recording = Recording::with_threads(1);
    recording.end(0);
    recording.compute(0, MS);
    let result = replay(recording.reader(), &Model::default(), &mut |_| true);
    assert!(matches!(result, Err(Error::Profile(_))));
}
