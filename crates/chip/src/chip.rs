//! A chip's settings, by the keys of its file, and which values are possible.

use enclavelab_tiles::{self as tiles, Agent, Directory, Dram, Mesh, Role, within};
use serde::{Deserialize, Serialize};

use crate::{Design, Error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chip {
    pub cores: u32,
    pub line_bytes: u32,
    /// What one load or store moves.
    pub word_bytes: u32,
    /// Requests that each worker serves before the clock starts, to warm the caches.
    pub warmup_requests: u32,
    /// How far a core may run ahead of the others between synchronizations.
    pub quantum_ns: u32,
    pub core: Pipeline,
    pub engine: Engine,
    pub l2: L2,
    pub directory: Directory,
    pub mesh: Mesh,
    pub dram: Dram,
    pub enclave: Enclave,
    pub software: Software,
}

/// A core or an engine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub clock_hz: f64,
    pub width: u32,
    /// 1 is in order.
    pub reorder_buffer: u32,
    pub store_queue: u32,
    pub l1i_bytes: u64,
    pub l1d_bytes: u64,
    pub l1_ways: u32,
    pub l1_cycles: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Engine {
    #[serde(flatten)]
    pub pipeline: Pipeline,
    pub offcpu_clock_hz: f64,
    pub cores_per_engine: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct L2 {
    pub slice_bytes: u64,
    pub nhp_slice_bytes: u64,
    /// Whether a worker's own data stays in its tile's slice.
    pub private_local: bool,
    pub ways: u32,
    pub cycles: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enclave {
    pub transition_cycles: f64,
    /// 1 if `transition_cycles` is a round trip, and 2 if it is one way.
    pub transitions_per_call: u32,
    pub timer_ns: f64,
    /// Whether the timer keeps its own beat. If not, it starts when the responder goes to sleep.
    pub timer_periodic: bool,
    pub context_switch_ns: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Software {
    /// Workers for each responder core.
    pub cluster: u32,
}

impl Pipeline {
    pub(crate) fn agent(&self, role: Role, tile: usize) -> Agent {
        Agent {
            role,
            tile: tile as u32,
            clock_hz: self.clock_hz,
            l1i_bytes: self.l1i_bytes,
            l1d_bytes: self.l1d_bytes,
            l1_ways: self.l1_ways,
            l1_cycles: self.l1_cycles,
        }
    }

    fn check(&self, table: &str) -> Result<(), Error> {
        let key = |name| format!("{table}.{name}");
        within(&key("width"), self.width, 1..=16)?;
        within(&key("reorder_buffer"), self.reorder_buffer, 1..=65_536)?;
        within(&key("store_queue"), self.store_queue, 1..=65_536)?;
        Ok(())
    }
}

impl Chip {
    /// Refuses an impossible chip, also where `design` does not use the part at fault.
    pub fn check(&self, design: Design) -> Result<(), Error> {
        within("cores", self.cores, 1..=tiles::MAX_CORES)?;
        for design in [Design::SseOncpu, Design::SseOffcpu, Design::SseOncpuNhp] {
            let (engine, tile) = self.engine_of(design, 0);
            let agents = [
                self.core.agent(Role::Core, 0),
                engine.agent(Role::Engine, tile),
            ];
            self.memory(design).check(&agents).map_err(|mut error| {
                if design == Design::SseOncpuNhp && error.key == "l2.slice_bytes" {
                    error.key = "l2.nhp_slice_bytes".into();
                }
                error
            })?;
        }
        self.core.check("core")?;
        self.engine.pipeline.check("engine")?;
        let Enclave {
            transition_cycles,
            transitions_per_call,
            timer_ns,
            context_switch_ns,
            ..
        } = self.enclave;
        within("word_bytes", self.word_bytes, 1..=self.line_bytes)?;
        within("warmup_requests", self.warmup_requests, 0..=1_000_000)?;
        within("quantum_ns", self.quantum_ns, 0..=10_000)?;
        let sharing = self.engine.cores_per_engine;
        within("engine.cores_per_engine", sharing, 1..=tiles::MAX_CORES)?;
        within("enclave.transition_cycles", transition_cycles, 0.0..=5e5)?;
        within("enclave.transitions_per_call", transitions_per_call, 1..=2)?;
        within("enclave.context_switch_ns", context_switch_ns, 0.0..=1e7)?;
        within("enclave.timer_ns", timer_ns, 100.0..=1e9)?;
        if timer_ns <= 2.0 * context_switch_ns {
            let problem = format!(
                "is {timer_ns}, which leaves a worker no time between two context switches. \
                 Make it more than twice enclave.context_switch_ns ({context_switch_ns})"
            );
            return Err(Error::setting("enclave.timer_ns", problem));
        }
        let mut cluster = tiles::MAX_CORES;
        if design == Design::SseSoftware {
            within("cores", self.cores, 2..=tiles::MAX_CORES)?;
            cluster = self.cores - 1;
        }
        within("software.cluster", self.software.cluster, 1..=cluster)?;
        Ok(())
    }

    /// The engine that belongs to `core`, and its tile.
    pub(crate) fn engine_of(&self, design: Design, core: usize) -> (Pipeline, usize) {
        let mut pipeline = self.engine.pipeline;
        if design != Design::SseOffcpu {
            return (pipeline, core);
        }
        pipeline.clock_hz = self.engine.offcpu_clock_hz;
        (pipeline, self.cores as usize + core)
    }

    pub(crate) fn memory(&self, design: Design) -> tiles::Config {
        let mut dram = self.dram;
        if design == Design::Bl {
            dram.encryption_cycles = 0;
        }
        tiles::Config {
            cores: self.cores,
            line_bytes: self.line_bytes,
            clock_hz: self.core.clock_hz,
            l2: tiles::L2 {
                slice_bytes: match design {
                    Design::SseOncpuNhp => self.l2.nhp_slice_bytes,
                    _ => self.l2.slice_bytes,
                },
                ways: self.l2.ways,
                cycles: self.l2.cycles,
            },
            directory: self.directory,
            mesh: self.mesh,
            dram,
            placement: Default::default(),
        }
    }
}
