//! Any recorded program. `walk` reads the part that counts, `sample` takes short stretches from
//! all through it, and `worker` turns them into steps.
//!
//! Each recorded nanosecond becomes `instructions_per_ns` instructions. User time visits pages at
//! the recorded rates and reuse distances. A call runs its recorded kernel time and copies its
//! recorded bytes. A recording holds no instructions and no addresses, so the designs compare with
//! one another, and not with the recording machine. The limits are these:
//!
//! - Workers are independent copies of the program, each with its whole working set. The program's
//!   own locks and waits are not simulated, so one that scales badly looks as if it scaled well.
//! - A runtime's own work inside the enclave, such as file encryption, is left out, and so is
//!   paging. A call that the runtime serves inside keeps its recorded kernel time.
//! - Every OCALL can go to a responder, even one that Gramine always exits for. Clock reads stay
//!   inside.
//! - A call that is longer than a stretch is cut, and each piece of it crosses. A call's second and
//!   later OCALLs carry no bytes, and count as calls.
//! - The size of a syscall's code is assumed, and it can decide the ranking. If it exceeds an
//!   engine's instruction cache, the engine misses on every line.

mod sample;
mod walk;
mod worker;

use std::path::PathBuf;
use std::rc::Rc;

use enclavelab_profile::Reader;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::{Limits, Programs, generator};
use crate::Error;
use crate::program::{Program, Setup};
use sample::Sample;
use worker::{Shared, Worker};

/// A recording, and the settings under `profile`. workloads.toml says what each means.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub path: PathBuf,
    /// What the load did in its window. Without it, throughput is in runs of the whole recording.
    #[serde(default)]
    pub operations: Option<u64>,
    pub sample_ns: u64,
    pub stretches: u64,
    pub instructions_per_ns: f64,
    pub code_bytes: u64,
    pub syscall_code_bytes: u64,
    pub hot_bytes: u64,
    pub visit_bytes: u64,
}

impl Profile {
    fn check(&self) -> Result<(), Error> {
        let limits = Limits("profile");
        limits.within("sample_ns", self.sample_ns, 1000..=1_000_000_000)?;
        limits.within("stretches", self.stretches, 1..=1 << 16)?;
        limits.within(
            "instructions_per_ns",
            self.instructions_per_ns,
            0.01..=100.0,
        )?;
        limits.code("code_bytes", self.code_bytes)?;
        limits.code("syscall_code_bytes", self.syscall_code_bytes)?;
        limits.bytes("hot_bytes", self.hot_bytes)?;
        limits.within("visit_bytes", self.visit_bytes, 1..=4096)
    }

    pub(super) fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        self.check()?;
        // Every worker gets as many as every other.
        let stretches = self.stretches.next_multiple_of(setup.workers as u64);
        let sample = Reader::open(&self.path)
            .map_err(enclavelab_replay::Error::from)
            .and_then(|reader| Sample::take(reader, setup, self.sample_ns, stretches))
            .map_err(|error| Error::setting("profile", format!("cannot be read: {error}")))?;
        if sample.stretches.iter().all(Vec::is_empty) {
            return Err(Error::setting("profile", "holds no work to simulate"));
        }
        let operations = self.operations.filter(|&count| count > 0).unwrap_or(1);
        let operations_per_request = operations as f64 * sample.share / stretches as f64;

        let mut layout = Layout::new(setup);
        let shared = Rc::new(Shared::new(self, sample, setup, &mut layout));
        let program = |worker| -> Box<dyn Program> {
            let random = generator(setup, worker);
            Box::new(Worker::new(
                &shared,
                worker,
                random,
                Layout::private(setup, worker),
            ))
        };
        let workers = (0..setup.workers).map(program).collect();
        Ok(Programs {
            workers,
            operations_per_request,
        })
    }
}
