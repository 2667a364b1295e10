//! The designs, and where each puts its workers and responders.
//!
//! In `ex-l`, a responder has the core beside its worker while there are two cores for each worker.
//! Otherwise every pair shares a core. In `sse-software` it has the first core of its cluster. The
//! paper leaves these places open.

use serde::{Deserialize, Serialize};

use crate::{Chip, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Design {
    /// No enclave.
    Bl,
    /// Each call exits the enclave.
    ExB,
    /// Exitless: each worker has a responder thread on the same pool of cores.
    ExL,
    /// One core of each cluster is the responder of the others.
    SseSoftware,
    /// Responders run on engines inside the tiles.
    SseOncpu,
    /// The same, with smaller L2 slices to pay for the engines.
    SseOncpuNhp,
    /// Responders run on slow engines, on tiles of their own with no L2.
    SseOffcpu,
}

/// Where a worker's responder runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seat {
    Core(usize),
    /// The engine that belongs to this core.
    Engine(usize),
}

impl Design {
    pub const ALL: [Design; 7] = [
        Design::Bl,
        Design::ExB,
        Design::ExL,
        Design::SseSoftware,
        Design::SseOncpu,
        Design::SseOncpuNhp,
        Design::SseOffcpu,
    ];

    /// How many workers run when `asked` are asked for. `sse-software` gives up cores to its
    /// responders, and the workers that remain share all the requests.
    pub fn workers(self, chip: &Chip, asked: usize) -> Result<usize, Error> {
        chip.check(self)?;
        let cores = chip.cores as usize;
        if !(1..=cores).contains(&asked) {
            let problem = format!("is {asked}, but must be from 1 to {cores}, one for each core");
            return Err(Error::setting("workers", problem));
        }
        Ok(match self {
            Design::SseSoftware => {
                asked.min(cores - cores.div_ceil(chip.software.cluster as usize + 1))
            }
            _ => asked,
        })
    }

    /// A worker's core, and its responder's seat if it has one.
    pub(crate) fn place(self, chip: &Chip, workers: usize, worker: usize) -> (usize, Option<Seat>) {
        match self {
            Design::Bl | Design::ExB => (worker, None),
            Design::ExL if 2 * workers <= chip.cores as usize => {
                (2 * worker, Some(Seat::Core(2 * worker + 1)))
            }
            Design::ExL => (worker, Some(Seat::Core(worker))),
            Design::SseSoftware => {
                let cluster = chip.software.cluster as usize;
                let first = worker / cluster * (cluster + 1);
                (first + 1 + worker % cluster, Some(Seat::Core(first)))
            }
            Design::SseOncpu | Design::SseOncpuNhp | Design::SseOffcpu => {
                let first = worker - worker % chip.engine.cores_per_engine as usize;
                (worker, Some(Seat::Engine(first)))
            }
        }
    }
}
