//! Properties of the protocol and the mesh, on small random chips.

use std::collections::{BTreeMap, HashSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::l1::Tag;
use crate::l2::Holders;
use crate::support::{chip, cores, engine};

const LINES: u64 = 96;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

prop_compose! {
    /// Caches of a few lines, and an engine for each core: on its tile, or on an extra one.
    fn chips()(
        count in 1..=11u32,
        sharers in 1..=5u32,
        (l2_sets, l2_ways) in (1..=3u64, 1..=11u32),
        (l1_sets, l1_ways) in (1..=3u64, 1..=3u32),
        (extra, regions) in (any::<bool>(), 0..3u32),
    ) -> (Config, Vec<Agent>) {
        let mut config = chip(count);
        config.directory.sharers = sharers;
        config.l2.ways = l2_ways;
        (config.placement.first_line, config.placement.region_shift) = (2, 3);
        config.placement.tiles = (0..regions).map(|region| region % count).collect();
        config.l2.slice_bytes = 64 * l2_sets * u64::from(l2_ways);
        let bytes = 64 * l1_sets * u64::from(l1_ways);
        let engines = (0..count).map(|i| engine(i + count * u32::from(extra), 2.5e8));
        let shrink = |agent| Agent { l1i_bytes: bytes, l1d_bytes: bytes, l1_ways, ..agent };
        (config, cores(count).into_iter().chain(engines).map(shrink).collect())
    }
}

/// Half of them go to three lines, and few write, so that sharers outnumber the directory's names.
fn accesses() -> impl Strategy<Value = Vec<(usize, Kind, u64, Time)>> {
    let kind = prop_oneof![2 => Just(Kind::Fetch), 7 => Just(Kind::Read), 1 => Just(Kind::Write)];
    let line = prop_oneof![0..3u64, 0..LINES];
    vec((0..22usize, kind, line, 0..2_000_000u64), 200..300)
}

/// Checks every line, and returns the copies of each that has any.
fn check_coherence(memory: &mut Memory, names: usize) -> BTreeMap<u64, Vec<(Holder, Tag)>> {
    let mut copies = BTreeMap::<_, Vec<_>>::new();
    for (holder, cache) in (0..).zip(&memory.caches) {
        for tag in cache.held() {
            copies.entry(tag.line()).or_default().push((holder, tag));
        }
    }
    for line in 0..LINES {
        let held = copies.get(&line).map_or(&[][..], Vec::as_slice);
        let Some(slot) = memory.l2.find(line) else {
            assert_eq!(held, [], "the L2 is inclusive");
            continue;
        };
        let entry = memory.l2[slot];
        assert_eq!(usize::from(entry.count), held.len());
        assert!(held.is_sorted_by(|a, b| a.0 < b.0), "one copy to a cache");
        for (_, tag) in held {
            assert_eq!(tag.way(), slot.way);
            assert_eq!(tag.is(State::Shared), entry.holders != Holders::Owner);
            assert!(tag.is(State::Shared) || held.len() == 1, "one writer");
        }
        if entry.holders != Holders::Counted {
            assert!(held.len() <= names);
            let mut named: Vec<_> = (0..entry.count).map(|i| *memory.l2.name(slot, i)).collect();
            named.sort_unstable();
            assert!(named.iter().eq(held.iter().map(|(holder, _)| holder)));
        }
    }
    copies
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn caches_stay_coherent((config, agents) in chips(), accesses in accesses()) {
        let mut memory = Memory::new(&config, &agents).unwrap();
        for &(agent, kind, line, now) in &accesses {
            let agent = agent % agents.len();
            prop_assert!(memory.access(agent, kind, line, now) > now);
            let copies = check_coherence(&mut memory, config.directory.sharers as usize);
            let holder = 2 * agent as Holder + Holder::from(kind != Kind::Fetch);
            let (_, tag) = copies[&line].iter().find(|copy| copy.0 == holder).unwrap();
            prop_assert!(kind != Kind::Write || tag.is(State::Modified));
        }
        let Stats { cores, engines, l2, dram, .. } = memory.stats();
        let caches = [cores.l1i, cores.l1d, engines.l1i, engines.l1d];
        let sum = |count: fn(&crate::CacheStats) -> u64| caches.iter().map(count).sum::<u64>();
        prop_assert_eq!(sum(|it| it.accesses), accesses.len() as u64);
        prop_assert_eq!(sum(|it| it.misses), l2.accesses);
        prop_assert_eq!((sum(|it| it.l2_misses), l2.misses), (dram.reads, dram.reads));
        prop_assert!(sum(|it| it.sharing) <= l2.invalidations);
        prop_assert!(sum(|it| it.inclusion) <= l2.back_invalidations);
        prop_assert!(dram.writes <= l2.write_backs);
    }

    /// The times straddle the point at which the calendars wrap, and are close enough for jams.
    #[test]
    fn the_mesh_books_as_a_plain_walk_over_the_links_does(
        count in prop_oneof![1..10u32, 1..400u32],
        hop in 0..4u32,
        packets in vec((0..400u32, 0..400u32, 1..=16u64, 65_400..65_700u64), 1..200),
    ) {
        let mut config = chip(count);
        config.mesh.hop_cycles = hop;
        let floor = Floor::new(count);
        let mut network = Network::new(&config, &floor, &[]);
        let mut busy = HashSet::new();
        for (from, to, flits, start) in packets {
            let (from, to) = (floor.place(from % count), floor.place(to % count));
            let (mut here, mut head) = ((from.x, from.y), start);
            while here != (to.x, to.y) {
                let step = |at: u16, goal| at + u16::from(at < goal) - u16::from(at > goal);
                let next = match here.0 == to.x {
                    true => (here.0, step(here.1, to.y)),
                    false => (step(here.0, to.x), here.1),
                };
                let cycles = |head| (head..head + flits).map(move |cycle| (here, next, cycle));
                while cycles(head).any(|cycle| busy.contains(&cycle)) {
                    head += 1;
                }
                busy.extend(cycles(head));
                (here, head) = (next, head + u64::from(hop));
            }
            let expected = if from == to { start } else { head + flits - 1 };
            prop_assert_eq!(network.send(from, to, flits, start), expected);
        }
        prop_assert_eq!(network.stats(1000, 1).flit_hops, busy.len() as u64);
    }
}
