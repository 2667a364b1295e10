//! Latency of synthetic servers, against what queueing theory gives.

mod support;

use enclavelab_costs::Calling;
use enclavelab_events::{Sysno, Wait};
use enclavelab_replay::Model;
use enclavelab_replay::server::{Peak, Scenario, Server};
use support::*;

const REQUESTS: u32 = 4000;

/// An event loop whose calls take no time. `work` gives a request's time before its reply and after.
fn event_loop(mut work: impl FnMut(u32) -> (u64, u64)) -> Recording {
    let poll = epoll(1);
    let mut recording = Recording::with_threads(1);
    recording.window(u64::from(REQUESTS) * 1000 * US, |recording| {
        let mut left = 0;
        for index in 0..REQUESTS {
            let (before, after) = work(index);
            recording.call(0, poll, blocked(Wait::External, 30 * US, timing(left, 0)));
            recording.call(0, on_socket(Sysno::recvfrom, index % 8), timing(0, 0));
            recording.call(0, on_socket(Sysno::sendto, index % 8), timing(before, 0));
            left = after;
        }
    });
    recording
}

fn simulate(recording: &Recording, scenario: Scenario) -> Peak {
    let model = Model::native(settings(Calling::Exit, 2));
    let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
    (server.simulate(&model.settings, &scenario, &mut |_| true)).unwrap()
}

fn at_rate(rate: f64) -> Scenario {
    Scenario {
        rate: Some(rate),
        ..Scenario::default()
    }
}

fn units(peak: Peak) -> [f64; 3] {
    let latency = peak.latency.unwrap();
    [
        latency.p50_seconds,
        latency.p90_seconds,
        latency.p99_seconds,
    ]
    .map(|seconds| seconds * 1e9 / US as f64)
}

#[test]
fn exponential_requests_wait_as_in_an_m_m_1_queue() {
    let recording = event_loop(|index| {
        let share = (f64::from(index * 1237 % REQUESTS) + 0.5) / f64::from(REQUESTS);
        ((-share.ln() * (100 * US) as f64) as u64, 0)
    });
    for load in [0.3, 0.6, 0.8] {
        let found = units(simulate(&recording, at_rate(load * 1e7 / US as f64)));
        for (found, beyond) in found.into_iter().zip([0.5_f64, 0.1, 0.01]) {
            assert_near(found, -beyond.ln() * 100.0 / (1.0 - load), 0.12);
        }
    }
}

#[test]
fn rare_heavy_requests_make_the_tail_and_keep_their_part_of_the_mean() {
    let recording = event_loop(|index| (if index % 50 == 7 { 5120 } else { 100 } * US, 0));
    let [p50, p90, p99] = units(simulate(&recording, at_rate(10.0)));
    assert_near(p50, 100.0, 0.01);
    assert_near(p90, 100.0, 0.01);
    assert_near(p99, 5120.0, 0.01);
    let peak = simulate(&recording, Scenario::default());
    assert_near(
        peak.elapsed_ns / f64::from(REQUESTS),
        200.4 * US as f64,
        0.01,
    );
}

#[test]
fn heavy_requests_that_came_in_runs_queue_behind_each_other() {
    let p99 = |heavy: fn(u32) -> bool| {
        let recording = event_loop(|index| (if heavy(index) { 400 } else { 100 } * US, 0));
        units(simulate(&recording, at_rate(5e6 / US as f64)))[2]
    };
    // Each of 50 in a row takes 200 longer than the gap between arrivals.
    let in_runs = p99(|index| index % 500 < 50);
    assert!((10_000.0..16_000.0).contains(&in_runs), "{in_runs}");
    assert!(p99(|index| index % 10 == 0) < in_runs / 5.0);
}

#[test]
fn the_whole_refill_of_a_requests_work_delays_its_reply() {
    let recording = event_loop(|_| (100 * US, 0));
    let one_client = Scenario {
        connections: Some(1),
        client_ns: (200 * US) as f64,
        ..Scenario::default()
    };
    let [without, with] = [0, 80 * US].map(|refill_ns| {
        let mut model = Model::enclave(settings(Calling::Exit, 2));
        model.settings.refill_ns = refill_ns as f64;
        let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
        units((server.simulate(&model.settings, &one_client, &mut |_| true)).unwrap())[0]
    });
    assert_near(with - without, 80.0, 0.05);
}

#[test]
fn work_after_the_reply_overlaps_the_clients_turn_and_is_not_latency() {
    let recording = event_loop(|_| (100 * US, 60 * US));
    let one_client = Scenario {
        connections: Some(1),
        client_ns: (80 * US) as f64,
        ..Scenario::default()
    };
    let peak = simulate(&recording, one_client);
    assert_near(units(peak)[2], 100.0, 0.01);
    assert_near(
        peak.elapsed_ns / f64::from(REQUESTS),
        (180 * US) as f64,
        0.01,
    );
    let busy = simulate(&recording, Scenario::default());
    assert_near(
        busy.elapsed_ns / f64::from(REQUESTS),
        (160 * US) as f64,
        0.01,
    );
}
