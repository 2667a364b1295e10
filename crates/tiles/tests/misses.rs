//! Misses by kind, and one core's misses against Cachegrind's.

mod support;

use std::path::Path;
use std::process::Command;

use enclavelab_tiles::Kind::{self, Read, Write};
use enclavelab_tiles::{Config, Memory, Stats};
use support::{chip, cores};

fn after(config: &Config, accesses: impl IntoIterator<Item = (usize, Kind, u64)>) -> Stats {
    let mut memory = Memory::new(config, &cores(config.cores)).unwrap();
    let mut now = 0;
    for (agent, kind, line) in accesses {
        now = memory.access(agent, kind, line, now);
    }
    memory.stats()
}

fn kinds(stats: &Stats) -> [u64; 5] {
    let it = stats.cores.l1d;
    [it.cold, it.capacity, it.sharing, it.upgrade, it.inclusion]
}

#[test]
fn five_lines_thrash_a_set_of_four() {
    for (lines, capacity) in [(4, 0), (5, 15)] {
        let stats = after(&chip(4), (0..20).map(|i| (0, Read, i % lines * 128)));
        assert_eq!(kinds(&stats), [lines, capacity, 0, 0, 0]);
    }
}

#[test]
fn a_producer_upgrades_and_its_consumer_misses() {
    let stats = after(&chip(4), [(0, Write, 5), (1, Read, 5)].repeat(10));
    assert_eq!(kinds(&stats), [2, 0, 9, 9, 0]);
    let l2 = stats.l2;
    assert_eq!(
        (l2.invalidations, l2.downgrades, l2.write_backs),
        (9, 10, 10)
    );
}

#[test]
fn the_l2_takes_its_victim_from_the_l1_and_writes_it_back() {
    let crowd = (1..=8).map(|i| (1, Read, i * 4 * 512));
    let accesses = [(0, Write, 0)].into_iter().chain(crowd);
    let stats = after(&chip(4), accesses.chain([(0, Read, 0)]));
    assert_eq!(kinds(&stats), [9, 0, 0, 0, 1]);
    assert_eq!(stats.l2.back_invalidations, 1);
    assert_eq!((stats.dram.reads, stats.dram.writes), (10, 1));
}

fn run(command: &mut Command) {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
}

/// The L1 data misses and last-level misses of the function `walk`.
fn cachegrind(program: &Path, arguments: [u64; 5]) -> [u64; 2] {
    let file = program.with_extension("out");
    run(Command::new("valgrind")
        .args(["--tool=cachegrind", "--cache-sim=yes", "--I1=32768,4,64"])
        .args(["--D1=32768,4,64", "--LL=262144,8,64"])
        .arg(format!("--cachegrind-out-file={}", file.display()))
        .arg(program)
        .args(arguments.map(|number| number.to_string())));
    let text = std::fs::read_to_string(file).unwrap();
    // The first word is a label in one line, and a source line's number in the other.
    let events = text.lines().find(|line| line.starts_with("events:"));
    let counts = text.lines().skip_while(|&line| line != "fn=walk").nth(1);
    let [events, counts] = [events, counts].map(|line| line.unwrap().split_whitespace());
    [["D1mr", "D1mw"], ["DLmr", "DLmw"]].map(|names| {
        let pairs = events.clone().zip(counts.clone());
        let wanted = pairs.filter(|(event, _)| names.contains(event));
        wanted.map(|(_, count)| count.parse::<u64>().unwrap()).sum()
    })
}

#[test]
fn one_core_misses_as_cachegrind_says() {
    const ACCESSES: u64 = 100_000;
    const RANDOM: u64 = 6_364_136_223_846_793_005;
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("walk");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/walk.c");
    run(Command::new("cc").args(["-O2", source, "-o"]).arg(&program));
    for (name, factor, step, shift, lines) in [
        ("sequential words, within the L2", 1, 1, 3, 2048),
        ("sequential lines, beyond the L2", 1, 1, 0, 6000),
        ("strided, in one set of the L1", 1, 128, 0, 128 * 34),
        ("random, within the L2", RANDOM, 1, 33, 1500),
        ("random, beyond the L2", RANDOM, 1, 33, 8000),
    ] {
        let mut state = 0u64;
        let walk = (0..ACCESSES).map(|i| {
            state = state.wrapping_mul(factor).wrapping_add(step);
            let kind = if i % 4 == 0 { Write } else { Read };
            (0, kind, (state >> shift) % lines)
        });
        let l1d = after(&chip(1), walk).cores.l1d;
        let theirs = cachegrind(&program, [ACCESSES, factor, step, shift, lines]);
        for (ours, theirs) in [l1d.misses, l1d.l2_misses].into_iter().zip(theirs) {
            println!("{name}: {ours} against {theirs}");
            assert!(ours.abs_diff(theirs) * 50 <= theirs, "{name}");
        }
    }
}
