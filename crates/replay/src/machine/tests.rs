use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MS: u64 = 1_000_000;

fn shape(cores: usize, smt: usize) -> Shape {
    Shape {
        cores,
        smt,
        smt_slowdown: 1.6,
        smt_polling_slowdown: 1.25,
        slice_ns: 3 * MS,
        wakeup_ns: 0,
        switch_ns: 0,
    }
}

/// Runs one task for each amount of work. Returns when each finished.
fn finishes(shape: Shape, work: &[u64]) -> (Vec<Time>, Usage) {
    let mut machine = Machine::new(shape);
    let ids: Vec<_> = work.iter().map(|_| machine.spawn()).collect();
    let (mut started, mut ends) = (vec![false; work.len()], vec![0; work.len()]);
    while let Some(id) = machine.next_task() {
        let index = ids.iter().position(|&other| other == id).unwrap();
        if std::mem::replace(&mut started[index], true) || machine.run(id, work[index]) {
            ends[index] = machine.now();
            machine.exit(id);
        }
    }
    (ends, machine.usage())
}

#[test]
fn tasks_with_cores_of_their_own_do_not_meet() {
    assert_eq!(finishes(shape(2, 2), &[10, 30]).0, [10, 30]);
}

#[test]
fn siblings_slow_each_other_only_while_both_run() {
    // Each runs at 0.625 for 1.6 ms; the second then has 2 ms left.
    let (ends, _) = finishes(shape(1, 2), &[MS, 3 * MS]);
    assert!(ends[0].abs_diff(1_600_000) < 1000 && ends[1].abs_diff(3_600_000) < 1000);
}

#[test]
fn a_polling_sibling_is_in_the_way_less() {
    let mut machine = Machine::new(shape(1, 2));
    let (spinner, worker) = (machine.spawn(), machine.spawn());
    assert_eq!(machine.next_task(), Some(spinner));
    machine.spin(spinner, NEVER);
    assert_eq!(machine.next_task(), Some(worker));
    assert!(machine.run(worker, 1000));
    assert_eq!(machine.now(), 1250);
}

#[test]
fn a_sibling_that_polls_without_pause_is_in_the_way_as_work_is() {
    let mut machine = Machine::new(shape(1, 2));
    let (spinner, worker) = (machine.spawn(), machine.spawn());
    assert_eq!(machine.next_task(), Some(spinner));
    machine.spin_without_pause(spinner, NEVER);
    assert_eq!(machine.next_task(), Some(worker));
    assert!(machine.run(worker, 1000));
    assert_eq!(machine.now(), 1600);
    assert_eq!(machine.usage().work_ns, 1000);
}

#[test]
fn siblings_move_apart_when_a_core_falls_idle() {
    let (ends, _) = finishes(shape(2, 2), &[100 * MS, MS, 100 * MS]);
    assert!(ends[0] < 103 * MS && ends[2] < 103 * MS, "{ends:?}");
}

#[test]
fn tasks_on_one_core_take_turns_and_pay_for_switching() {
    let costly = Shape {
        switch_ns: 1000,
        ..shape(1, 1)
    };
    let (ends, usage) = finishes(costly, &[30 * MS, 30 * MS]);
    assert!(ends.iter().all(|&end| end > 55 * MS), "{ends:?}");
    assert!((19..=24).contains(&usage.switches));
    assert_eq!(
        ends.into_iter().max(),
        Some(60 * MS + usage.switches * 1000)
    );
}

#[test]
fn a_sleeper_goes_ahead_of_a_spinner() {
    let mut machine = Machine::new(shape(1, 1));
    let (sleeper, spinner) = (machine.spawn(), machine.spawn());
    assert_eq!(machine.next_task(), Some(sleeper));
    machine.sleep(sleeper, MS);
    assert_eq!(machine.next_task(), Some(spinner));
    machine.spin(spinner, NEVER);
    assert_eq!((machine.next_task(), machine.now()), (Some(sleeper), MS));

    machine.interrupt(spinner);
    assert!(machine.run(sleeper, 500) || machine.next_task() == Some(sleeper));
    machine.exit(sleeper);
    assert_eq!(
        (machine.next_task(), machine.now()),
        (Some(spinner), MS + 500)
    );
    assert_eq!(machine.usage().spin_ns, MS);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn work_is_neither_lost_nor_done_faster_than_the_cores_allow(
        work in prop::collection::vec(0..20 * MS, 1..12), cores in 1..4usize, smt in 1..3usize
    ) {
        let (ends, usage) = finishes(shape(cores, smt), &work);
        let (total, last) = (work.iter().sum::<u64>(), *ends.iter().max().unwrap());
        prop_assert_eq!(usage.work_ns, total);
        prop_assert!(ends.iter().zip(&work).all(|(end, work)| end >= work));
        prop_assert!(last as f64 * cores as f64 * 1.251 >= total as f64);
        prop_assert!(last <= total + 100);
    }
}
