//! Polls, sleeps and speculative reads follow the simulated load, not the recorded one.

mod support;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Call, Sysno, Wait};
use enclavelab_replay::Model;
use enclavelab_replay::server::{Peak, Scenario, Server};
use support::*;

const REQUESTS: u32 = 1600;
const CONNECTIONS: u32 = 16;

/// OCALLs a request, counted for lighttpd under gramine-direct 1.9 with 16 connections from another
/// processor. Runs lie within 2% of it.
const LIGHTTPD: f64 = 4.08;

/// Like lighttpd, it reads, makes one more call, replies, and at once reads again. That finds
/// nothing once in `run` requests. The other times, the reply took `preempted_ns` longer.
fn eager_server(run: u32, preempted_ns: u64, request_ns: u64) -> Recording {
    let mut recording = Recording::with_threads(1);
    recording.window(u64::from(REQUESTS) * request_ns, |recording| {
        for index in 0..REQUESTS / run {
            let read = on_socket(Sysno::recvfrom, index % CONNECTIONS);
            recording.call(0, epoll(1), blocked(Wait::External, US, timing(0, US)));
            for _ in 0..run {
                recording.call(0, read, timing(0, US));
                recording.call(0, on_socket(Sysno::sendto, 99), timing(4 * US, US));
                let mut replying = timing(0, US);
                replying.work.preempted_ns = preempted_ns;
                recording.call(0, on_socket(Sysno::sendto, read.object.handle), replying);
            }
            let nothing = Call {
                errno: 11,
                bytes: 0,
                ..read
            };
            recording.call(0, nothing, timing(0, US));
        }
    });
    recording
}

/// The peak, and its OCALLs for each request.
fn peak(recording: &Recording, settings: Settings, client_ns: u64) -> (Peak, f64) {
    let model = Model::enclave(settings);
    let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
    assert_eq!(server.window.design, Some("event-loop"));
    let scenario = Scenario {
        connections: Some(CONNECTIONS),
        client_ns: client_ns as f64,
        ..Scenario::default()
    };
    let peak = server
        .simulate(&settings, &scenario, &mut |_| true)
        .unwrap();
    let ocalls = server.bill.ocalls as f64 + peak.retimed.peak_ocalls;
    (peak, ocalls / f64::from(REQUESTS))
}

#[test]
fn the_peak_is_the_same_whether_or_not_the_client_shared_the_recorded_core() {
    let settings = settings(Calling::Exit, 2);
    let (apart, calls) = peak(&eager_server(1, 0, 10 * US), settings, 12 * US);
    assert_near(calls, LIGHTTPD, 0.02);
    for run in [2, 8, 50] {
        let (shared, its_calls) = peak(&eager_server(run, 12 * US, 20 * US), settings, 12 * US);
        assert_near(its_calls, calls, 0.005);
        assert_near(shared.elapsed_ns, apart.elapsed_ns, 0.01);
    }
}

#[test]
fn a_server_slower_than_its_client_finds_the_next_request_without_a_poll() {
    let recording = eager_server(1, 0, 10 * US);
    let calls_with = |ocall_ns| {
        let settings = Settings {
            ocall_ns,
            ..settings(Calling::Exit, 2)
        };
        peak(&recording, settings, 12 * US).1
    };
    let calls = [4, 10, 12, 14, 20].map(|units| calls_with((units * US) as f64));
    assert!(calls.is_sorted_by(|more, fewer| more > fewer), "{calls:?}");
    assert_near(calls[4], 3.0, 0.001);
}

#[test]
fn requests_that_the_client_sent_ahead_are_no_race() {
    let recording = eager_server(50, 0, 10 * US);
    let (_, calls) = peak(&recording, settings(Calling::Exit, 2), 12 * US);
    assert_near(calls, 3.02, 0.002);
}

#[test]
fn polls_are_saved_only_if_the_recorded_load_saturates_the_enclave() {
    let saved = |request_ns| {
        let recording = eager_server(1, 0, request_ns);
        let (peak, _) = peak(&recording, settings(Calling::Exit, 2), 12 * US);
        -peak.retimed.exit_ns / f64::from(REQUESTS) / US as f64
    };
    // One poll, of 4 units, serves nearly all the connections.
    assert_near(saved(10 * US), 4.0 * 15.0 / 16.0, 0.02);
    assert_eq!(saved(100 * US), 0.0);
    assert!((0.5..3.5).contains(&saved(27 * US)));
}
