//! What holds for any steps on any chip, in every design.

mod support;

use enclavelab_chip::program::{Call, Op, Span, Step};
use enclavelab_chip::workloads::{Database, Workload};
use enclavelab_chip::{Chip, Design, Request};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;
use support::streams::DATABASE;
use support::{call, chip, outcome, request, seeded, work};

prop_compose! {
    /// Any number of cores, with engines and clusters that need not divide it.
    fn chips()(
        (cores, cluster) in (2..14u32).prop_flat_map(|cores| (Just(cores), 1..cores)),
        cores_per_engine in 1..16u32,
        (width, reorder_buffer, store_queue) in (1..5u32, 1..200u32, 1..40u32),
        clock_hz in 3e8..4e9,
        (context_switch_ns, slack_ns, timer_periodic) in (0..600u32, 100..10_000u32, any::<bool>()),
        quantum_ns in prop_oneof![Just(0), 0..10_000u32],
        (warmup_requests, sharers, line_log) in (0..2u32, 1..5u32, 4..8u32),
    ) -> Chip {
        let mut chip = chip(cores);
        (chip.software.cluster, chip.engine.cores_per_engine) = (cluster, cores_per_engine);
        (chip.core.width, chip.core.clock_hz) = (width, clock_hz);
        (chip.core.reorder_buffer, chip.core.store_queue) = (reorder_buffer, store_queue);
        chip.enclave.context_switch_ns = context_switch_ns.into();
        chip.enclave.timer_ns = (2 * context_switch_ns + slack_ns).into();
        chip.enclave.timer_periodic = timer_periodic;
        (chip.quantum_ns, chip.warmup_requests) = (quantum_ns, warmup_requests);
        (chip.directory.sharers, chip.line_bytes) = (sharers, 1 << line_log);
        chip
    }
}

/// They are unaligned, and close enough together for workers to share lines.
fn spans() -> impl Strategy<Value = Span> {
    (0..8192u64, 0..600u64).prop_map(|(start, bytes)| Span::new(start, bytes))
}

fn ops() -> impl Strategy<Value = Op> {
    prop_oneof![
        (spans(), 0..5000u64).prop_map(|(code, instructions)| Op::Run { code, instructions }),
        spans().prop_map(Op::Read),
        spans().prop_map(Op::Write),
        (spans(), 0..8192u64).prop_map(|(from, to)| Op::Copy { from, to }),
    ]
}

/// A few steps, perhaps under one of two locks.
fn requests() -> impl Strategy<Value = Vec<Step>> {
    let calls = (any::<bool>(), spans(), spans(), vec(ops(), 0..3));
    let calls = calls.prop_map(|(crosses, arguments, results, kernel)| Call {
        name: "a \"call\"",
        crosses,
        arguments,
        results,
        kernel,
    });
    let steps = prop_oneof![ops().prop_map(Step::Op), calls.prop_map(Step::Call)];
    (vec(steps, 0..4), prop::option::of(0..2u64)).prop_map(|(mut steps, lock)| {
        if let Some(lock) = lock {
            steps.insert(0, Step::Lock(lock * 8));
            steps.push(Step::Unlock(lock * 8));
        }
        steps.push(Step::Served);
        steps
    })
}

fn programs() -> impl Strategy<Value = Vec<Vec<Step>>> {
    vec(vec(requests(), 0..4).prop_map(|all| all.concat()), 1..14)
}

/// As many of the programs as the design has room for.
fn fitting(chip: &Chip, design: Design, programs: &[Vec<Step>]) -> Request<Vec<Vec<Step>>> {
    let asked = programs.len().min(chip.cores as usize);
    let workers = design.workers(chip, asked).unwrap();
    request(chip, design, workers, programs[..workers].to_vec())
}

struct Slice {
    track: u64,
    name: String,
    start_ns: u64,
    end_ns: u64,
}

/// Checks that each slice is on a named track, and starts after the one before it has ended.
fn slices(trace: &Value) -> Vec<Slice> {
    let (mut slices, mut ends) = (Vec::new(), std::collections::HashMap::new());
    for event in trace["traceEvents"].as_array().unwrap() {
        assert_eq!(event["pid"], 1);
        let ns = |key: &str| (event[key].as_f64().unwrap() * 1e3).round() as u64;
        match (event["ph"].as_str(), event["name"].as_str().unwrap()) {
            (Some("M"), "process_name") => {}
            (Some("M"), "thread_name") => assert_eq!(ends.insert(event["tid"].as_u64(), 0), None),
            (Some("X"), name) => {
                let (track, start_ns) = (event["tid"].as_u64(), ns("ts"));
                let end_ns = start_ns + ns("dur");
                assert!(ends.insert(track, end_ns).unwrap() <= start_ns);
                slices.push(Slice {
                    track: track.unwrap(),
                    name: name.to_owned(),
                    start_ns,
                    end_ns,
                });
            }
            other => panic!("an unknown event: {other:?}"),
        }
    }
    slices
}

fn traced(mut request: Request<Vec<Vec<Step>>>) -> (enclavelab_chip::Outcome, Vec<Slice>) {
    request.trace = true;
    let mut outcome = outcome(&request);
    let trace = serde_json::from_str(&outcome.trace.take().unwrap()).unwrap();
    (outcome, slices(&trace))
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_step_is_run_and_the_split_sums_to_the_total(chip in chips(), programs in programs()) {
        for design in Design::ALL {
            let request = fitting(&chip, design, &programs);
            let outcome = outcome(&request);
            let count = |test: fn(&Step) -> bool| {
                request.workload.iter().flatten().filter(|step| test(step)).count() as u64
            };
            let crossing = count(|step| matches!(step, Step::Call(call) if call.crosses));
            prop_assert_eq!(outcome.split.total(), outcome.worker_ps);
            prop_assert_eq!(outcome.requests, count(|step| *step == Step::Served));
            prop_assert_eq!(outcome.calls, count(|step| matches!(step, Step::Call(_))));
            prop_assert_eq!(outcome.crossings, if design == Design::Bl { 0 } else { crossing });
            prop_assert!(outcome.lock_wait_ps <= outcome.split.work);
            prop_assert!(outcome.worker_ps <= outcome.elapsed_ps * outcome.workers as u64);
            prop_assert!(design == Design::ExB || outcome.split.transitions == 0);
            let switch_ps = chip.enclave.context_switch_ns as u64 * 1000;
            prop_assert!(outcome.split.context_switch >= outcome.context_switches * switch_ps);
            prop_assert!(design == Design::ExL || outcome.context_switches == 0);
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_same_seed_gives_the_same_outcome(chip in chips(), seed in 0..u64::MAX) {
        let workload = Workload::Database(Database { requests: 20, query_bytes: 256, ..DATABASE });
        for design in Design::ALL {
            let request = request(&chip, design, chip.cores as usize, workload.clone());
            let request = Request { seed, trace: true, ..request };
            prop_assert_eq!(outcome(&request), outcome(&request));
        }
    }

    #[test]
    fn a_trace_covers_the_run_and_does_not_change_it(chip in chips(), programs in programs()) {
        for design in Design::ALL {
            let request = fitting(&chip, design, &programs);
            let (watched, slices) = traced(request.clone());
            let end_ns = slices.iter().map(|slice| slice.end_ns).max().unwrap_or(0);
            prop_assert_eq!(end_ns, watched.elapsed_ps / 1000);
            prop_assert_eq!(watched, outcome(&request));
        }
    }

    #[test]
    fn a_lock_has_one_holder_at_a_time(
        chip in chips(),
        rounds in vec(vec((0..3000u64, 1..3000u64, any::<bool>()), 1..4), 2..14),
    ) {
        let round = |&(before, held, crosses): &(u64, u64, bool)| {
            let held = Call { name: "held", crosses, ..call(held) };
            [work(before), Step::Lock(0), Step::Call(held), Step::Unlock(0)]
        };
        let program = |rounds: &Vec<_>| rounds.iter().flat_map(round).collect();
        let programs: Vec<Vec<Step>> = rounds.iter().map(program).collect();
        for design in Design::ALL {
            let (outcome, mut held) = traced(fitting(&chip, design, &programs));
            held.retain(|slice| slice.name == "syscall held");
            held.sort_by_key(|slice| (slice.start_ns, slice.end_ns));
            prop_assert!(held.len() as u64 >= outcome.calls);
            for pair in held.windows(2) {
                let tracks = (pair[0].track, pair[1].track);
                prop_assert!(pair[0].end_ns <= pair[1].start_ns, "{design:?}, tracks {tracks:?}");
            }
        }
    }
}

#[test]
fn a_long_trace_is_cut_short_and_says_so() {
    let steps = [work(1), Step::Call(call(1))];
    let steps: Vec<Step> = steps.iter().cycle().take(150_000).cloned().collect();
    let mut request = request(&chip(1), Design::ExB, 1, vec![steps]);
    request.trace = true;
    let trace = outcome(&request).trace.unwrap();
    assert!(trace.len() < 25_000_000);
    assert_eq!(trace.matches(r#""ph":"X""#).count(), 200_000);
    assert!(trace.contains(r#""truncated":true"#));
}
