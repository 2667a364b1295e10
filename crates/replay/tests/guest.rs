//! A confidential guest pays for its sleeps, and little while it is busy.

mod support;

use enclavelab_costs::{Cause, Runtime, Settings};
use enclavelab_events::{Call, CallFlags, Kind, Object, Route, Sysno, Wait};
use enclavelab_replay::Model;
use enclavelab_replay::batch::{Replay, replay};
use enclavelab_replay::server::{Peak, Scenario, Server};
use support::*;

const EXIT: f64 = 4.0 * US as f64;
const WAKE: f64 = 20.0 * US as f64;
const TIMES: u32 = 1000;

fn guest(cores: u32) -> Settings {
    Settings {
        runtime: Runtime::Vm,
        cores,
        vm_exit_ns: EXIT,
        vm_wake_ns: WAKE,
        vm_batch_ns: 160.0 * US as f64,
        ..Settings::FREE
    }
}

/// The guest's replay, and how much longer it takes than a plain VM's, for each of `TIMES`.
fn run(recording: &Recording, settings: Settings) -> (Replay, f64) {
    let [plain, guest] = [Model::native(settings), Model::enclave(settings)]
        .map(|model| replay(recording.reader(), &model, &mut |_| true).unwrap());
    assert_eq!(plain.overhead.guest, Default::default());
    let added_ns = guest.elapsed_ns as f64 - plain.elapsed_ns as f64;
    (guest, added_ns / f64::from(TIMES))
}

fn naps(threads: u32, sleep_ns: u64) -> Recording {
    let mut recording = Recording::with_threads(threads);
    for index in 0..TIMES * threads {
        let nap = blocked(Wait::Timer, sleep_ns, timing(128 * US, 0));
        recording.call(index % threads, Call::new(Sysno::nanosleep), nap);
    }
    recording
}

#[test]
fn a_sleep_costs_a_wake_up_of_which_only_the_exits_are_cpu_time() {
    let (replay, each_ns) = run(&naps(1, 64 * US), guest(2));
    assert_near(each_ns, WAKE, 0.01);
    let costs = replay.overhead.guest;
    assert_eq!([costs.halts, costs.timers], [f64::from(TIMES); 2]);
    assert_near(costs.timer_ns, 4.0 * EXIT * f64::from(TIMES), 0.01);
    assert_near(costs.wake_delay_ns, (WAKE - 2.0 * EXIT) * 1000.0, 0.01);
}

#[test]
fn idle_polling_saves_only_the_sleeps_that_it_outlasts() {
    let polling = Settings {
        idle_poll_ns: 200.0 * US as f64,
        ..guest(2)
    };
    assert_near(run(&naps(1, 64 * US), polling).1, EXIT, 0.01);
    assert_near(run(&naps(1, MS), polling).1, WAKE, 0.01);
}

#[test]
fn a_vcpu_with_other_work_does_not_halt() {
    let (replay, _) = run(&naps(4, 64 * US), guest(1));
    // Only the last thread to finish is ever alone.
    assert!(replay.overhead.guest.halts < 0.02 * f64::from(4 * TIMES));
}

#[test]
fn threads_that_take_turns_pay_only_across_vcpus() {
    let mut recording = Recording::with_threads(2);
    let futex = Call::new(Sysno::futex);
    let mut last = recording.call(0, futex, timing(64 * US, 0));
    for turn in 1..=TIMES {
        let wait = blocked(Wait::Peer, 64 * US, timing(0, 0));
        recording.call_after(turn % 2, futex, wait, last);
        last = recording.call(turn % 2, futex, timing(64 * US, 0));
    }
    // The IPI is delivered halfway through its exit, and the vCPU resumes in two more.
    assert_near(run(&recording, guest(2)).1, 2.5 * EXIT, 0.01);
    assert!(run(&recording, guest(1)).1 < 0.01 * EXIT);
}

#[test]
fn a_parent_that_polls_for_its_child_does_not_hide_the_childs_wake_ups() {
    let mut recording = Recording::with_threads(1);
    let poll = Call {
        flags: CallFlags::NONBLOCKING,
        ..Call::new(Sysno::wait4)
    };
    let fork = recording.call(0, Call::new(Sysno::clone), timing(0, 0));
    let child = recording.start(1, Some(fork));
    // The parent dozes for twice as long as the child takes, as if a busy machine had delayed that.
    let doze = blocked(Wait::Timer, 128 * US, timing(0, 0));
    for _ in 0..TIMES {
        let read = blocked(Wait::Disk, 32 * US, timing(32 * US, 0));
        recording.call(child, Call::new(Sysno::io_getevents), read);
        recording.call(child, Call::new(Sysno::fstat), timing(0, 0));
        recording.call(0, poll, timing(0, 0));
        recording.call(0, Call::new(Sysno::nanosleep), doze);
    }
    let end = recording.end(child);
    recording.call_after(0, Call::new(Sysno::wait4), timing(0, 0), end);
    let (replay, each_ns) = run(&recording, guest(2));
    assert_near(each_ns, WAKE, 0.01);
    let child_ns = (64.0 * US as f64 + WAKE) * f64::from(TIMES);
    assert_near(replay.elapsed_ns as f64, child_ns, 0.01);

    // Nor does it hide an enclave's exits.
    let elapsed_ns = |sdk_ocall_ns| {
        let settings = Settings {
            runtime: Runtime::SdkPort,
            sdk_ocall_ns,
            ..guest(2)
        };
        run(&recording, settings).0.elapsed_ns as f64
    };
    assert_near(elapsed_ns(WAKE), child_ns, 0.01);
    assert_near(elapsed_ns(0.0), child_ns - WAKE * f64::from(TIMES), 0.01);
}

#[test]
fn encrypted_memory_slows_the_kernel_as_it_does_the_program() {
    let mut recording = Recording::with_threads(1);
    recording.call(0, Call::new(Sysno::getpid), timing(0, 0));
    recording.call(0, Call::new(Sysno::getpid), timing(MS, MS));
    let settings = Settings {
        vm_memory_share: 0.25,
        ..guest(1)
    };
    let added = run(&recording, settings).0.bill.added;
    assert_near(added[Cause::Memory], MS as f64 / 2.0, 1e-6);
}

/// An event loop that takes 8 units for each request, in a plain VM and in a guest.
fn serve(settings: Settings, connections: u32, rate: Option<f64>) -> [Peak; 2] {
    let poll = epoll(1);
    let mut recording = Recording::with_threads(1);
    recording.window(u64::from(TIMES) * MS, |recording| {
        for index in 0..TIMES {
            recording.call(0, poll, blocked(Wait::External, 30 * US, timing(0, 0)));
            recording.call(0, on_socket(Sysno::recvfrom, index % 8), timing(0, 0));
            recording.call(0, on_socket(Sysno::sendto, index % 8), timing(8 * US, 0));
        }
    });
    let scenario = Scenario {
        connections: Some(connections),
        client_ns: 32.0 * US as f64,
        rate,
        shortened: 10,
        ..Scenario::default()
    };
    [Model::native(settings), Model::enclave(settings)].map(|model| {
        let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
        (server.simulate(&settings, &scenario, &mut |_| true)).unwrap()
    })
}

fn added_p50_ns([plain, guest]: &[Peak; 2]) -> f64 {
    (guest.latency.unwrap().p50_seconds - plain.latency.unwrap().p50_seconds) * 1e9
}

#[test]
fn a_busy_server_never_halts_and_notifies_in_batches() {
    let [plain, busy] = serve(guest(2), 50, None);
    assert_eq!(busy.overhead.guest.halts, 0.0);
    assert_near(busy.overhead.guest.notifications, 50.0, 0.05);
    assert_near(busy.elapsed_ns / plain.elapsed_ns, 1.025, 0.002);
}

#[test]
fn a_server_that_sleeps_pays_a_wake_up_and_a_notification_for_each_request() {
    let lone_client = serve(guest(2), 1, None);
    assert_near(added_p50_ns(&lone_client), WAKE + EXIT, 0.01);
    let low_rate = serve(guest(2), 50, Some(500.0));
    assert_near(added_p50_ns(&low_rate), WAKE + EXIT, 0.01);
}

#[test]
fn a_load_inside_wakes_the_server_as_a_thread_does() {
    let settings = Settings {
        load_inside: true,
        ..guest(2)
    };
    let peaks = serve(settings, 1, None);
    assert_near(added_p50_ns(&peaks), 3.0 * EXIT, 0.01);
    let costs = peaks[1].overhead.guest;
    assert_eq!([costs.notifications, costs.wake_up_ns], [0.0; 2]);
}

#[test]
fn with_the_load_inside_only_packets_for_the_load_are_wake_ups() {
    let file = Object {
        kind: Kind::File,
        ..send().object
    };
    let remote = Call {
        route: Route::Remote,
        ..send()
    };
    let [read_ahead, submit] = [Sysno::read, Sysno::io_submit].map(|sysno| Call {
        object: file,
        disk_bytes: 4096,
        ..Call::new(sysno)
    });
    for (call, idle_poll_ns, notification_ns, cross_wake_ns) in [
        (send(), 0.0, 0.0, 3.0 * EXIT),
        (send(), 1e9, 0.0, 0.0),
        (remote, 0.0, EXIT, 0.0),
        (remote, 1e9, EXIT, 0.0),
        (read_ahead, 0.0, EXIT, 0.0),
        (submit, 1e9, EXIT, 0.0),
    ] {
        let mut recording = Recording::with_threads(1);
        recording.call(0, Call::new(Sysno::getpid), timing(0, 0));
        for _ in 0..TIMES {
            recording.call(0, call, timing(MS, 0));
        }
        let settings = Settings {
            load_inside: true,
            vm_ipi_exits: 3.0,
            idle_poll_ns,
            ..guest(2)
        };
        let costs = run(&recording, settings).0.overhead.guest;
        assert_eq!(
            [costs.notification_ns, costs.cross_wake_ns],
            [notification_ns, cross_wake_ns].map(|ns| ns * f64::from(TIMES)),
            "{call:?}"
        );
    }
}

/// Threads that share 256 units of work in each round, and halt until the first wakes them.
fn barriers(threads: u32) -> Recording {
    let mut recording = Recording::with_threads(threads);
    let (futex, share_ns) = (Call::new(Sysno::futex), 256 * US / u64::from(threads));
    for _ in 0..TIMES {
        let arrived: Vec<_> = (1..threads)
            .map(|thread| recording.call(thread, futex, timing(share_ns, 0)))
            .collect();
        recording.call(0, futex, timing(share_ns, 0));
        let wait = || blocked(Wait::Peer, US, timing(0, 0));
        for arrival in arrived.into_iter().rev() {
            recording.call_after(0, futex, wait(), arrival);
        }
        let release = recording.call(0, futex, timing(16 * US, 0));
        for thread in 1..threads {
            recording.call_after(thread, futex, wait(), release);
        }
    }
    recording
}

#[test]
fn more_threads_at_a_barrier_take_longer_to_wake() {
    let settings = guest(32);
    let team = run(&barriers(4), settings).0.team;
    let [few, some, many] = [4, 8, 32].map(|threads| {
        (team.elapsed_ns(&Model::enclave(settings), threads, false, &mut |_| true)).unwrap()
    });
    assert!(some < few && few < many, "{few} {some} {many}");
    assert_near(many, run(&barriers(32), settings).0.elapsed_ns as f64, 0.3);

    let polling = Settings {
        idle_poll_ns: 1e12,
        ..settings
    };
    assert_eq!(run(&barriers(4), polling).0.team.meetings, 0.0);
}

#[test]
fn a_team_shares_the_notifications_of_its_packets() {
    let mut recording = Recording::with_threads(1);
    for _ in 0..TIMES {
        recording.call(0, send(), timing(MS, 0));
    }
    let team = run(&recording, guest(2)).0.team;
    assert_near(team.own_ns, (MS as f64 + EXIT) * f64::from(TIMES), 0.002);
}
