//! An impossible chip is refused with the key at fault.

mod support;

use enclavelab_tiles::{Agent, Config, MAX_CORES, Memory};
use support::{chip, cores, engine};

type Change = fn(&mut Config, &mut [Agent]);

#[test]
fn each_impossible_value_names_its_key() {
    let cases: &[(&str, Change)] = &[
        ("cores", |it, _| it.cores = 0),
        ("cores", |it, _| it.cores = MAX_CORES + 1),
        ("cores", |it, _| it.cores = 1),
        ("cores", |_, agents| agents[2].tile = 8),
        ("line_bytes", |it, _| it.line_bytes = 0),
        ("line_bytes", |it, _| it.line_bytes = 48),
        ("core.clock_hz", |it, _| it.clock_hz = 0.0),
        ("core.clock_hz", |it, _| it.clock_hz = f64::NAN),
        ("l2.ways", |it, _| it.l2.ways = 0),
        ("l2.ways", |it, _| it.l2.ways = 128),
        ("l2.cycles", |it, _| it.l2.cycles = u32::MAX),
        ("l2.slice_bytes", |it, _| it.l2.slice_bytes = 0),
        ("l2.slice_bytes", |it, _| it.l2.slice_bytes = 1000),
        ("l2.slice_bytes", |it, _| it.l2.slice_bytes = 1 << 63),
        ("directory.sharers", |it, _| it.directory.sharers = 0),
        ("directory.sharers", |it, _| {
            (it.cores, it.directory.sharers) = (1024, 1024);
        }),
        ("mesh.hop_cycles", |it, _| it.mesh.hop_cycles = 101),
        ("mesh.flit_bits", |it, _| it.mesh.flit_bits = 0),
        ("dram.controllers", |it, _| it.dram.controllers = 0),
        ("dram.bytes_per_second", |it, _| {
            it.dram.bytes_per_second = 0.0
        }),
        ("dram.latency_ns", |it, _| it.dram.latency_ns = -1.0),
        ("dram.encryption_cycles", |it, _| {
            it.dram.encryption_cycles = u32::MAX
        }),
        ("core.l1_ways", |_, agents| agents[0].l1_ways = 0),
        ("core.l1i_bytes", |_, agents| agents[0].l1i_bytes = 1 << 40),
        ("core.l1d_bytes", |_, agents| agents[0].l1d_bytes = 64),
        ("engine.l1_cycles", |_, agents| {
            agents[1].l1_cycles = u32::MAX
        }),
        ("engine.clock_hz", |_, agents| agents[1].clock_hz = 0.0),
        ("engine.offcpu_clock_hz", |_, agents| {
            agents[2].clock_hz = 0.0
        }),
    ];
    for (key, change) in cases {
        let (mut config, mut agents) = (chip(4), [cores(1)[0], engine(0, 1e9), engine(4, 2.5e8)]);
        change(&mut config, &mut agents);
        let error = Memory::new(&config, &agents).err().expect(key);
        assert_eq!(error.key, *key, "{error}");
    }
}

#[test]
fn the_largest_chip_may_have_an_engine_for_each_core() {
    let mut agents = cores(MAX_CORES);
    agents.extend((MAX_CORES..2 * MAX_CORES).map(|tile| engine(tile, 2.5e8)));
    assert_eq!(chip(MAX_CORES).check(&agents), Ok(()));
}
