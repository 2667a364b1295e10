//! Small cases, worked by hand, in cycles.
//!
//! On a chip of one tile no message crosses the mesh, so:
//! - a line from DRAM takes 1 (L1) + 4 (L2) + 1 (transfer) + 100 = 106, or 116 with encryption;
//! - a line from the tile's other L1 takes 1 + 4 + 1 (that L1) = 6.

mod support;

use enclavelab_chip::program::{Call, Op, Span, Step, private};
use enclavelab_chip::{Chip, Design, Outcome, Split};
use support::{CYCLE, call, chip, outcome, request, run, work};

const FOUR_LINES: Span = Span::new(0, 256);

fn native(chip: &Chip, steps: &[Step]) -> u64 {
    run(chip, Design::Bl, &[steps]).elapsed_ps / CYCLE
}

/// Work, pack, syscall, communication, poll, context switch and transitions.
fn parts(outcome: &Outcome) -> [u64; 7] {
    let Split {
        work,
        pack,
        responder_syscall: syscall,
        responder_communication: communication,
        poll,
        context_switch: switch,
        transitions,
    } = outcome.split;
    assert_eq!(outcome.split.total(), outcome.worker_ps);
    [
        work,
        pack,
        syscall,
        communication,
        poll,
        switch,
        transitions,
    ]
    .map(|time| time / CYCLE)
}

#[test]
fn a_core_dispatches_at_its_width_and_clock() {
    let mut chip = chip(1);
    assert_eq!(native(&chip, &[work(1000)]), 1000);
    chip.core.width = 4;
    assert_eq!(native(&chip, &[work(1000)]), 250);
    chip.core.clock_hz = 2e9;
    assert_eq!(native(&chip, &[work(1000)]), 125);
}

#[test]
fn a_fetch_that_misses_stalls_the_core() {
    let looping = |bytes, instructions| {
        let code = Span::new(0, bytes);
        [Step::Op(Op::Run { code, instructions })]
    };
    // Two lines miss once each. The pipeline hides the L1's own cycle.
    assert_eq!(native(&chip(1), &looping(128, 100)), 2 * 105 + 100);
    // 128 lines are twice the L1, so in the second round each comes again from the L2.
    let twice = 128 * 105 + 128 * 4 + 4096;
    assert_eq!(native(&chip(1), &looping(8192, 4096)), twice);
}

#[test]
fn the_reorder_buffer_hides_as_much_of_a_miss_as_it_holds() {
    let steps = [Step::Op(Op::Read(Span::new(0, 8))), work(1000)];
    // Instruction number `entries` waits until 106, and the rest of the 1,001 follow it.
    for (entries, cycles) in [(192, 1001), (32, 106 + 1001 - 32), (1, 106 + 1000)] {
        let mut chip = chip(1);
        chip.core.reorder_buffer = entries;
        assert_eq!(native(&chip, &steps), cycles, "{entries} entries");
    }
}

#[test]
fn the_reorder_buffer_bounds_the_loads_under_way() {
    for (entries, cycles) in [
        // A line is 8 loads, so the misses start at 0, 8, 16 and 24.
        (192, 24 + 106),
        // Two at a time: at 0, 8, 106 and 114.
        (16, 114 + 106),
        // In order: a miss, then its 7 hits.
        (1, 4 * (106 + 7)),
    ] {
        let mut chip = chip(1);
        chip.core.reorder_buffer = entries;
        let steps = [Step::Op(Op::Read(FOUR_LINES))];
        assert_eq!(native(&chip, &steps), cycles, "{entries} entries");
    }
}

#[test]
fn the_store_queue_bounds_the_stores_under_way() {
    // As for loads. With one entry, a line's other 7 stores wait for its first.
    for (entries, cycles) in [
        (32, 24 + 106),
        (16, 114 + 106),
        (8, 4 * 106),
        (1, 4 * (106 + 7)),
    ] {
        let mut chip = chip(1);
        chip.core.store_queue = entries;
        let steps = [Step::Op(Op::Write(FOUR_LINES))];
        assert_eq!(native(&chip, &steps), cycles, "{entries} entries");
    }
}

fn sending_a_line() -> [Step; 2] {
    let arguments = Span::new(0, 64);
    let call = Call {
        arguments,
        ..call(1000)
    };
    [work(2000), Step::Call(call)]
}

#[test]
fn an_exit_costs_the_copy_and_the_transition() {
    let mut chip = chip(1);
    let parts = |chip: &Chip, design| parts(&run(chip, design, &[&sending_a_line()]));
    assert_eq!(parts(&chip, Design::Bl), [2000, 0, 1000, 0, 0, 0, 0]);
    // The store's miss starts after the 8 loads, and overlaps theirs.
    let pack = 8 + 116;
    assert_eq!(parts(&chip, Design::ExB), [2000, pack, 1000, 0, 0, 0, 9000]);
    chip.enclave.transitions_per_call = 2;
    assert_eq!(parts(&chip, Design::ExB)[6], 18_000);
}

#[test]
fn an_exit_costs_the_same_with_no_work_before_it() {
    let steps = vec![Step::Call(call(0)); 3];
    let outcome = run(&chip(1), Design::ExB, &[&steps]);
    assert_eq!(parts(&outcome), [0, 0, 0, 0, 0, 0, 3 * 9000]);
}

#[test]
fn a_platform_prices_the_exit() {
    let mut request = request(&chip(1), Design::ExB, 1, vec![vec![Step::Call(call(0))]]);
    request.platform = Some([("ocall_ns".into(), 4000.0)].into());
    assert_eq!(outcome(&request).split.transitions, 4000 * CYCLE);
}

#[test]
fn a_call_that_does_not_cross_stays_on_the_worker() {
    let inside = Step::Call(Call {
        crosses: false,
        ..call(1000)
    });
    for design in Design::ALL {
        let outcome = run(&chip(2), design, &[std::slice::from_ref(&inside)]);
        assert_eq!(parts(&outcome), [0, 0, 1000, 0, 0, 0, 0], "{design:?}");
        assert_eq!((outcome.calls, outcome.crossings), (1, 0));
    }
}

#[test]
fn a_call_on_a_shared_core_waits_for_the_timer() {
    let steps = [work(2000), Step::Call(call(1000)), work(3000)];
    let outcome = run(&chip(1), Design::ExL, &[&steps]);
    // Raising the flag misses, and the worker spins from 2,116 until 10,000. Then the responder
    // reads the flag and lowers it, and the worker reads it: three hits.
    let poll = (10_000 - 2116) + 1 + 1;
    assert_eq!(parts(&outcome), [5000, 116, 1000, 1, poll, 2 * 500, 0]);
    assert_eq!(outcome.context_switches, 2);
}

#[test]
fn the_timer_interrupts_a_worker_that_makes_no_calls() {
    let mut chip = chip(1);
    // It fires at 10,000. The responder's look ends at 10,616, so it fires again at 20,616. The
    // next would be at 31,117, but the worker is done at 28,500 + 117 + 2,000 = 30,617.
    let outcome = run(&chip, Design::ExL, &[&[work(28_500)]]);
    assert_eq!(parts(&outcome), [28_500, 0, 0, 0, 116 + 1, 4 * 500, 0]);
    // On its own beat it fires at 10,000, 20,000 and 30,000.
    chip.enclave.timer_periodic = true;
    let outcome = run(&chip, Design::ExL, &[&[work(28_500)]]);
    assert_eq!(parts(&outcome), [28_500, 0, 0, 0, 116 + 2, 6 * 500, 0]);
}

#[test]
fn pairs_share_a_core_only_once_threads_exceed_cores() {
    let steps: &[Step] = &[Step::Call(call(1000))];
    let switches = |workers| run(&chip(4), Design::ExL, &vec![steps; workers]).context_switches;
    assert_eq!([1, 2, 3, 4].map(switches), [0, 0, 6, 8]);
}

#[test]
fn a_call_to_an_engine_moves_the_flag_three_times() {
    let outcome = run(&chip(1), Design::SseOncpu, &[&[Step::Call(call(1000))]]);
    // The worker raises it; the engine reads it, and lowers it; the worker reads it.
    assert_eq!(parts(&outcome), [0, 116, 1000, 6, 6 + 6, 0, 0]);
}

#[test]
fn an_engine_reads_the_arguments_once_from_the_shared_buffer() {
    let arguments = Span::new(0, 64);
    let mut call = Call {
        arguments,
        ..call(1000)
    };
    call.kernel.push(Op::Read(arguments));
    let outcome = run(&chip(1), Design::SseOncpu, &[&[Step::Call(call)]]);
    // The engine loads the line from the worker's L1, then its other 7 words, and lowers the flag.
    assert_eq!(parts(&outcome)[2..5], [1000, (6 + 7) + 6, 12]);
}

#[test]
fn a_workers_own_data_stays_in_its_slice_only_if_asked() {
    let mut chip = chip(16);
    let pass = Step::Op(Op::Read(Span::new(private(0, 64), 8192)));
    let hops = |chip: &Chip, passes: usize| {
        run(chip, Design::Bl, &[&vec![pass.clone(); passes]])
            .memory
            .mesh
            .hops
    };
    // The second pass misses the L1 of 4 KiB, and hits in the L2.
    assert!(hops(&chip, 2) > hops(&chip, 1));
    chip.l2.private_local = true;
    assert_eq!(hops(&chip, 2), hops(&chip, 1));
}

#[test]
fn an_engine_off_the_cpu_runs_at_its_own_clock() {
    let outcome = run(&chip(1), Design::SseOffcpu, &[&[Step::Call(call(1000))]]);
    assert_eq!(outcome.split.responder_syscall, 4000 * CYCLE);
    assert!(outcome.memory.mesh.hops > 0);
}

#[test]
fn a_shared_responder_serves_one_call_at_a_time() {
    let mut chip = chip(5);
    (chip.engine.cores_per_engine, chip.software.cluster) = (4, 4);
    let steps: &[Step] = &[Step::Call(call(100_000))];
    for (design, engines) in [(Design::SseOncpu, 1), (Design::SseSoftware, 0)] {
        let outcome = run(&chip, design, &[steps; 4]);
        // They wait for 0, 1, 2 and 3 others. The flags' trips are lost in the rounding.
        let calls = |time| time / (100_000 * CYCLE);
        assert_eq!(calls(outcome.elapsed_ps), 4);
        assert_eq!(calls(outcome.split.poll), 1 + 2 + 3);
        assert_eq!(outcome.engines, engines);
    }
}

#[test]
fn warming_up_fills_the_caches_and_is_not_counted() {
    let mut chip = chip(1);
    chip.warmup_requests = 1;
    let steps = [Step::Op(Op::Read(FOUR_LINES)), Step::Served];
    let outcome = run(&chip, Design::Bl, &[&steps]);
    assert_eq!(outcome.elapsed_ps, 4 * 8 * CYCLE);
    assert_eq!((outcome.requests, outcome.accesses), (1, 4));
    assert_eq!(outcome.throughput, 1e9 / 32.0);
}
