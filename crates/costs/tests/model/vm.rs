use enclavelab_costs::{Cause, Runtime, Settings};
use enclavelab_events::{Call, Kind, MappedReads, Route, Sysno};

use crate::support::*;

/// A byte's bounce copy costs 1 ns, and its encryption 2.
fn guest(cores: u32, load_inside: bool) -> Process {
    Process::new(Settings {
        runtime: Runtime::Vm,
        bounce_byte_ns: 1.0,
        tuned_gcm_byte_ns: 2.0,
        vm_exit_ns: 1000.0,
        cores,
        load_inside,
        ..Settings::FREE
    })
}

/// The time, the requests that are handed over, and those that are waited for.
fn priced(process: &mut Process, call: Call, route: Route, disk_bytes: u32) -> (f64, u32, u32) {
    let price = process.price(Call {
        route,
        disk_bytes,
        ..call
    });
    assert_eq!((price.ocalls, price.native_on_host), (0, true));
    (price.inside.total(), price.sends, price.disk_waits)
}

#[test]
fn network_data_is_copied_only_if_it_leaves_the_guest() {
    for (load_inside, route, ns, sends) in [
        (false, Route::Usual, 10.0, 1),
        (false, Route::Job, 0.0, 0),
        (true, Route::Usual, 0.0, 0),
        (true, Route::Remote, 10.0, 1),
    ] {
        let process = &mut guest(2, load_inside);
        let socket = process.handle(Kind::Tcp);
        let [read, write] = [Sysno::read, Sysno::write].map(|sysno| io(sysno, socket, 0, 10));
        assert_eq!(priced(process, write, route, 0), (ns, sends, 0));
        assert_eq!(priced(process, read, route, 0), (ns, 0, 0));
    }
}

#[test]
fn ordinary_calls_are_free() {
    let process = &mut guest(2, false);
    let (socket, pipe) = (process.handle(Kind::Tcp), process.handle(Kind::Pipe));
    let file = process.file("/encrypted/x", 0);
    for call in [
        Call {
            errno: 11,
            ..on(Sysno::read, socket)
        },
        io(Sysno::write, pipe, 0, 10),
        io(Sysno::read, file, 0, 10),
        Call::new(Sysno::fork),
    ] {
        assert_eq!(priced(process, call, Route::Usual, 0), (0.0, 0, 0));
    }
}

#[test]
fn disk_data_is_copied_once_when_it_reaches_the_device() {
    use Route::*;
    use Sysno::*;
    for (cores, path, sysno, route, bytes, expected) in [
        (2, "/allowed/x", read, Usual, 100, (100.0, 1, 0)),
        (2, "/allowed/x", read, Direct, 100, (100.0, 0, 1)),
        (2, "/allowed/x", io_submit, Direct, 100, (100.0, 1, 0)),
        (2, "/allowed/x", write, Synced, 100, (100.0, 0, 2)),
        (2, "/allowed/x", write, Usual, 100, (0.0, 0, 0)),
        (2, "/allowed/x", fsync, Usual, 100, (100.0, 0, 2)),
        (2, "/allowed/x", fsync, Usual, 0, (0.0, 0, 1)),
        (1, "/allowed/x", write, Usual, 100, (100.0, 0, 0)),
        (1, "/allowed/x", fsync, Usual, 100, (0.0, 0, 2)),
        (2, "/encrypted/x", fsync, Usual, 100, (300.0, 0, 2)),
        (2, "/allowed/x", fsync, Memory, 0, (0.0, 0, 0)),
    ] {
        let process = &mut guest(cores, false);
        let call = io(sysno, process.file(path, 0), 0, 10);
        let found = priced(process, call, route, bytes);
        assert_eq!(found, expected, "{sysno} {route:?} {path} on {cores}");
    }
}

#[test]
fn a_mapped_fault_is_a_request_that_is_waited_for() {
    let reads = MappedReads {
        faults: 3,
        bytes: 500,
    };
    let costs = guest(2, false).pricer.mapped_reads(reads).inside;
    assert_eq!(costs[Cause::Copies], 500.0);
    assert_eq!(costs[Cause::Notifications], 3000.0);
    assert_eq!(costs[Cause::WakeUps], 6000.0);
}
