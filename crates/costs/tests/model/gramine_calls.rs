use enclavelab_costs::{Cause, Runtime, Settings, Support};
use enclavelab_events::{Call, CallFlags, Kind, Sysno, Work};

use crate::support::*;

#[test]
fn redis_get_with_fifty_clients_takes_two_ocalls_and_a_share_of_a_poll() {
    let mut process = Process::gramine();
    let (client, epoll) = (process.handle(Kind::Tcp), process.handle(Kind::Epoll));
    let poll = process.price(Call {
        count: 52,
        ready: 50,
        ..on(Sysno::epoll_wait, epoll)
    });
    assert_eq!(poll.host_ns, 52.0, "the host polls the whole set");
    let mut ocalls = poll.ocalls;
    for _ in 0..50 {
        ocalls += process.ocalls(io(Sysno::read, client, 0, 36));
        ocalls += process.ocalls(io(Sysno::write, client, 0, 9));
    }
    assert_eq!(f64::from(ocalls) / 50.0, 2.02);
}

#[test]
fn socket_calls() {
    let mut process = Process::gramine();
    let socket = process.handle(Kind::Tcp);
    let changed = |call| Call {
        flags: CallFlags::CHANGED,
        ..call
    };
    for (call, ocalls) in [
        (on(Sysno::accept4, socket), 1),
        (
            Call {
                count: 8,
                ..on(Sysno::writev, socket)
            },
            1,
        ),
        (
            Call {
                count: 8,
                ..on(Sysno::sendmmsg, socket)
            },
            8,
        ),
        (
            Call {
                errno: 11,
                ..on(Sysno::read, socket)
            },
            1,
        ),
        (on(Sysno::setsockopt, socket), 1),
        (changed(on(Sysno::setsockopt, socket)), 2),
        (
            changed(Call {
                detail: 4,
                ..on(Sysno::fcntl, socket)
            }),
            2,
        ),
        (
            Call {
                detail: 3,
                ..on(Sysno::fcntl, socket)
            },
            0,
        ),
        (
            Call {
                detail: 1 << 16 | 4,
                ..on(Sysno::getsockopt, socket)
            },
            0,
        ),
        (on(Sysno::getpeername, socket), 0),
        (on(Sysno::epoll_ctl, socket), 0),
        (
            Call {
                ready: 2,
                ..on(Sysno::epoll_ctl, socket)
            },
            10,
        ),
        (close(socket), 1),
    ] {
        assert_eq!(process.ocalls(call), ocalls, "{call:?}");
    }
}

#[test]
fn a_pipe_is_read_record_by_record() {
    let mut process = Process::gramine();
    let (reader, writer) = (process.handle(Kind::Pipe), process.handle(Kind::Pipe));
    assert_eq!(
        process.ocalls(Call {
            other: writer,
            ..on(Sysno::pipe2, reader)
        }),
        31
    );
    for _ in 0..3 {
        assert_eq!(process.ocalls(io(Sysno::write, writer, 0, 100)), 1);
    }
    let reads = [1, 99, 200].map(|bytes| process.ocalls(io(Sysno::read, reader, 0, bytes)));
    assert_eq!(reads, [2, 0, 4]);
    assert_eq!(
        process.ocalls(Call {
            errno: 11,
            ..on(Sysno::read, reader)
        }),
        1
    );
    let large = process.price(io(Sysno::write, writer, 0, 64 * KIB));
    assert_eq!(
        (large.ocalls, large.inside[Cause::PipeCrypto]),
        (4, 4.0 + 65536.0)
    );
}

#[test]
fn sleeping_always_exits_and_waking_need_not() {
    let mut process = Process::gramine();
    let futex = Call::new(Sysno::futex);
    for (call, ocalls, forced) in [
        (futex, 1, 1),
        (Call { errno: 11, ..futex }, 0, 0),
        (Call { detail: 1, ..futex }, 0, 0),
        (
            Call {
                detail: 1,
                ready: 3,
                ..futex
            },
            3,
            0,
        ),
        (Call::new(Sysno::clock_nanosleep), 1, 1),
        (Call::new(Sysno::sched_yield), 1, 1),
        (Call::new(Sysno::getpid), 0, 0),
    ] {
        let price = process.price(call);
        assert_eq!(
            (price.ocalls, price.forced_exits),
            (ocalls, forced),
            "{call:?}"
        );
    }
    let mut mocked = Process::new(Settings {
        mock_yield: true,
        ..unit_costs()
    });
    assert_eq!(mocked.ocalls(Call::new(Sysno::sched_yield)), 0);
}

#[test]
fn a_raw_syscall_traps_even_if_it_is_served_inside() {
    let price = Process::gramine().price(Call {
        flags: CallFlags::RAW,
        ..Call::new(Sysno::getpid)
    });
    assert_eq!((price.ocalls, price.inside[Cause::Traps]), (0, 3.0));
}

#[test]
fn clock_reads_exit_without_the_fast_path() {
    let work = Work {
        user_ns: 30_000_000,
        clock_reads: 10,
        ..Work::default()
    };
    let mut fast = Process::gramine().pricer;
    assert_eq!([(); 4].map(|()| fast.work(&work).ocalls), [0, 1, 0, 1]);
    let mut slow = Process::new(Settings {
        clock_fast_path: false,
        ..unit_costs()
    })
    .pricer;
    assert_eq!(slow.work(&work).ocalls, 10);
}

#[test]
fn a_fork_builds_an_enclave_and_a_thread_does_not() {
    let settings = unit_costs().sized_for(1000 * MIB);
    assert_eq!(settings.enclave_bytes, 2048 * MIB);
    let mut process = Process::new(settings);
    let fork = process.price(Call {
        bytes: 16 * MIB,
        ..Call::new(Sysno::clone)
    });
    assert_eq!(fork.ocalls, 610 + 3 * 1024);
    assert!(fork.inside[Cause::Fork] > settings.startup_ns() + 32.0 * MIB as f64);
    let thread = process.price(Call {
        detail: 0x1_0000,
        ..Call::new(Sysno::clone3)
    });
    assert_eq!(thread.ocalls + process.ocalls(Call::new(Sysno::exit)), 43);
    assert_eq!(thread.inside[Cause::Fork], 0.0);
}

#[test]
fn enosys_is_known_by_syscall_and_by_operation() {
    let support = |sysno: Sysno| Runtime::Gramine.support(sysno as u16);
    assert_eq!(support(Sysno::read), Support::Implemented);
    assert_eq!(support(Sysno::statx), Support::Fallback);
    assert_eq!(support(Sysno::timerfd_create), Support::Missing);
    assert_eq!(Runtime::Gramine.support(9999), Support::Missing);
    let lock_pi = Call {
        detail: 6,
        ..Call::new(Sysno::futex)
    };
    assert!(Process::gramine().price(lock_pi).unsupported);
}
