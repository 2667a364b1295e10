//! Latencies worked by hand, in cycles of 1 ns. A lookup takes 1 in an L1 and 4 in the L2, a hop
//! takes 2, a line's last flit arrives 8 after its first, and DRAM takes 6.4 + 100 + 10, or 117.

mod support;

use enclavelab_tiles::Kind::{self, Fetch, Read, Write};
use enclavelab_tiles::Memory;
use support::{chip, cores, engine};

fn memory(count: u32) -> Memory {
    Memory::new(&chip(count), &cores(count)).unwrap()
}

fn latency(memory: &mut Memory, agent: usize, kind: Kind, line: u64, cycle: u64) -> u64 {
    memory.access(agent, kind, line, cycle * 1000) / 1000 - cycle
}

/// Lines 0, 64, 128 and so on are in tile 0's slice, and nobody owns them.
fn warm(mut memory: Memory, lines: u64) -> Memory {
    for i in 0..lines {
        memory.access(0, Fetch, 64 * i, 0);
    }
    memory.reset_stats(10_000_000);
    memory
}

#[test]
fn a_cold_miss_goes_to_the_home_and_the_controller_and_then_hits() {
    // The home at (7, 7) is 14 hops from the core, and 10 from the controller at (0, 4).
    let mut memory = memory(64);
    let sum = 1 + 28 + 4 + 20 + 117 + (20 + 8) + (28 + 8);
    assert_eq!(latency(&mut memory, 0, Read, 63, 0), sum);
    assert_eq!(latency(&mut memory, 0, Read, 63, 1000), 1);
    assert_eq!(latency(&mut memory, 0, Write, 63, 2000), 1);
    let mesh = memory.stats().mesh;
    assert_eq!((mesh.packets, mesh.flits, mesh.hops), (4, 20, 48));
    assert_eq!(mesh.flit_hops, (1 + 9) * (14 + 10));
}

#[test]
fn shared_lines_go_through_the_home() {
    // The home at (1, 1) is 2 hops from core 0, 7 from core 7 and 12 from core 63.
    for (first, line_flits) in [(Read, 0), (Write, 8)] {
        let mut memory = memory(64);
        latency(&mut memory, 0, first, 9, 0);
        let downgrade = 1 + 24 + 4 + (4 + 1 + 4 + line_flits) + (24 + 8);
        assert_eq!(latency(&mut memory, 63, Read, 9, 1000), downgrade);
        let hit = 1 + 14 + 4 + (14 + 8);
        assert_eq!(latency(&mut memory, 7, Read, 9, 2000), hit);
        let upgrade = 1 + 4 + 4 + (24 + 1 + 24) + 4;
        assert_eq!(latency(&mut memory, 0, Write, 9, 3000), upgrade);
    }
}

#[test]
fn a_fifth_sharer_turns_invalidations_into_a_broadcast() {
    // The farthest sharer is as many hops away as there are sharers. Its message is the last of
    // four to leave, 3 cycles late; a broadcast is one message, and crosses 63 links.
    for (sharers, late, broadcasts, hops) in [(4, 3, 0, 10 + 10), (5, 0, 1, 63 + 15)] {
        let mut memory = memory(64);
        for core in 1..=sharers {
            latency(&mut memory, core as usize, Fetch, 0, 1000 * core);
        }
        memory.reset_stats(9_000_000);
        let sum = 1 + 4 + late + 2 * sharers + 1 + 2 * sharers;
        assert_eq!(latency(&mut memory, 0, Write, 0, 9000), sum);
        let stats = memory.stats();
        assert_eq!(stats.l2.invalidations, sharers);
        assert_eq!((stats.l2.broadcasts, stats.mesh.hops), (broadcasts, hops));
    }
}

#[test]
fn an_engine_on_an_extra_tile_is_slower_and_farther() {
    let agents = [cores(1)[0], engine(0, 1e9), engine(127, 2.5e8)];
    let mut memory = warm(Memory::new(&chip(64), &agents).unwrap(), 1);
    assert_eq!(latency(&mut memory, 1, Read, 0, 10_000), 1 + 4);
    // From (7, 15), 22 hops.
    let sum = 4 + 44 + 4 + (44 + 8);
    assert_eq!(latency(&mut memory, 2, Read, 0, 11_000), sum);
    assert_eq!(latency(&mut memory, 2, Read, 0, 12_000), 4);
}

#[test]
fn a_request_waits_for_the_fill_of_its_line() {
    // The line is home at 1 + 4 + 6 + 117 + (6 + 8) = 142.
    let mut memory = memory(64);
    assert_eq!(latency(&mut memory, 0, Fetch, 0, 0), 142);
    assert_eq!(latency(&mut memory, 8, Fetch, 0, 0), 142 + 4 + (2 + 8));
    assert_eq!(memory.stats().l2.queueing_ps, (142 - 3) * 1000);
}

/// From core 1 to the slice next door.
const NEAR: u64 = 1 + 2 + 4 + (2 + 8);

#[test]
fn a_link_carries_one_flit_a_cycle() {
    let mut memory = warm(memory(64), 200);
    for i in 0..200 {
        assert_eq!(latency(&mut memory, 1, Read, 64 * i, 10_000), NEAR + 9 * i);
    }
    let load = memory.stats().mesh.busiest_link_load;
    assert_eq!(load, 200.0 * 9.0 / (NEAR + 9 * 199) as f64);
}

#[test]
fn a_packet_booked_late_takes_the_first_gap_that_holds_it() {
    for (lead, wait) in [(100, 0), (9, 0), (8, 8 + 9)] {
        let mut memory = warm(memory(64), 2);
        assert_eq!(latency(&mut memory, 1, Read, 0, 10_000 + lead), NEAR);
        assert_eq!(latency(&mut memory, 1, Read, 64, 10_000), NEAR + wait);
    }
}

#[test]
fn narrow_links_carry_long_packets() {
    // A request has 4 flits, and a line 36.
    let mut config = chip(64);
    config.mesh.flit_bits = 16;
    let mut memory = warm(Memory::new(&config, &cores(64)).unwrap(), 2);
    let sum = 1 + (2 + 3) + 4 + (2 + 35);
    assert_eq!(latency(&mut memory, 1, Read, 0, 10_000), sum);
    assert_eq!(latency(&mut memory, 1, Read, 64, 10_000), sum + 36);
}

#[test]
fn a_controller_moves_one_line_in_each_slot() {
    // Every fourth line is the same controller's.
    let mut memory = memory(1);
    assert_eq!(latency(&mut memory, 0, Read, 0, 0), 1 + 4 + 117);
    for i in 1..1000u64 {
        let sum = (6400 * i + 116_400).div_ceil(1000);
        assert_eq!(latency(&mut memory, 0, Read, 4 * i, 0), sum);
    }
    assert_eq!(latency(&mut memory, 0, Read, 1, 0), 1 + 4 + 117);
    let dram = memory.stats().dram;
    assert_eq!(dram.bytes, 1001 * 64);
    assert_eq!(dram.busiest_controller_load, 6400.0 / 6510.0);
}

#[test]
fn a_transfer_booked_late_waits_only_for_its_own_slot() {
    // Arriving at 640 ns is the start of slot 100.
    let mut memory = memory(1);
    assert_eq!(latency(&mut memory, 0, Read, 0, 635), 122);
    assert_eq!(latency(&mut memory, 0, Read, 4, 0), 122);
    assert_eq!(latency(&mut memory, 0, Read, 8, 635), 128);
    assert_eq!(memory.stats().dram.queueing_ps, 6400);
}

#[test]
fn bookings_behind_the_calendars_are_counted_and_do_not_queue() {
    let mut memory = memory(64);
    let unhindered = latency(&mut memory, 0, Read, 63, 10_000_000);
    assert_eq!(latency(&mut memory, 0, Read, 127, 0), unhindered);
    let stats = memory.stats();
    assert_eq!((stats.mesh.untimed, stats.dram.untimed), (8, 1));
}
