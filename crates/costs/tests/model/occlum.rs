//! The counts come from Occlum's source, not from a run. The model's files say where.

use enclavelab_costs::{Cause, Runtime, Settings, Support};
use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};

use crate::support::*;

const SPAWN: u32 = 0x4111;
const THREAD: u32 = 0x3d_0f00;

fn with(edmm: bool) -> Process {
    Process::new(Settings {
        runtime: Runtime::Occlum,
        edmm,
        ..unit_costs()
    })
}

fn detailed(sysno: Sysno, detail: u32, ready: u32) -> Call {
    Call {
        detail,
        ready,
        ..Call::new(sysno)
    }
}

fn munmap(bytes: u64) -> Call {
    io(Sysno::munmap, Object::default(), 0, bytes)
}

#[test]
fn only_what_needs_the_host_exits() {
    let mut process = with(false);
    let (tcp, unix) = (process.handle(Kind::Tcp), process.handle(Kind::Unix));
    let (set, eventfd) = (process.handle(Kind::Epoll), process.handle(Kind::EventFd));
    let wait = |ready, flags| Call {
        ready,
        flags,
        count: 1000,
        ..on(Sysno::epoll_wait, set)
    };
    let watch = |other| Call {
        other,
        ..on(Sysno::epoll_ctl, set)
    };
    for (call, ocalls) in [
        (io(Sysno::write, tcp, 0, 128 * KIB), 1),
        (io(Sysno::write, tcp, 0, 129 * KIB), 3),
        (on(Sysno::accept4, tcp), 1),
        (on(Sysno::accept4, unix), 0),
        (on(Sysno::getsockname, tcp), 1),
        (close(tcp), 1),
        (close(unix), 0),
        (io(Sysno::write, eventfd, 0, 8), 1),
        (watch(tcp), 1),
        (watch(unix), 0),
        (wait(20, CallFlags::empty()), 1),
        (wait(0, CallFlags::NONBLOCKING), 1),
        (wait(0, CallFlags::TIMEOUT), 2),
        (wait(1, CallFlags::empty()), 3),
        (detailed(Sysno::poll, 0, 1), 2),
        (detailed(Sysno::futex, 0, 0), 1),
        (detailed(Sysno::futex, 1, 0), 0),
        (detailed(Sysno::futex, 1, 30), 1),
        (Call::new(Sysno::sched_yield), 1),
        (detailed(Sysno::kill, 1, 0), 0),
        (detailed(Sysno::clock_gettime, 1, 0), 0),
        (detailed(Sysno::clock_gettime, 2, 0), 1),
        (detailed(Sysno::clone, THREAD, 0), 2),
    ] {
        assert_eq!(process.ocalls(call), ocalls, "{call:?}");
    }
}

#[test]
fn a_pipe_is_not_encrypted_and_exits_only_to_sleep_and_wake() {
    let mut process = with(false);
    let (out, into) = (process.handle(Kind::Pipe), process.handle(Kind::Pipe));
    let pipe = Call {
        other: into,
        ..on(Sysno::pipe2, out)
    };
    assert_eq!(process.ocalls(pipe), 0);
    let (w, r) = (io(Sysno::write, into, 0, KIB), io(Sysno::read, out, 0, KIB));
    let prices = [w, r, w, w, w, r, r, r].map(|call| process.price(call));
    assert_eq!(prices.map(|price| price.ocalls), [1, 1, 1, 0, 0, 1, 0, 0]);
    assert_eq!(prices[0].inside[Cause::PipeCrypto], 0.0);
}

#[test]
fn a_spawn_builds_no_enclave_and_a_fork_is_refused() {
    let mut process = with(false);
    assert!(process.price(detailed(Sysno::clone, 0x11, 0)).unsupported);
    assert_eq!(
        Runtime::Occlum.support(Sysno::fork as u16),
        Support::Missing
    );
    process.price(mmap(100 * MIB, 0));
    let spawn = process.price(detailed(Sysno::vfork, SPAWN, 0));
    assert!(!spawn.unsupported);
    assert_eq!((spawn.ocalls, spawn.inside[Cause::Fork]), (2, 0.0));
    process.price(mmap(MIB, 0));
    // The child's own mapping, heap and stack, and nothing of its parent's.
    let end = process.price(Call::new(Sysno::exit_group));
    assert_eq!(end.inside[Cause::Allocation], (37 * MIB) as f64);
}

#[test]
fn the_node_cache_holds_48_and_outlives_a_close() {
    let mut process = with(false);
    let file = process.file("/encrypted/x", MIB);
    // Two directories and the file: each is sought, opened, and has its header and root read.
    assert_eq!(process.ocalls(open(file, MIB)), 12);
    let read = |nodes: u64| io(Sysno::pread64, file, 3 * KIB, nodes * 4 * KIB);
    assert_eq!(process.ocalls(read(48)), 48);
    for call in [close(file), open(file, MIB), read(48)] {
        assert_eq!(process.ocalls(call), 0);
    }
    assert_eq!(
        [read(49), read(49)].map(|call| process.ocalls(call)),
        [1, 49]
    );
}

#[test]
fn a_flush_saves_old_nodes_and_any_threads_end_makes_one() {
    for flush in [Sysno::fsync, Sysno::exit] {
        let mut process = with(false);
        let file = process.file("/encrypted/x", MIB);
        process.price(open(file, MIB));
        process.price(io(Sysno::pwrite64, file, 3 * KIB, 8 * KIB));
        let [first, second] = [(); 2].map(|()| process.price(on(flush, file)));
        // Two nodes, the root and the header are saved and written. Recovery takes 3, fflush 2.
        assert_eq!(first.ocalls - second.ocalls, 2 * 4 + 3 + 2);
        assert_eq!(first.native_on_host, flush == Sysno::exit);
    }
}

#[test]
fn hostfs_exits_for_each_call_and_ramfs_never() {
    let mut process = with(false);
    for (path, ocalls) in [("/allowed/x", [3, 1, 0, 1]), ("/tmpfs/x", [0; 4])] {
        let file = process.file(path, MIB);
        let write = io(Sysno::write, file, 0, MIB);
        let calls = [open(file, MIB), write, on(Sysno::lseek, file), close(file)];
        assert_eq!(calls.map(|call| process.ocalls(call)), ocalls);
    }
}

#[test]
fn sendfile_moves_11_kib_at_a_time() {
    let mut process = with(false);
    let send = Call {
        other: process.handle(Kind::Tcp),
        ..io(Sysno::sendfile, process.file("/tmpfs/x", MIB), 0, 110 * KIB)
    };
    assert_eq!(process.ocalls(send), 10);
}

#[test]
fn memory_is_zeroed_when_freed_and_edmm_adds_a_page_only_once() {
    for edmm in [false, true] {
        let mut process = with(edmm);
        let prices = [mmap(MIB, 0), munmap(MIB), mmap(MIB, 0)].map(|call| process.price(call));
        let zeroed = prices.map(|price| price.inside[Cause::Allocation]);
        assert_eq!(zeroed, [0.0, MIB as f64, 0.0]);
        let added = prices.map(|price| price.added_pages);
        assert_eq!(added, [if edmm { 256.0 } else { 0.0 }, 0.0, 0.0]);
        assert_eq!(prices.map(|price| price.ocalls), [0; 3]);
    }
}
