//! Times the memory system alone: every core copies buffers, a few misses at a time.
//!
//! `cargo run --release -p enclavelab-tiles --example copies -- [CORES] [KIB_PER_CORE] [GAP_NS]`

use std::time::Instant;

use enclavelab_tiles::{Kind, Memory};

#[path = "../tests/support/mod.rs"]
mod support;

const ACCESSES: u64 = 20_000_000;
const QUANTUM: u64 = 1_000_000;

fn main() {
    let argument = |n, default: u64| {
        let given = std::env::args().nth(n);
        given.map_or(default, |text| text.parse().expect("a whole number"))
    };
    let (cores, lines, gap) = (
        argument(1, 64),
        argument(2, 128) * 16,
        argument(3, 40) * 1000,
    );
    let agents = support::cores(cores as u32);
    let mut memory = Memory::new(&support::chip(cores as u32), &agents).expect("a possible chip");
    // For each core: its time, its place in the buffer, and when its last four copies ended.
    let mut states = vec![(0, 0, [0; 4]); agents.len()];
    let (started, mut made, mut until) = (Instant::now(), 0, 0);
    while made < ACCESSES {
        until += QUANTUM;
        for (core, (now, next, ends)) in states.iter_mut().enumerate() {
            while *now < until {
                let from = core as u64 * (lines + 37) + *next;
                let read = memory.access(core, Kind::Read, from, *now);
                ends[*next as usize % 4] = memory.access(core, Kind::Write, from + lines / 2, read);
                *next = if *next + 1 == lines / 2 { 0 } else { *next + 1 };
                *now = (*now + gap).max(ends[*next as usize % 4]);
                made += 2;
            }
        }
    }
    let each = started.elapsed().as_nanos() as f64 / made as f64;
    let stats = memory.stats();
    println!(
        "{:?}\n{:?}\n{:?}\n{:?}",
        stats.cores.l1d, stats.l2, stats.mesh, stats.dram
    );
    println!("{each:.1} ns of the host's time for each access");
}
