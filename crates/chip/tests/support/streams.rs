//! A workload's streams of steps, without a chip.

use enclavelab_chip::program::{Boundary, Call, Op, Setup, Span, Step};

const WORD_BYTES: u64 = 8;
use enclavelab_chip::workloads::{Database, Source, Workload};

pub const DATABASE: Database = Database {
    requests: 400,
    query_bytes: 2048,
    get_share: 0.5,
    entries: 16,
    code_bytes: 4096,
    instructions: 8000,
    syscall_scale: 0.25,
};

pub fn setup(workers: usize, boundary: Boundary, seed: u64) -> Setup {
    Setup {
        word_bytes: WORD_BYTES,
        workers,
        boundary,
        seed,
        line_bytes: 64,
    }
}

/// All workers' steps, one after another, and the operations that they stand for.
pub fn steps(workload: &Workload, setup: Setup) -> (Vec<Step>, f64) {
    let programs = workload.programs(&setup).unwrap();
    let (mut all, mut requests) = (Vec::new(), 0);
    for mut program in programs.workers {
        requests += program.requests();
        let mut before = usize::MAX;
        while before != all.len() {
            before = all.len();
            program.refill(&mut all);
        }
    }
    let served = all.iter().filter(|step| **step == Step::Served).count();
    assert_eq!(served as u64, requests);
    (all, requests as f64 * programs.operations_per_request)
}

pub fn calls(steps: &[Step]) -> impl Iterator<Item = &Call> {
    steps.iter().filter_map(|step| match step {
        Step::Call(call) => Some(call),
        _ => None,
    })
}

pub fn crossing(steps: &[Step]) -> Vec<&'static str> {
    let crossing = calls(steps).filter(|call| call.crosses);
    crossing.map(|call| call.name).collect()
}

pub fn own_ops(steps: &[Step]) -> impl Iterator<Item = Op> {
    steps.iter().filter_map(|step| match step {
        Step::Op(op) => Some(*op),
        _ => None,
    })
}

pub fn kernel_ops(steps: &[Step]) -> impl Iterator<Item = Op> {
    calls(steps).flat_map(|call| call.kernel.iter().copied())
}

pub fn run(op: Op) -> u64 {
    match op {
        Op::Run { instructions, .. } | Op::Pass { instructions, .. } => instructions,
        _ => 0,
    }
}

pub fn spans(op: Op) -> Vec<Span> {
    match op {
        Op::Run { code: span, .. }
        | Op::Pass { code: span, .. }
        | Op::Read(span)
        | Op::Write(span) => vec![span],
        Op::Copy { from, to } => vec![from, Span::new(to, from.bytes)],
    }
}

/// With the loads and stores.
pub fn instructions(op: Op) -> u64 {
    let words = |span: Span| span.bytes.div_ceil(WORD_BYTES);
    match op {
        Op::Run { instructions, .. } | Op::Pass { instructions, .. } => instructions,
        _ => spans(op).into_iter().map(words).sum(),
    }
}
