//! What of a recording counts: the threads that replies wait for, once the server is warm.

mod support;

use enclavelab_costs::Calling;
use enclavelab_events::{Call, Kind, Object, Sysno, Wait};
use enclavelab_replay::Model;
use enclavelab_replay::server::{Scenario, Server};
use support::*;

const REQUESTS: u32 = 2000;

fn wake() -> Call {
    Call {
        ready: 1,
        detail: 1,
        ..Call::new(Sysno::futex)
    }
}

fn on_eventfd(sysno: Sysno) -> Call {
    Call {
        object: Object {
            kind: Kind::EventFd,
            handle: 99,
            path: 0,
        },
        bytes: 8,
        ..Call::new(sysno)
    }
}

/// Thread 0 serves. `between` comes between each read and its reply, and gives the reply's size.
fn served(mut between: impl FnMut(&mut Recording, u32) -> u64) -> Server {
    let mut recording = Recording::with_threads(3);
    recording.window(64 * MS, |recording| {
        for index in 0..REQUESTS {
            let poll = Call {
                ready: 1,
                ..Call::new(Sysno::epoll_wait)
            };
            recording.call(0, poll, timing(0, 0));
            recording.call(0, on_socket(Sysno::recvfrom, index % 8), timing(US, US));
            let reply = Call {
                bytes: between(recording, index),
                ..on_socket(Sysno::sendto, index % 8)
            };
            recording.call(0, reply, timing(US, US));
        }
    });
    let model = Model::native(settings(Calling::Exit, 4));
    Server::measure(recording.reader(), &model, &mut |_| true).unwrap()
}

fn units_each(server: &Server) -> f64 {
    let scenario = Scenario {
        connections: Some(50),
        ..Scenario::default()
    };
    let peak = server.simulate(&settings(Calling::Exit, 4), &scenario, &mut |_| true);
    peak.unwrap().elapsed_ns / f64::from(REQUESTS) / US as f64
}

fn hand_over(recording: &mut Recording, from: u32, to: u32) {
    let woke = recording.call(from, wake(), timing(0, 0));
    let idle = blocked(Wait::Peer, 256 * US, timing(0, 0));
    recording.call_after(to, Call::new(Sysno::futex), idle, woke);
}

/// Every tenth request gives thread 1 work, and then does `then`.
fn with_helper(mut then: impl FnMut(&mut Recording, u32)) -> Server {
    served(|recording, index| {
        if index % 10 == 0 {
            hand_over(recording, 0, 1);
            recording.compute(1, 128 * US);
            then(recording, index);
        }
        64
    })
}

#[test]
fn a_nudged_thread_is_no_stage_even_if_it_holds_a_lock_now_and_then() {
    let nudged = with_helper(|recording, index| {
        if index % 50 == 0 {
            hand_over(recording, 1, 0);
        }
    });
    assert_eq!(nudged.window.helper_threads, 0);
    assert_near(units_each(&nudged), 4.0, 0.03);
}

#[test]
fn a_thread_that_answers_is_a_stage() {
    let slept_on = with_helper(|recording, _| hand_over(recording, 1, 0));
    let in_batches = with_helper(|recording, index| {
        if index % 40 == 0 {
            let wrote = recording.call(1, on_eventfd(Sysno::write), timing(0, 0));
            recording.call_after(0, on_eventfd(Sysno::read), timing(0, 0), wrote);
        }
    });
    let through_another = with_helper(|recording, _| {
        hand_over(recording, 1, 2);
        hand_over(recording, 2, 0);
    });
    let helpers = [slept_on, in_batches, through_another].map(|each| each.window.helper_threads);
    assert_eq!(helpers, [1, 1, 2]);
}

/// Thread 1 accepts a connection before each of the requests that `connects`, and works on it.
fn with_acceptor(units: u64, connects: impl Fn(u32) -> bool) -> Server {
    served(|recording, index| {
        if connects(index) {
            let idle = blocked(Wait::Peer, 256 * US, timing(0, 0));
            recording.call(1, on_socket(Sysno::accept, 100 + index), idle);
            recording.compute(1, units * US);
        }
        64
    })
}

#[test]
fn setting_up_lasting_connections_is_no_stage_however_long_it_took() {
    for units in [1, 64, 4096] {
        let once = with_acceptor(units, |index| index < 8).window;
        assert_eq!(once.helper_threads, 0);
        assert_near(once.background_ns, (8 * units * US) as f64, 0.03);
        let again = with_acceptor(units, |index| index % 40 == 0).window;
        assert_eq!(again.helper_threads, 1);
    }
}

#[test]
fn a_rare_helper_is_a_stage_however_long_it_took() {
    for units in [1, 4096] {
        let server = served(|recording, index| {
            if index % 100 == 0 {
                hand_over(recording, 0, 1);
                recording.compute(1, units * US);
                let wrote = recording.call(1, on_eventfd(Sysno::write), timing(0, 0));
                recording.call_after(0, on_eventfd(Sysno::read), timing(0, 0), wrote);
            }
            64
        });
        assert_eq!(server.window.helper_threads, 1);
    }
}

/// Event loops on two processors, of which `reader` chooses one for each request.
fn with_loops(reader: impl Fn(u32) -> u32) -> f64 {
    let mut recording = Recording::with_threads(3);
    recording.window(64 * MS, |recording| {
        for index in 0..REQUESTS {
            let thread = reader(index);
            let poll = Call {
                ready: 1,
                ..Call::new(Sysno::epoll_wait)
            };
            recording.call(thread, poll, timing(0, 0));
            for sysno in [Sysno::recvfrom, Sysno::sendto] {
                recording.call(thread, on_socket(sysno, index % 8), timing(US, US));
            }
        }
    });
    let model = Model::native(settings(Calling::Exit, 4));
    units_each(&Server::measure(recording.reader(), &model, &mut |_| true).unwrap())
}

#[test]
fn the_shares_of_threads_that_share_their_connections_are_chance() {
    let even = with_loops(|index| index % 2);
    assert_near(with_loops(|index| u32::from(index % 25 == 0)), even, 0.01);
    assert_near(with_loops(|index| index % 3), even, 0.01);
    let with_their_own = with_loops(|index| index % 8 % 3);
    assert!(with_their_own < 0.85 * even);
}

fn with_costs(units_and_bytes: impl Fn(u32) -> (u64, u64)) -> Server {
    served(|recording, index| {
        let (units, bytes) = units_and_bytes(index);
        recording.compute(0, units * US);
        bytes
    })
}

#[test]
fn a_warm_up_is_left_out_of_the_peak_but_not_of_the_count() {
    let server = with_costs(|index| (if index < 500 { 32 } else { 4 }, 64));
    let steadiness = server.window.steadiness;
    assert_eq!(server.window.requests, u64::from(REQUESTS));
    assert_eq!(steadiness.warm_up_requests, 512);
    assert!(!steadiness.unsettled && steadiness.spread < 0.01);
    assert_near(units_each(&server), 8.0, 0.03);
}

#[test]
fn background_work_during_a_warm_up_is_still_background() {
    let server = served(|recording, index| {
        recording.compute(0, if index < 500 { 32 } else { 4 } * US);
        if index == 1 {
            recording.compute(2, 8 * MS);
        }
        64
    });
    assert_eq!(server.window.steadiness.warm_up_requests, 512);
    assert_near(server.window.background_ns, 8.0 * MS as f64, 0.01);
}

#[test]
fn a_server_that_keeps_getting_faster_is_unsettled() {
    let server = with_costs(|index| (64 >> (index / 500), 64));
    assert!(server.window.steadiness.unsettled);
    assert_near(units_each(&server), 12.0, 0.03);
}

#[test]
fn a_load_that_changes_is_not_a_warm_up() {
    let server = with_costs(|index| if index < 500 { (32, 4096) } else { (4, 64) });
    assert_eq!(server.window.steadiness.warm_up_requests, 0);
}

#[test]
fn stretches_that_differ_make_a_spread() {
    let server = with_costs(|index| (4 + 4 * u64::from(index / 256 % 2), 64));
    assert_eq!(server.window.steadiness.warm_up_requests, 0);
    assert_near(server.window.steadiness.spread, 0.5, 0.03);
}
