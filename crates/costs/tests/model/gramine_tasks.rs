//! Threads, forks and pipes against the host calls that `benchmarks/gramine_tasks.py` counted
//! under Gramine 1.9 as `gramine-direct`. What only its SGX host layer does is from its source.

use enclavelab_events::{Call, Kind, Sysno};

use crate::support::*;

/// A TLS record is written whole, and read as a header and a body.
const RECORD: f64 = 3.0;
/// TLS 1.2 with a pre-shared key has eight messages.
const HANDSHAKE: f64 = 8.0 * RECORD;

fn ocalls_of(host_call: &str) -> f64 {
    match host_call {
        // A helper thread starts, shakes hands and ends.
        "connect socket" => 1.0 + 2.0 + HANDSHAKE,
        "write socket" => RECORD,
        // Parent and child swap two keys and three reports, shake hands, and pass two secrets.
        "vfork" => 1.0 + 2.0 * 5.0 + HANDSHAKE + 2.0 * RECORD,
        // These are counted with `listen` and with the write.
        "bind socket" | "read socket" => 0.0,
        "clone" | "exit" | "exit_group" | "futex" | "ppoll" | "sched_yield" | "tgkill" => 1.0,
        // The rest is done inside an enclave, or is part of building one.
        other => f64::from(other.ends_with(" socket")),
    }
}

fn counted(task: &str) -> f64 {
    let rows = include_str!("host_calls.csv").lines();
    rows.filter_map(|row| row.strip_prefix(task)?.strip_prefix(',')?.split_once(','))
        .map(|(call, count)| ocalls_of(call) * count.parse::<f64>().unwrap())
        .sum()
}

fn assert_near(calls: &[Call], counted: f64) {
    let mut process = Process::gramine();
    let priced: u32 = calls.iter().map(|&call| process.ocalls(call)).sum();
    let error = f64::from(priced) / counted - 1.0;
    assert!(error.abs() < 0.05, "{priced} priced, {counted} counted");
}

#[test]
fn a_pipe_or_socket_pair_that_is_made_and_closed() {
    for (task, sysno, kind) in [
        ("pipe", Sysno::pipe2, Kind::Pipe),
        ("socketpair", Sysno::socketpair, Kind::Unix),
    ] {
        let mut process = Process::gramine();
        let (one, other) = (process.handle(kind), process.handle(kind));
        let make = Call {
            other,
            ..on(sysno, one)
        };
        assert_near(&[make, close(one), close(other)], counted(task));
    }
}

#[test]
fn a_thread_that_is_started_and_joined() {
    let start = Call {
        detail: 0x1_0000,
        ..Call::new(Sysno::clone3)
    };
    // Each end of its wake-up pipe is made non-blocking after the handshake.
    assert_near(
        &[start, Call::new(Sysno::exit), Call::new(Sysno::futex)],
        counted("thread") + 2.0,
    );
}

#[test]
fn a_child_that_is_forked_and_waited_for() {
    let calls = [Sysno::clone, Sysno::exit_group, Sysno::wait4].map(Call::new);
    assert_near(&calls, counted("fork"));
}
