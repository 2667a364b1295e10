//! The chip of the SSE paper's Table I, at any size.

#![allow(dead_code, reason = "each test uses a part")]

use enclavelab_tiles::{Agent, Config, Directory, Dram, L2, Mesh, Role};

pub fn chip(cores: u32) -> Config {
    Config {
        cores,
        line_bytes: 64,
        clock_hz: 1e9,
        l2: L2 {
            slice_bytes: 256 << 10,
            ways: 8,
            cycles: 4,
        },
        directory: Directory { sharers: 4 },
        mesh: Mesh {
            hop_cycles: 2,
            flit_bits: 64,
        },
        dram: Dram {
            controllers: 4,
            bytes_per_second: 1e10,
            latency_ns: 100.0,
            encryption_cycles: 10,
        },
        placement: Default::default(),
    }
}

/// One core on each tile.
pub fn cores(count: u32) -> Vec<Agent> {
    let core = |tile| Agent {
        role: Role::Core,
        tile,
        clock_hz: 1e9,
        l1i_bytes: 32 << 10,
        l1d_bytes: 32 << 10,
        l1_ways: 4,
        l1_cycles: 1,
    };
    (0..count).map(core).collect()
}

/// An engine of the paper's, on a CPU tile or an extra one.
pub fn engine(tile: u32, clock_hz: f64) -> Agent {
    Agent {
        role: Role::Engine,
        tile,
        clock_hz,
        l1i_bytes: 1 << 10,
        l1d_bytes: 1 << 10,
        l1_ways: 1,
        l1_cycles: 1,
    }
}
