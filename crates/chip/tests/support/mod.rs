//! A chip with round numbers, and short ways to write steps.
#![allow(dead_code, reason = "each test file uses some of it")]

pub mod streams;

use enclavelab_chip::program::{Boundary, Call, Op, Span, Step};
use enclavelab_chip::{Chip, Design, Outcome, Request, Source, simulate};
use serde_json::{Value, json};

/// Picoseconds in a cycle of the chip.
pub const CYCLE: u64 = 1000;

pub fn settings(cores: u32) -> Value {
    json!({
        "cores": cores, "line_bytes": 64, "word_bytes": 8, "warmup_requests": 0, "quantum_ns": 500,
        "core": {
            "clock_hz": 1e9, "width": 1, "reorder_buffer": 192, "store_queue": 32,
            "l1i_bytes": 4096, "l1d_bytes": 4096, "l1_ways": 4, "l1_cycles": 1,
        },
        "engine": {
            "clock_hz": 1e9, "offcpu_clock_hz": 25e7, "width": 1, "reorder_buffer": 1,
            "store_queue": 8, "l1i_bytes": 1024, "l1d_bytes": 1024, "l1_ways": 1, "l1_cycles": 1,
            "cores_per_engine": 1,
        },
        "l2": {"slice_bytes": 16384, "nhp_slice_bytes": 14336, "ways": 8, "cycles": 4,
            "private_local": false},
        "directory": {"sharers": 4},
        "mesh": {"hop_cycles": 2, "flit_bits": 64},
        "dram": {
            "controllers": 1, "bytes_per_second": 64e9, "latency_ns": 100, "encryption_cycles": 10,
        },
        "enclave": {
            "transition_cycles": 9000, "transitions_per_call": 1, "timer_ns": 10_000,
            "timer_periodic": false, "context_switch_ns": 500,
        },
        "software": {"cluster": 1},
    })
}

pub fn chip(cores: u32) -> Chip {
    serde_json::from_value(settings(cores)).unwrap()
}

pub fn request<W>(chip: &Chip, design: Design, workers: usize, workload: W) -> Request<W> {
    Request {
        chip: chip.clone(),
        design,
        workers,
        workload,
        boundary: Boundary::Sgx,
        seed: 0,
        trace: false,
        platform: None,
    }
}

pub fn outcome<W: Source>(request: &Request<W>) -> Outcome {
    simulate(request, &mut |_| true).unwrap()
}

/// Runs one worker for each list of steps.
pub fn run(chip: &Chip, design: Design, steps: &[&[Step]]) -> Outcome {
    let steps: Vec<_> = steps.iter().map(|steps| steps.to_vec()).collect();
    outcome(&request(chip, design, steps.len(), steps))
}

/// Instructions that need no fetching.
pub fn compute(instructions: u64) -> Op {
    let code = Span::default();
    Op::Run { code, instructions }
}

pub fn work(instructions: u64) -> Step {
    Step::Op(compute(instructions))
}

/// A call that crosses and carries nothing.
pub fn call(instructions: u64) -> Call {
    Call {
        name: "call",
        crosses: true,
        kernel: vec![compute(instructions)],
        ..Call::default()
    }
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    }
}
