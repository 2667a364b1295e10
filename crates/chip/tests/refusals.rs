//! Impossible requests, and the limits of possible ones.

mod support;

use enclavelab_chip::program::Step;
use enclavelab_chip::{Chip, Design, Error, MAX_CORES, Request, simulate};
use serde_json::json;
use support::{call, chip, request, run, settings, work};

fn key(request: &Request<Vec<Vec<Step>>>) -> String {
    match simulate(request, &mut |_| true) {
        Err(Error::Setting { key, .. }) => key,
        other => panic!("it was not refused: {other:?}"),
    }
}

#[test]
fn an_impossible_chip_names_its_key() {
    for (name, value) in [
        ("cores", 0),
        ("cores", MAX_CORES + 1),
        ("line_bytes", 0),
        ("line_bytes", 48),
        ("word_bytes", 0),
        ("word_bytes", 128),
        ("quantum_ns", 1 << 30),
        ("warmup_requests", 1 << 30),
        ("core.clock_hz", 0),
        ("core.width", 0),
        ("core.reorder_buffer", 0),
        ("core.store_queue", 0),
        ("core.l1i_bytes", 1000),
        ("core.l1d_bytes", 0),
        ("core.l1_ways", 0),
        ("engine.clock_hz", 0),
        ("engine.offcpu_clock_hz", 0),
        ("engine.width", 0),
        ("engine.reorder_buffer", 0),
        ("engine.store_queue", 0),
        ("engine.l1d_bytes", 100),
        ("engine.cores_per_engine", 0),
        ("l2.slice_bytes", 1000),
        ("l2.nhp_slice_bytes", 1000),
        ("l2.ways", 0),
        ("directory.sharers", 0),
        ("mesh.flit_bits", 0),
        ("dram.controllers", 0),
        ("dram.bytes_per_second", 0),
        ("dram.encryption_cycles", 1 << 30),
        ("enclave.transition_cycles", 1 << 30),
        ("enclave.transitions_per_call", 3),
        ("enclave.timer_ns", 0),
        // No longer than two context switches.
        ("enclave.timer_ns", 1000),
        ("enclave.context_switch_ns", 1 << 30),
        ("software.cluster", 0),
    ] {
        let mut settings = settings(4);
        *name.split('.').fold(&mut settings, |at, key| &mut at[key]) = json!(value);
        let chip: Chip = serde_json::from_value(settings).unwrap();
        for design in Design::ALL {
            assert_eq!(key(&request(&chip, design, 1, vec![])), name);
        }
    }
}

#[test]
fn workers_and_clusters_must_fit_the_cores() {
    for design in Design::ALL {
        for workers in [0, 5] {
            assert_eq!(key(&request(&chip(4), design, workers, vec![])), "workers");
        }
    }
    let software = |chip: &Chip| key(&request(chip, Design::SseSoftware, 1, vec![]));
    assert_eq!(software(&chip(1)), "cores");
    let mut chip = chip(4);
    chip.software.cluster = 4;
    assert_eq!(software(&chip), "software.cluster");
}

#[test]
fn each_cluster_gives_up_a_core() {
    // Of 9 cores, the last has nobody to serve. Of 10, the last two make a small cluster.
    for (cores, cluster, workers) in [(64, 1, 32), (64, 3, 48), (64, 7, 56), (9, 3, 6), (10, 3, 7)]
    {
        let mut chip = chip(cores);
        chip.software.cluster = cluster;
        let found = Design::SseSoftware.workers(&chip, cores as usize);
        assert_eq!(found, Ok(workers));
    }
}

#[test]
fn an_unknown_cost_names_its_key() {
    let mut request = request(&chip(1), Design::ExB, 1, vec![]);
    request.platform = Some([("nonsense".into(), 1.0)].into());
    assert_eq!(key(&request), "platform.nonsense");
}

#[test]
fn a_deadlock_is_reported_even_while_timers_fire() {
    let taking = |first, second| vec![Step::Lock(first), work(50_000), Step::Lock(second)];
    let steps = vec![taking(0, 64), taking(64, 0)];
    for design in [Design::Bl, Design::ExL, Design::SseOncpu] {
        let request = request(&chip(2), design, 2, steps.clone());
        assert_eq!(key(&request), "workload");
    }
}

#[test]
fn a_run_that_would_overflow_the_clock_is_refused() {
    let request = request(&chip(1), Design::Bl, 1, vec![vec![work(u64::MAX)]]);
    assert_eq!(key(&request), "workload");
}

#[test]
fn a_run_can_be_cancelled_midway() {
    let request = request(&chip(1), Design::Bl, 1, vec![vec![Step::Served; 100_000]]);
    let outcome = simulate(&request, &mut |done| done < 0.5);
    assert_eq!(outcome, Err(Error::Cancelled));
}

#[test]
fn a_chip_of_1024_cores_runs() {
    let steps: &[Step] = &[Step::Call(call(10)), Step::Served];
    let outcome = run(&chip(1024), Design::SseOffcpu, &[steps; 1024]);
    assert_eq!((outcome.requests, outcome.engines), (1024, 1024));
}
