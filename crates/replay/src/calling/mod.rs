//! How a call leaves the enclave. Each mode is one file.

mod callers;
mod exit;
mod exitless;
mod mn;
mod pool;
mod rpc;
mod sse_software;
mod switchless;

use enclavelab_costs::{Calling, Settings};

use crate::Error;
use crate::engine::{WorkerId, World};
use crate::machine::TaskId;

/// A method that is given a task must either occupy it and return `None`, or return the worker
/// whose steps the task is to follow at once.
pub trait Mode {
    /// A worker starts.
    fn join(&mut self, world: &mut World, worker: WorkerId);

    /// A worker has ended.
    fn leave(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId>;

    /// A worker has a call to make.
    fn call(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId>;

    /// A task that follows no worker has finished what the mode gave it to do.
    fn resume(&mut self, world: &mut World, task: TaskId) -> Option<WorkerId>;

    /// A worker has a wait that no responder has slept through for it.
    fn wait(&mut self, world: &mut World, task: TaskId, worker: WorkerId) -> Option<WorkerId> {
        world.sleep_out_wait(task, worker);
        None
    }

    /// If more calls of the worker's run would change nothing but the time, drops them and returns
    /// that time, for the worker to spend.
    fn pass_over_calls(&mut self, _world: &mut World, _worker: WorkerId) -> Option<u64> {
        None
    }

    /// Workers whose calls no responder can take until some other worker is released.
    fn stranded(&self, _world: &World) -> usize {
        0
    }

    /// Cores that workers may not use.
    fn reserved_cores(&self) -> usize {
        0
    }
}

/// What a mode needs to know about the whole run before it starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Staffing {
    /// The most workers alive at once, in one enclave and in all of them.
    pub in_one_enclave: u32,
    pub in_all: u32,
    /// Threads of an enclave that are not simulated, and sit in a blocking call throughout.
    pub parked: u32,
}

impl Staffing {
    /// The error for too few responders.
    pub fn hang(&self, settings: &Settings) -> Error {
        Error::Hang {
            enough_responders: self.in_one_enclave + self.parked + settings.runtime_responders(),
        }
    }

    /// Fails unless `workers` can all block in calls at once.
    pub fn check_room_for(&self, workers: u32, settings: &Settings) -> Result<(), Error> {
        match self.usable_responders(settings) {
            Some(usable) if usable < workers.max(1) => Err(self.hang(settings)),
            _ => Ok(()),
        }
    }

    /// In a mode that can hang, those of a given number of responders that are left for workers.
    fn usable_responders(&self, settings: &Settings) -> Option<u32> {
        Some(settings.fixed_responders()?.saturating_sub(self.parked))
    }
}

pub fn mode(settings: &Settings, staffing: Staffing) -> Result<Box<dyn Mode>, Error> {
    staffing.check_room_for(1, settings)?;
    Ok(match settings.calling {
        Calling::Exit => Box::new(exit::Exit),
        Calling::Exitless => Box::new(exitless::Exitless::new(settings, staffing)),
        Calling::Switchless => Box::new(switchless::Switchless::new(settings, staffing)),
        Calling::Mn => Box::new(mn::Mn::new(settings, staffing)),
        Calling::Rpc => Box::new(rpc::Rpc::new(settings)),
        Calling::SseSoftware => Box::new(sse_software::SseSoftware::new(settings, staffing)?),
    })
}

/// Whether responders make calls of this sort. The rest exit.
#[inline]
pub fn delegates(calling: Calling, may_block: bool) -> bool {
    match calling {
        Calling::Exit => false,
        // A blocked responder would stop all the workers that it serves.
        Calling::SseSoftware | Calling::Rpc => !may_block,
        Calling::Exitless | Calling::Switchless | Calling::Mn => true,
    }
}
