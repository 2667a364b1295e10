//! The synthetic workloads' streams of steps.

mod support;

use std::collections::HashSet;

use enclavelab_chip::program::{
    Boundary, Call, Op, PRIVATE, REGION_SHIFT, Setup, Span, Step, private,
};
use enclavelab_chip::workloads::{Server, Workload};
use enclavelab_chip::{Design, Error, MAX_CORES, Source};
use proptest::prelude::*;
use support::streams::{DATABASE, calls, crossing, kernel_ops, own_ops, run, setup, spans, steps};
use support::{chip, outcome, request, seeded};

const SERVER: Server = Server {
    requests: 10,
    pages: 3,
    page_bytes: 16384,
    header_bytes: 192,
    code_bytes: 4096,
    instructions: 30_000,
    syscall_scale: 1.0,
};

#[test]
fn a_server_makes_the_calls_of_algorithm_1() {
    let one = Workload::Server(Server {
        requests: 1,
        ..SERVER
    });
    let (sgx, _) = steps(&one, setup(1, Boundary::Sgx, 0));
    assert_eq!(
        crossing(&sgx).join(" "),
        "accept ioctl recv open fstat send fstat lseek read send close"
    );
    assert_eq!(own_ops(&sgx).map(run).sum::<u64>(), 30_000);
    assert_eq!(kernel_ops(&sgx).map(run).sum::<u64>(), 25_379);
    let moved = |call: &Call| call.arguments.bytes + call.results.bytes;
    let large: Vec<u64> = calls(&sgx).map(moved).filter(|&n| n >= 200).collect();
    assert_eq!(large, [16384, 16384]);

    let (sev, _) = steps(&one, setup(1, Boundary::Sev, 0));
    assert_eq!(crossing(&sev), ["recv", "send", "send"]);
    assert_eq!(calls(&sev).count(), 11);
    assert_eq!(own_ops(&sev).map(run).sum::<u64>(), 30_000);
}

#[test]
fn calls_overlap_so_that_together_they_have_the_measured_code() {
    let lines = |syscall_scale| {
        let server = Workload::Server(Server {
            syscall_scale,
            ..SERVER
        });
        let (all, _) = steps(&server, setup(3, Boundary::Sgx, 0));
        let fetched = kernel_ops(&all).filter(|op| matches!(op, Op::Pass { .. }));
        let each = fetched
            .flat_map(spans)
            .flat_map(|code| code.start / 64..code.end() / 64);
        each.collect::<HashSet<u64>>().len()
    };
    assert_eq!([1.0, 2.0, 0.0].map(lines), [1259, 2518, 0]);
}

#[test]
fn a_pass_fetches_each_line_once_and_runs_every_instruction() {
    for (bytes, fetches) in [(0, 0), (100, 2), (64_000, 1000)] {
        let code = Span::new(4096, bytes);
        let pass = [Step::Op(Op::Pass {
            code,
            instructions: 777,
        })];
        let outcome = support::run(&chip(1), Design::Bl, &[&pass]);
        assert_eq!(outcome.memory.cores.l1i.accesses, fetches);
        assert_eq!(outcome.instructions, 777);
    }
}

#[test]
fn a_database_replies_under_the_lock_and_half_of_its_queries_are_gets() {
    let (all, operations) = steps(&Workload::Database(DATABASE), setup(4, Boundary::Sgx, 0));
    assert_eq!(operations, 400.0);
    let (mut held, mut locks) = (None, HashSet::new());
    for step in &all {
        match step {
            Step::Lock(lock) => {
                assert_eq!(held.replace(lock), None);
                locks.insert(lock);
            }
            Step::Unlock(lock) => assert_eq!(held.take(), Some(lock)),
            Step::Call(call) => assert_eq!(held.is_some(), call.name == "send"),
            _ => {}
        }
    }
    assert_eq!(locks.len(), 16);
    let get = |op: &Op| matches!(op, Op::Copy { from, .. } if from.start < PRIVATE);
    assert_eq!(own_ops(&all).filter(get).count(), 200);
    assert!(calls(&all).all(|call| call.arguments.bytes + call.results.bytes == 2048));
}

#[test]
fn workers_start_out_of_step_and_still_do_the_same_work() {
    let server = Workload::Server(SERVER);
    let (all, _) = steps(&server, setup(5, Boundary::Sgx, 0));
    assert_eq!(own_ops(&all).map(run).sum::<u64>(), 10 * 30_000);
    let accepts = |step: &Step| matches!(step, Step::Call(call) if call.name == "accept");
    let leads = all.windows(2).filter(|pair| accepts(&pair[1]));
    let leads: HashSet<u64> = leads
        .flat_map(|pair| own_ops(&pair[..1]))
        .map(run)
        .collect();
    assert_eq!(leads.len(), 5);
}

#[test]
fn an_impossible_workload_names_its_key() {
    let key = |workload: Workload| match workload.programs(&setup(4, Boundary::Sgx, 0)) {
        Err(Error::Setting { key, .. }) => key,
        _ => panic!("it was not refused"),
    };
    let server = |pages, syscall_scale| Server {
        pages,
        syscall_scale,
        ..SERVER
    };
    assert_eq!(key(Workload::Server(server(0, 0.1))), "server.pages");
    assert_eq!(key(Workload::Server(server(1 << 29, 0.1))), "server.pages");
    let not_a_number = Workload::Server(server(1, f64::NAN));
    assert_eq!(key(not_a_number), "server.syscall_scale");
}

#[test]
fn the_largest_buffers_stay_in_the_last_workers_region() {
    let (last, most, half) = (MAX_CORES as usize - 1, 1 << 26, 1 << (REGION_SHIFT - 1));
    let server = Workload::Server(Server {
        requests: MAX_CORES.into(),
        page_bytes: most,
        header_bytes: most,
        ..SERVER
    });
    for line_bytes in (3..=12).map(|shift| 1 << shift) {
        let setup = Setup {
            line_bytes,
            ..setup(last + 1, Boundary::Sgx, 0)
        };
        let mut all = Vec::new();
        server.programs(&setup).unwrap().workers[last].refill(&mut all);
        let start = private(last, line_bytes);
        let end = calls(&all).map(|call| call.results.end()).max().unwrap();
        assert!((start..start + half).contains(&end));
        let shared_end = start + half + 2 * (most + 2 * line_bytes);
        assert!(shared_end <= PRIVATE + (u64::from(MAX_CORES) << REGION_SHIFT));
    }
}

#[test]
fn the_shortest_and_longest_lines_run_in_every_design() {
    for line_bytes in [8, 4096] {
        let mut chip = chip(4);
        (chip.line_bytes, chip.l2.private_local, chip.warmup_requests) = (line_bytes, true, 1);
        (chip.l2.slice_bytes, chip.l2.nhp_slice_bytes) = (1 << 16, 1 << 15);
        for pipeline in [&mut chip.core, &mut chip.engine.pipeline] {
            (pipeline.l1i_bytes, pipeline.l1d_bytes) = (1 << 14, 1 << 14);
        }
        for design in Design::ALL {
            let server = Workload::Server(Server {
                requests: 3,
                page_bytes: 1000,
                ..SERVER
            });
            let outcome = outcome(&request(&chip, design, 4, server));
            assert_eq!(outcome.requests, 3);
            assert_eq!(outcome.split.total(), outcome.worker_ps);
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn the_seed_alone_decides_the_stream(seed in 0..u64::MAX, workers in 1..20usize) {
        for workload in [Workload::Server(SERVER), Workload::Database(DATABASE)] {
            let stream = |seed| steps(&workload, setup(workers, Boundary::Sgx, seed));
            prop_assert_eq!(stream(seed), stream(seed));
        }
        let stream = |seed| steps(&Workload::Database(DATABASE), setup(workers, Boundary::Sgx, seed));
        prop_assert_ne!(stream(seed), stream(seed + 1));
    }
}
