//! How a recording becomes streams of steps.

mod support;

use enclavelab_chip::program::{Boundary, Op, private};
use enclavelab_chip::workloads::{Profile, Source, Workload};
use enclavelab_chip::{Design, Error};
use enclavelab_events::{
    self as events, CallFlags, Event, Kind, Object, Pages, Reuse, Sysno, Timing, Work,
};
use enclavelab_profile::{ProcessUse, Summary, Totals, Writer};
use proptest::prelude::*;
use support::streams::{calls, crossing, instructions, kernel_ops, own_ops, setup, spans, steps};
use support::{chip, outcome, request, seeded};
use tempfile::NamedTempFile;

/// One thread's events. With `operations`, they must mark a window.
fn recorded(
    events: &[Event],
    operations: Option<u64>,
    sample_ns: u64,
) -> (Workload, NamedTempFile) {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let start = Event::ThreadStart {
        thread: 0,
        process: 0,
        after: 0,
    };
    for event in [&start].into_iter().chain(events) {
        writer.push(event).unwrap();
    }
    let mut summary = Summary {
        processes: vec![ProcessUse::default()],
        window: operations.map(|_| Totals::default()),
        ..Summary::default()
    };
    summary.sizing.working_set_bytes = 1 << 30;
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, writer.finish(summary).unwrap()).unwrap();
    let profile = Profile {
        path: file.path().into(),
        operations,
        sample_ns,
        stretches: 256,
        instructions_per_ns: 2.0,
        code_bytes: 32768,
        syscall_code_bytes: 4096,
        hot_bytes: 16384,
        visit_bytes: 256,
    };
    (Workload::Profile(profile), file)
}

/// A call on a socket that also sleeps for a second.
fn event(sysno: Sysno, bytes: u64, user_ns: u64, kernel_ns: u64) -> Event {
    let object = Object {
        kind: Kind::Tcp,
        handle: 1,
        path: 0,
    };
    Event::Call {
        thread: 0,
        call: events::Call {
            object,
            bytes,
            ..events::Call::new(sysno)
        },
        timing: Timing {
            work: Work {
                user_ns,
                ..Work::default()
            },
            kernel_ns,
            blocked_ns: 1 << 30,
            wait: events::Wait::External,
            after: 0,
        },
    }
}

#[test]
fn a_sample_of_the_window_has_the_work_and_calls_of_its_operations() {
    let request = [
        event(Sysno::recvfrom, 100, 1024, 2048),
        event(Sysno::getpid, 0, 2048, 0),
        event(Sysno::sendto, 1000, 1024, 4096),
    ];
    let mut events = vec![event(Sysno::read, 5, 1 << 30, 0), Event::WindowStart];
    events.extend(request.iter().cycle().take(30_000).cloned());
    events.extend([Event::WindowEnd, event(Sysno::read, 5, 1 << 30, 0)]);
    // The whole window, and a tenth of it.
    for sample_ns in [1_000_000_000, 10_000_000] {
        let (workload, _file) = recorded(&events, Some(10_000), sample_ns);
        let (all, operations) = steps(&workload, setup(7, Boundary::Sgx, 1));
        let near = |sum: u64, each: f64| {
            let found = sum as f64 / operations;
            assert!((found / each - 1.0).abs() < 0.03, "{found} for {each}");
        };
        near(own_ops(&all).map(instructions).sum(), 2.0 * 4096.0);
        near(kernel_ops(&all).map(instructions).sum(), 2.0 * 6144.0);
        near(calls(&all).count() as u64, 3.0);
        near(crossing(&all).len() as u64, 2.0);
        near(calls(&all).map(|call| call.results.bytes).sum(), 100.0);
        near(calls(&all).map(|call| call.arguments.bytes).sum(), 1000.0);
    }
}

#[test]
fn pages_come_again_at_about_the_recorded_distance() {
    let reuses = vec![Reuse {
        from_pages: 64,
        to_pages: 128,
        count: 1024,
    }];
    let pages = Pages {
        first_touches: 0,
        reuses,
        ..Pages::default()
    };
    let work = event(Sysno::getpid, 0, 1 << 20, 0);
    let events = [work, Event::Pages { thread: 0, pages }];
    let (workload, _file) = recorded(&events, None, 1 << 21);
    let (all, runs) = steps(&workload, setup(1, Boundary::Sgx, 0));
    assert_eq!(runs, 1.0);
    let visit = |op: &Op| matches!(op, Op::Read(span) if span.bytes == 256);
    let visits: Vec<Op> = own_ops(&all).filter(visit).collect();
    assert!(visits.len().abs_diff(1024) <= 1);
    assert_eq!(
        visits.iter().skip(1).position(|op| *op == visits[0]),
        Some(95)
    );
}

#[test]
fn a_recording_without_work_and_a_missing_one_are_refused() {
    let (workload, file) = recorded(&[], None, 1000);
    let problem = || match workload.programs(&setup(4, Boundary::Sgx, 0)) {
        Err(Error::Setting { key, problem }) => format!("{key} {problem}"),
        _ => panic!("it was not refused"),
    };
    assert_eq!(problem(), "profile holds no work to simulate");
    file.close().unwrap();
    assert!(problem().starts_with("profile cannot be read"));
}

#[test]
fn one_short_call_runs_on_more_workers_than_it_can_occupy() {
    let (workload, _file) = recorded(&[event(Sysno::sendto, 1, 0, 64)], None, 1000);
    for design in Design::ALL {
        let outcome = outcome(&request(&chip(8), design, 8, workload.clone()));
        assert_eq!(outcome.calls, 1);
        // Only the worker that drew the call counts.
        let runs = outcome.throughput * outcome.worker_ps as f64 / 1e12;
        assert!((runs - 1.0).abs() < 1e-9);
    }
}

fn flagged(sysno: Sysno, flags: CallFlags) -> Event {
    let mut event = event(sysno, 8, 64, 0);
    if let Event::Call { call, .. } = &mut event {
        call.flags = flags;
    }
    event
}

/// The calls of a whole recording, and whether each crosses for SGX.
fn made(events: &[Event]) -> Vec<(&'static str, bool)> {
    let (workload, _file) = recorded(events, None, 1 << 20);
    let (all, _) = steps(&workload, setup(1, Boundary::Sgx, 0));
    calls(&all).map(|call| (call.name, call.crosses)).collect()
}

#[test]
fn a_descriptor_that_an_exit_closes_crosses_like_any_other() {
    let closing = |flags| made(&[event(Sysno::getpid, 0, 0, 0), flagged(Sysno::close, flags)]);
    let (implicit, last) = (CallFlags::IMPLICIT, CallFlags::LAST_REFERENCE);
    assert_eq!(closing(last), [("getpid", false), ("close", true)]);
    assert_eq!(closing(implicit | last), closing(last));
    assert_eq!(closing(implicit), [("getpid", false)]);
}

#[test]
fn loading_the_program_is_left_out_but_loading_a_library_later_is_not() {
    let linking = flagged(Sysno::read, CallFlags::LINKER);
    let events = [linking.clone(), event(Sysno::getpid, 0, 0, 0), linking];
    assert_eq!(made(&events), [("getpid", false), ("read", true)]);
}

#[test]
fn a_rare_call_with_thousands_of_ocalls_has_its_share_of_a_sample() {
    let mut burst = event(Sysno::sendmmsg, 0, 1 << 26, 0);
    if let Event::Call { call, .. } = &mut burst {
        call.count = 100_000;
    }
    let (workload, _file) = recorded(&[burst], None, 1 << 22);
    let (all, runs) = steps(&workload, setup(1, Boundary::Sev, 0));
    let found = crossing(&all).len() as f64 / runs;
    assert!((found / 1e5 - 1.0).abs() < 0.05, "{found}");
}

#[test]
fn only_calls_that_reach_a_device_cross_for_sev() {
    let events = [
        Sysno::epoll_wait,
        Sysno::recvfrom,
        Sysno::getpid,
        Sysno::sendto,
    ];
    let (workload, _file) = recorded(&events.map(|it| event(it, 8, 64, 64)), None, 1 << 20);
    let crossing = |boundary| crossing(&steps(&workload, setup(1, boundary, 0)).0);
    assert_eq!(
        crossing(Boundary::Sgx),
        ["epoll_wait", "recvfrom", "sendto"]
    );
    assert_eq!(crossing(Boundary::Sev), ["recvfrom", "sendto"]);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_recording_gives_a_bounded_stream(
        // A reader refuses a call that moves more than 2^41 bytes.
        sizes in prop::collection::vec((0..=41u32, 0..63u32, 0..63u32), 1..50),
        workers in 1..300usize,
    ) {
        let send = |&(bytes, user, kernel): &(u32, u32, u32)| {
            event(Sysno::sendto, 1 << bytes, 1 << user, 1 << kernel)
        };
        let events: Vec<Event> = sizes.iter().map(send).collect();
        let (workload, _file) = recorded(&events, None, 100_000);
        let (all, runs) = steps(&workload, setup(workers, Boundary::Sev, 0));
        prop_assert!(runs > 0.0 && runs < 1.000_001);
        let ops = || own_ops(&all).chain(kernel_ops(&all));
        prop_assert!(ops().flat_map(spans).all(|span| span.end() <= private(workers, 64)));
        // At most twice the sample, all of it copying.
        prop_assert!(ops().map(instructions).sum::<u64>() <= 2 * 100_000 * 16);
    }
}
