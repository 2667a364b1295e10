//! What a memory system is built from, and which values are possible.

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Error, Placement, Time, within};

pub const MAX_CORES: u32 = 4096;

/// The most lines that all L2 slices, or all L1 caches, may hold together.
const MAX_LINES: u64 = 1 << 24;
const MAX_POINTERS: u64 = 1 << 27;
const MAX_WAYS: u32 = 64;
const MAX_CYCLES: u32 = 10_000;
pub(crate) const SECOND: f64 = 1e12;

#[derive(Clone, Debug)]
pub struct Config {
    /// CPU tiles. Each has a slice of the L2.
    pub cores: u32,
    pub line_bytes: u32,
    /// The clock of the L2, the mesh and the encryption: `core.clock_hz`.
    pub clock_hz: f64,
    pub l2: L2,
    pub directory: Directory,
    pub mesh: Mesh,
    pub dram: Dram,
    pub placement: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct L2 {
    pub slice_bytes: u64,
    pub ways: u32,
    pub cycles: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    /// The k of ACKwise-k: how many holders of a line are known by name.
    pub sharers: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    pub hop_cycles: u32,
    pub flit_bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dram {
    pub controllers: u32,
    /// Of each controller.
    pub bytes_per_second: f64,
    pub latency_ns: f64,
    /// Zero for a design without enclaves.
    pub encryption_cycles: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Core,
    Engine,
}

/// A core or an engine, with its private caches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Agent {
    pub role: Role,
    /// Below `cores`, a CPU tile. Tile `cores + i` is the i-th extra tile beneath them.
    pub tile: u32,
    pub clock_hz: f64,
    pub l1i_bytes: u64,
    pub l1d_bytes: u64,
    pub l1_ways: u32,
    pub l1_cycles: u32,
}

/// The length of a cycle, to the nearest picosecond.
pub fn period(clock_hz: f64) -> Time {
    (SECOND / clock_hz).round() as Time
}

fn check_clock(key: &str, clock_hz: f64) -> Result<(), Error> {
    within(key, clock_hz, 1e6..=1e11)
}

impl Config {
    /// Refuses what cannot be built. It allocates nothing.
    pub fn check(&self, agents: &[Agent]) -> Result<(), Error> {
        let Config { l2, mesh, dram, .. } = self;
        let cores = u64::from(self.cores);
        within("cores", self.cores, 1..=MAX_CORES)?;
        within("line_bytes", self.line_bytes, 8..=4096)?;
        if !self.line_bytes.is_power_of_two() {
            let problem = format!("is {}, but must be a power of two", self.line_bytes);
            return refuse("line_bytes", problem);
        }
        check_clock("core.clock_hz", self.clock_hz)?;
        for (key, value, range) in [
            ("l2.ways", l2.ways, 1..=MAX_WAYS),
            ("l2.cycles", l2.cycles, 0..=MAX_CYCLES),
            ("directory.sharers", self.directory.sharers, 1..=1024),
            ("mesh.hop_cycles", mesh.hop_cycles, 0..=100),
            ("mesh.flit_bits", mesh.flit_bits, 8..=65_536),
            ("dram.controllers", dram.controllers, 1..=1024),
            (
                "dram.encryption_cycles",
                dram.encryption_cycles,
                0..=MAX_CYCLES,
            ),
        ] {
            within(key, value, range)?;
        }
        within("dram.bytes_per_second", dram.bytes_per_second, 1e6..=1e12)?;
        within("dram.latency_ns", dram.latency_ns, 0.0..=1e6)?;

        let lines = cores * self.lines("l2.slice_bytes", l2.slice_bytes, l2.ways, cores)?;
        let most = MAX_POINTERS / lines;
        if u64::from(self.directory.sharers) > most {
            let sharers = self.directory.sharers;
            let problem = format!("is {sharers}, but an L2 of this size allows at most {most}");
            return refuse("directory.sharers", problem);
        }
        if agents.len() as u64 > 2 * cores {
            let problem = format!("is {cores}, too few for {} cores and engines", agents.len());
            return refuse("cores", problem);
        }
        agents
            .iter()
            .try_for_each(|agent| self.check_agent(agent, 2 * agents.len() as u64))
    }

    fn check_agent(&self, agent: &Agent, caches: u64) -> Result<(), Error> {
        let (table, clock) = match agent.role {
            Role::Core => ("core", "clock_hz"),
            Role::Engine if agent.tile < self.cores => ("engine", "clock_hz"),
            Role::Engine => ("engine", "offcpu_clock_hz"),
        };
        let key = |name| format!("{table}.{name}");
        if agent.tile >= 2 * self.cores {
            let problem = format!("is {}, too few to have a tile {}", self.cores, agent.tile);
            return refuse("cores", problem);
        }
        check_clock(&key(clock), agent.clock_hz)?;
        within(&key("l1_ways"), agent.l1_ways, 1..=MAX_WAYS)?;
        within(&key("l1_cycles"), agent.l1_cycles, 0..=MAX_CYCLES)?;
        self.lines(&key("l1i_bytes"), agent.l1i_bytes, agent.l1_ways, caches)?;
        self.lines(&key("l1d_bytes"), agent.l1d_bytes, agent.l1_ways, caches)?;
        Ok(())
    }

    /// The lines in one cache, if it divides into sets and `copies` of it are not too large.
    fn lines(&self, key: &str, bytes: u64, ways: u32, copies: u64) -> Result<u64, Error> {
        let line = u64::from(self.line_bytes);
        let set = line * u64::from(ways);
        if bytes == 0 || !bytes.is_multiple_of(set) {
            let shape = format!("sets of {ways} lines of {line} bytes");
            let fix = format!("Use a positive multiple of {set}");
            return refuse(
                key,
                format!("is {bytes}, which does not divide into {shape}. {fix}"),
            );
        }
        let most = MAX_LINES / copies * line / set * set;
        if bytes > most {
            let problem = format!("is {bytes}, but on a chip of this size the limit is {most}");
            return refuse(key, problem);
        }
        Ok(bytes / line)
    }

    pub(crate) fn sets(&self, bytes: u64, ways: u32) -> usize {
        (bytes / u64::from(self.line_bytes * ways)) as usize
    }
}
