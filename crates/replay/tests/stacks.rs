//! Sampled stacks must add up to the bill, and give each stack its true part of it.

mod support;

use enclavelab_costs::{Calling, Cause, Settings};
use enclavelab_events::{Call, CallFlags, Event, Pages, Reuse, Sysno, Timing, Wait};
use enclavelab_profile::Sampled;
use enclavelab_replay::batch::{Folded, replay};
use enclavelab_replay::server::Server;
use enclavelab_replay::stacks::{Use, price};
use enclavelab_replay::{Bill, Model};
use support::*;

fn model(calling: Calling) -> Model {
    Model::enclave(Settings {
        copy_byte_ns: 1.0,
        refill_ns: 3000.0,
        refill_work_ns: 2000.0,
        ..desktop(calling)
    })
}

fn uses(recording: &Recording, model: &Model, whole: bool) -> Vec<Use> {
    let priced = price(recording.reader(), None, model, whole, &mut |_| true);
    priced.unwrap().uses
}

fn bill(recording: &Recording, model: &Model) -> Bill {
    let replayed = replay(recording.reader(), model, &mut |_| true);
    replayed.unwrap().bill
}

fn of_stack(uses: &[Use], stack: u32, figure: impl Fn(&Use) -> f64) -> f64 {
    let its = uses.iter().filter(|each| each.stack == stack);
    its.map(figure).sum()
}

fn added_ns(each: &Use) -> f64 {
    each.added_ns.values().sum()
}

fn send_of(bytes: u64) -> Call {
    Call { bytes, ..send() }
}

/// The same calls for every seed: frequent cheap ones from stacks 0 and 1, and rare dear ones from
/// stack 2. Each stack is sampled once in so many calls.
fn program(one_in: [u32; 3], seed: u64) -> Recording {
    let (mut calls, mut sampler) = (fastrand::Rng::with_seed(0), fastrand::Rng::with_seed(seed));
    let mut recording = Recording::with_threads(1);
    for _ in 0..6000 {
        let (stack, bytes) = match calls.u32(..100) {
            0 => (2, 200_000),
            1..30 => (1, calls.u64(1000..3000)),
            _ => (0, 1),
        };
        if sampler.u32(..one_in[stack]) == 0 {
            recording.sample(stack as u32, one_in[stack].into(), Sampled::Call);
        }
        recording.call(0, send_of(bytes), timing(calls.u64(..4 * US), US));
    }
    recording
}

#[test]
fn stacks_add_up_to_the_bill() {
    for (seed, calling) in (0..12).zip([Calling::Exit, Calling::Exitless].iter().cycle()) {
        let (recording, model) = (program([16, 8, 2], seed), model(*calling));
        let (uses, bill) = (uses(&recording, &model, false), bill(&recording, &model));
        for (cause, ns) in bill.added.iter() {
            let found = uses.iter().filter_map(|at| at.added_ns.get(cause.name()));
            assert_near(1.0 + found.sum::<f64>(), 1.0 + ns, 1e-9);
        }
        let sum = |figure: fn(&Use) -> f64| uses.iter().map(figure).sum();
        assert_near(sum(|each| each.ocalls), bill.ocalls as f64, 1e-9);
        assert_near(sum(|each| each.calls), 6000.0, 1e-9);
    }
}

#[test]
fn weights_are_unbiased_and_the_error_is_not_understated() {
    let model = model(Calling::Exit);
    let truth = uses(&program([1; 3], 0), &model, false);
    assert!(truth.iter().all(|each| each.relative_error == 0.0));
    let runs: Vec<_> = (0..60)
        .map(|seed| uses(&program([64, 16, 3], seed), &model, false))
        .collect();
    for stack in 0..3 {
        let true_ns = of_stack(&truth, stack, added_ns);
        let mean = |of: &dyn Fn(&[Use]) -> f64| runs.iter().map(|run| of(run)).sum::<f64>() / 60.0;
        assert_near(mean(&|run| of_stack(run, stack, added_ns)), true_ns, 0.03);
        let seen = mean(&|run| (of_stack(run, stack, added_ns) - true_ns).powi(2));
        let variance = |each: &Use| (each.relative_error * added_ns(each)).powi(2);
        assert!(seen < mean(&|run| of_stack(run, stack, variance)));
    }
}

#[test]
fn what_was_not_sampled_is_not_blamed_on_what_was() {
    let model = model(Calling::Exit);
    let copies = |each: &Use| each.added_ns["copies"];
    let truth = uses(&program([1; 3], 0), &model, false);
    let blind = uses(&program([4, 4, u32::MAX], 0), &model, false);
    for stack in 0..2 {
        let [found, expected] = [&blind, &truth].map(|uses| of_stack(uses, stack, copies));
        assert_near(found, expected, 1e-9);
    }

    // Nor do a few samples stand for far more like calls than their weights say.
    for (weight, calls) in [(1.0, 1.0), (2.0, 5.0)] {
        let mut recording = Recording::with_threads(1);
        recording.sample(0, weight, Sampled::Call);
        (0..1000).for_each(|_| _ = recording.call(0, send(), timing(US, US)));
        assert_eq!(uses(&recording, &model, false)[0].calls, calls);
    }
}

#[test]
fn a_folded_profile_gives_the_same_stacks() {
    for seed in 0..4 {
        let (mut recording, model) = (program([16, 8, 2], seed), model(Calling::Exit));
        recording.sample(1, 1.0, Sampled::Call);
        recording.call(0, send(), blocked(Wait::Timer, MS, timing(US, US)));
        let folded = Folded::of(recording.reader(), &model, &mut |_| true).unwrap();
        assert!(folded.is_some());
        let reader = recording.reader();
        let folded = price(reader, folded.as_ref(), &model, false, &mut |_| true).unwrap();
        let plain = uses(&recording, &model, false);
        assert_eq!(folded.uses.len(), plain.len());
        for (folded, plain) in folded.uses.iter().zip(&plain) {
            assert_eq!((folded.stack, folded.samples), (plain.stack, plain.samples));
            assert_near(added_ns(folded), added_ns(plain), 0.01);
        }
    }
}

#[test]
fn start_up_and_what_is_outside_the_window_are_left_out() {
    let sampled = |recording: &mut Recording, stack, call| {
        recording.sample(stack, 1.0, Sampled::Call);
        recording.call(0, call, timing(US, US));
    };
    let model = model(Calling::Exit);
    let stacks = |recording: &Recording, whole| -> Vec<u32> {
        let uses = uses(recording, &model, whole);
        uses.iter().map(|each| each.stack).collect()
    };
    let mut recording = Recording::with_threads(1);
    let flags = CallFlags::LINKER;
    sampled(&mut recording, 0, Call { flags, ..send() });
    sampled(&mut recording, 1, send());
    assert_eq!(stacks(&recording, false), [1]);

    recording.window(MS, |load| sampled(load, 2, send_of(900)));
    sampled(&mut recording, 3, send());
    assert_eq!(stacks(&recording, false), [2]);
    assert_eq!(stacks(&recording, true), [0, 1, 2, 3]);
    let server = Server::measure(recording.reader(), &model, &mut |_| true).unwrap();
    let in_window = added_ns(&uses(&recording, &model, false)[0]);
    assert_near(in_window, server.bill.added.total(), 1e-9);
}

#[test]
fn clock_reads_belong_to_their_own_samples_and_user_time_to_none() {
    let mut recording = Recording::with_threads(1);
    for _ in 0..100 {
        recording.sample(0, 30.0, Sampled::ClockRead);
        recording.sample(1, 10.0, Sampled::ClockRead);
        recording.sample(2, 1.0, Sampled::Call);
        let mut timing: Timing = timing(MS, US);
        timing.work.clock_reads = 40;
        recording.call(0, Call::new(Sysno::getpid), timing);
    }
    let model = Model::enclave(Settings {
        store_bypass_share: 0.5,
        clock_read_ns: 100.0,
        ..settings(Calling::Exit, 1)
    });
    let (uses, bill) = (uses(&recording, &model, false), bill(&recording, &model));
    assert_near(of_stack(&uses, 0, |each| each.calls), 3000.0, 1e-9);
    let [often, seldom, call] = [0, 1, 2].map(|stack| of_stack(&uses, stack, added_ns));
    assert_near(often, 3.0 * seldom, 1e-9);
    assert!(bill.added[Cause::StoreBypass] > 0.0);
    let carried = bill.added.total() - bill.added[Cause::StoreBypass];
    assert_near(often + seldom + call, carried, 1e-9);
}

#[test]
fn paging_belongs_to_the_reuses_from_beyond_the_epc() {
    let (near, far) = ((10, 20), (1 << 30, 1 << 31));
    let mut recording = Recording::with_threads(1);
    recording.compute(0, 8 * MS);
    for round in 0..10 {
        // The sampler rests for half of the time.
        for (stack, weight, (from_pages, to_pages)) in
            [(0, 900.0, near), (1, 75.0, far), (2, 25.0, far)]
        {
            let of = Sampled::Reuse {
                from_pages,
                to_pages,
            };
            (round < 5).then(|| recording.sample(stack, weight, of));
        }
        let reuses = [(near, 900), (far, 100)].map(|((from_pages, to_pages), count)| Reuse {
            from_pages,
            to_pages,
            count,
        });
        let pages = Pages {
            reuses: reuses.into(),
            ..Pages::default()
        };
        recording.push(Event::Pages { thread: 0, pages });
    }
    let model = Model::enclave(Settings {
        epc_bytes: 1 << 26,
        epc_fault_ns: 10_000.0,
        ..settings(Calling::Exit, 1)
    });
    let (uses, bill) = (uses(&recording, &model, false), bill(&recording, &model));
    assert_eq!(of_stack(&uses, 0, added_ns), 0.0);
    for (stack, share) in [(1, 0.75), (2, 0.25)] {
        let expected = share * bill.added[Cause::Paging];
        assert_near(of_stack(&uses, stack, added_ns), expected, 1e-9);
    }
}
