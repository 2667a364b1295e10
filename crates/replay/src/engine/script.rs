//! What a driver tells the engine: the steps of each worker.

use crate::Error;
use crate::agenda::Time;

/// The script numbers its workers. Numbers should be small, and can be used again.
pub type WorkerId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    None,
    For(u64),
    /// Until the script releases the worker, which it may do before the wait begins.
    Release,
}

/// What ends a wait, unless another worker on the machine does. It matters only in a guest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Awaited {
    /// A peer that is no part of the job.
    #[default]
    Outside,
    Timer,
    /// So many replies, as of a disk, one after another. With 0 the number is not known.
    Device(u32),
}

/// What the threads of one enclave can only do one at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lock {
    #[default]
    LibraryOs,
    Paging,
}

/// In order: work, then calls, then a wait.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub work_ns: u64,
    /// The part of the step that is under `lock`.
    pub locked_ns: u64,
    pub lock: Lock,
    /// What this step and the work since the last such step ask of the encryption engine.
    pub engine_ns: u64,
    /// OCALLs for the calling mode to carry out. Real exits are simply work.
    pub calls: u32,
    /// More work, spread evenly before each of the calls.
    pub between_ns: u64,
    /// The host's time for all of the calls.
    pub host_ns: u64,
    /// What a guest sends during the work: to its devices, and to a load that is inside.
    pub sends: u32,
    pub load_sends: u32,
    pub wait: Wait,
    pub awaited: Awaited,
    /// The wait is inside the last call, so it holds whichever thread makes that.
    pub holds: bool,
    /// The calls are brief ones in a row, each with a trip of its own however many they are.
    pub run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the enclave with this number.
    Enclave(u32),
    /// On the same cores, but making no OCALLs.
    Outside,
    /// On another machine.
    Remote,
}

/// What a script asks for besides the next step.
#[derive(Default)]
pub struct Orders {
    pub now: Time,
    pub start: Vec<(WorkerId, Place)>,
    pub release: Vec<WorkerId>,
}

pub trait Script {
    /// The worker has finished its previous step, if it had one. `None` ends it.
    fn next(&mut self, worker: WorkerId, orders: &mut Orders) -> Result<Option<Step>, Error>;

    /// Whether the engine should return although workers remain.
    fn paused(&self) -> bool {
        false
    }

    /// From 0 to 1.
    fn progress(&self) -> f64;
}
