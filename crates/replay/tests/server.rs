//! Closed-loop clients against synthetic servers.

mod support;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Call, Sysno, Wait};
use enclavelab_replay::server::{Peak, Scenario, Server};
use enclavelab_replay::{Error, Model};
use support::*;

const REQUESTS: u32 = 1200;

fn poll(ready: u32) -> Call {
    Call {
        count: ready,
        ..epoll(ready)
    }
}

/// A read and a write, 8 units in all.
fn serve(recording: &mut Recording, thread: u32, read: Call) {
    recording.call(thread, read, timing(US, US));
    let write = on_socket(Sysno::sendto, read.object.handle);
    recording.call(thread, write, timing(2 * US, 4 * US));
}

/// Lightly loaded: every poll, of 2 units, brings one request.
fn event_loops(threads: u32) -> Recording {
    let mut recording = Recording::with_threads(threads);
    recording.window(u64::from(REQUESTS) * 40 * US, |recording| {
        for index in 0..REQUESTS {
            let idle = blocked(Wait::External, 30 * US, timing(0, 2 * US));
            recording.call(index % threads, poll(1), idle);
            serve(
                recording,
                index % threads,
                on_socket(Sysno::recvfrom, index % 12),
            );
        }
    });
    recording
}

fn measure(recording: &Recording, model: &Model) -> Server {
    Server::measure(recording.reader(), model, &mut |_| true).unwrap()
}

fn peak(recording: &Recording, model: Model, scenario: Scenario) -> Peak {
    let server = measure(recording, &model);
    (server.simulate(&model.settings, &scenario, &mut |_| true)).unwrap()
}

fn units_each(peak: Peak) -> f64 {
    peak.elapsed_ns / f64::from(REQUESTS) / US as f64
}

fn connections(count: u32) -> Scenario {
    Scenario {
        connections: Some(count),
        ..Scenario::default()
    }
}

#[test]
fn the_window_shows_requests_connections_and_idleness() {
    let window = measure(&event_loops(1), &Model::default()).window;
    assert_eq!((window.requests, window.connections), (1200, 12));
    assert_eq!(window.design, Some("event-loop"));
    assert_near(window.busiest_share, 0.25, 0.001);
}

#[test]
fn one_connection_pays_for_a_poll_and_the_clients_turnaround_every_time() {
    let scenario = Scenario {
        client_ns: (20 * US) as f64,
        ..connections(1)
    };
    let model = Model::native(settings(Calling::Exit, 2));
    // The poll is made while the client is at work.
    assert_near(
        units_each(peak(&event_loops(1), model, scenario)),
        28.0,
        0.005,
    );
}

#[test]
fn batching_arises_again_at_the_peak() {
    let settings = settings(Calling::Exit, 2);
    let enclave = peak(&event_loops(1), Model::enclave(settings), connections(50));
    assert_near(enclave.requests_per_poll.unwrap(), 50.0, 0.03);
    assert_near(units_each(enclave), 8.0 + 2.0 * 4.0 + 6.0 / 50.0, 0.005);
    // The bill is for the work as it was recorded.
    assert_eq!(
        measure(&event_loops(1), &Model::enclave(settings))
            .bill
            .ocalls,
        3600
    );
}

#[test]
fn a_threads_first_arena_is_billed_but_does_not_lower_the_peak() {
    let model = Model::enclave(Settings {
        zero_byte_ns: 1.0,
        ..settings(Calling::Exit, 2)
    });
    let arena = Call {
        bytes: u64::from(REQUESTS) * 10 * US,
        detail: 0x4022 << 8, // private, anonymous, not reserved, and with no access
        ..Call::new(Sysno::mmap)
    };
    let with_arenas = |count| {
        let mut recording = event_loops(1);
        let end = recording.events.pop().unwrap();
        for _ in 0..count {
            recording.call(0, arena, timing(0, 0));
        }
        recording.push(end);
        let billed = measure(&recording, &model).bill.added.total();
        let each = units_each(peak(&recording, model.clone(), connections(50)));
        (billed, each)
    };
    let [none, one, two] = [0, 1, 2].map(with_arenas);
    assert_near(one.0 - none.0, arena.bytes as f64, 0.001);
    assert_near(one.1, none.1, 0.001);
    assert_near(two.1, none.1 + 10.0, 0.01);
}

#[test]
fn event_loops_scale_with_the_threads_that_have_cores() {
    let each = |recorded, threads, cores| {
        let scenario = Scenario {
            threads,
            ..connections(240)
        };
        let model = Model::native(settings(Calling::Exit, cores));
        units_each(peak(&event_loops(recorded), model, scenario))
    };
    assert_near(each(4, None, 4), 2.0, 0.02);
    assert_near(each(4, None, 2), 4.0, 0.03);
    assert_near(each(1, Some(4), 4), 2.0, 0.02);
}

#[test]
fn a_thread_for_each_connection_uses_every_core() {
    let mut recording = Recording::with_threads(1);
    recording.window(64 * MS, |recording| {
        for _ in 0..12 {
            recording.start(0, None);
        }
        for index in 0..REQUESTS {
            serve(recording, 1 + index % 12, blocking_receive(index % 12));
        }
    });
    let model = Model::enclave(settings(Calling::Exit, 3));
    assert_eq!(
        measure(&recording, &model).window.design,
        Some("thread-per-connection")
    );
    assert_near(
        units_each(peak(&recording, model, Scenario::default())),
        16.0 / 3.0,
        0.02,
    );
}

#[test]
fn a_listener_that_hands_over_limits_its_pool() {
    let mut recording = Recording::with_threads(9);
    recording.window(64 * MS, |recording| {
        for index in 0..REQUESTS {
            recording.call(0, poll(1), timing(0, 0));
            let wake = Call {
                ready: 1,
                detail: 1,
                ..Call::new(Sysno::futex)
            };
            let woke = recording.call(0, wake, timing(2 * US, 2 * US));
            let (worker, idle) = (1 + index % 8, blocked(Wait::Peer, 64 * US, timing(0, 0)));
            recording.call_after(worker, Call::new(Sysno::futex), idle, woke);
            serve(recording, worker, on_socket(Sysno::recvfrom, index % 12));
        }
    });
    let native = |cores| Model::native(settings(Calling::Exit, cores));
    let window = measure(&recording, &native(1)).window;
    assert_eq!(
        (window.design, window.helper_threads),
        (Some("thread-pool"), 1)
    );
    assert_near(
        units_each(peak(&recording, native(16), connections(100))),
        4.0,
        0.02,
    );
    assert_near(
        units_each(peak(&recording, native(1), connections(100))),
        12.0,
        0.02,
    );
}

#[test]
fn background_work_goes_by_the_clock_and_not_by_the_request() {
    let mut recording = Recording::with_threads(2);
    recording.window(64 * MS, |recording| {
        for index in 0..REQUESTS {
            recording.call(0, poll(1), timing(0, 0));
            serve(recording, 0, on_socket(Sysno::recvfrom, index % 12));
        }
        for _ in 0..16 {
            let tick = blocked(Wait::Timer, 3 * MS + MS / 2, timing(MS / 2, 0));
            recording.call(1, Call::new(Sysno::nanosleep), tick);
        }
    });
    let each = |cores| {
        let model = Model::native(settings(Calling::Exit, cores));
        units_each(peak(&recording, model, connections(50)))
    };
    assert_near(each(2), 8.0, 0.01);
    assert_near(each(1), 8.0 / (1.0 - 1.0 / 8.0), 0.02);
}

#[test]
fn beside_local_clients_exitless_leads_with_few_threads_and_exits_with_many() {
    let server = measure(&event_loops(4), &Model::enclave(desktop(Calling::Exit)));
    let rate = |calling, threads| {
        let scenario = Scenario {
            connections: Some(200),
            threads: Some(threads),
            client_ns: (10 * US) as f64,
            client_threads: 4,
            ..Scenario::default()
        };
        1.0 / units_each((server.simulate(&desktop(calling), &scenario, &mut |_| true)).unwrap())
    };
    let [exit, exitless] = [Calling::Exit, Calling::Exitless]
        .map(|calling| [1, 2, 3, 5, 8].map(|threads| rate(calling, threads)));
    assert!(exitless[0] > exit[0] && exitless[1] > exit[1]);
    assert!(exit[3] > exitless[3] && exit[4] > exitless[4]);
    let best = |rates: [f64; 5]| rates.into_iter().fold(0.0, f64::max);
    assert_near(best(exitless), best(exit), 0.25);
}

#[test]
fn every_polling_thread_needs_an_exitless_responder() {
    let server = measure(&event_loops(4), &Model::default());
    let with = |responders| {
        let settings = Settings {
            responders,
            ..settings(Calling::Exitless, 16)
        };
        server.simulate(&settings, &Scenario::default(), &mut |_| true)
    };
    assert!(matches!(
        with(4),
        Err(Error::Hang {
            enough_responders: 5
        })
    ));
    assert!(with(5).is_ok());
}

#[test]
fn replies_from_upstream_are_not_requests() {
    let mut recording = Recording::with_threads(1);
    recording.call(0, on_socket(Sysno::connect, 7), timing(0, 0));
    recording.window(MS, |recording| {
        for _ in 0..10 {
            serve(recording, 0, on_socket(Sysno::recvfrom, 7));
        }
    });
    let server = measure(&recording, &Model::default());
    let result = server.simulate(&Settings::FREE, &Scenario::default(), &mut |_| true);
    assert!(matches!(result, Err(Error::NoRequests)));
}

#[test]
fn event_loops_that_accept_each_request_all_poll_however_few_the_clients() {
    let each = |accepts: bool, calling, threads| {
        let mut recording = Recording::with_threads(2);
        recording.window(u64::from(REQUESTS) * 40 * US, |recording| {
            for index in 0..REQUESTS {
                let (thread, handle) = (index % 2, index % 12);
                let idle = blocked(Wait::External, 30 * US, timing(0, 2 * US));
                recording.call(thread, poll(1), idle);
                if accepts {
                    recording.call(thread, on_socket(Sysno::accept4, handle), timing(0, US));
                }
                serve(recording, thread, on_socket(Sysno::recvfrom, handle));
            }
        });
        let scenario = Scenario {
            threads: Some(threads),
            ..connections(2)
        };
        let model = Model::enclave(settings(calling, 4));
        units_each(peak(&recording, model, scenario))
    };
    let crowding = |accepts, calling| each(accepts, calling, 8) / each(accepts, calling, 2);
    assert_near(crowding(false, Calling::Exitless), 1.0, 0.001);
    assert!(crowding(true, Calling::Exit) <= 1.0);
    assert!(crowding(true, Calling::Exitless) > 1.5);
}
