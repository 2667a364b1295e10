//! The workloads: seeded streams of steps, made as the workers need them.

mod database;
mod kernel;
mod layout;
mod limits;
mod linux;
mod profile;
mod requests;
mod server;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::program::{Program, Setup, Step};
pub use database::Database;
use limits::Limits;
pub use profile::Profile;
pub use server::Server;

/// As JSON, the workload's table of workloads.toml under its name: `{"server": {...}}`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    Server(Server),
    Database(Database),
    Profile(Profile),
}

pub struct Programs {
    pub workers: Vec<Box<dyn Program>>,
    /// What one [`Step::Served`] counts for in the throughput. For a recording it
    /// is a stretch's part of the load's operations, or of one run.
    pub operations_per_request: f64,
}

impl Programs {
    fn of_requests<P: Program + 'static>(workers: impl Iterator<Item = P>) -> Self {
        Programs {
            workers: workers.map(|worker| Box::new(worker) as _).collect(),
            operations_per_request: 1.0,
        }
    }
}

pub trait Source {
    /// One program for each worker, of which there must be at least one.
    fn programs(&self, setup: &Setup) -> Result<Programs, Error>;
}

/// Each worker's steps, spelled out.
impl Source for Vec<Vec<Step>> {
    fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        let steps = |worker| self.get(worker).cloned().unwrap_or_default();
        Ok(Programs::of_requests((0..setup.workers).map(steps)))
    }
}

impl Source for Workload {
    fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        match self {
            Workload::Server(server) => server.programs(setup),
            Workload::Database(database) => database.programs(setup),
            Workload::Profile(profile) => profile.programs(setup),
        }
    }
}

/// A worker's own random numbers.
fn generator(setup: &Setup, worker: usize) -> Rng {
    Rng::with_seed(Rng::with_seed(setup.seed).u64(..) ^ Rng::with_seed(worker as u64).u64(..))
}
