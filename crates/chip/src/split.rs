//! Where a worker's time goes.
//!
//! Each picosecond of each worker, from the start until it finishes, goes to exactly one part.

use serde::Serialize;

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Work,
    LockWait,
    Pack,
    Syscall,
    Communication,
    Poll,
    ContextSwitch,
    Transitions,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Cause::Work => "work",
            Cause::LockWait => "lock wait",
            Cause::Pack => "pack",
            Cause::Syscall => "syscall",
            Cause::Communication => "responder communication",
            Cause::Poll => "poll",
            Cause::ContextSwitch => "context switch",
            Cause::Transitions => "transitions",
        }
    }
}

/// Picoseconds, summed over the workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Split {
    /// The application's own steps, with its waits for locks.
    pub work: Time,
    /// Copies between the enclave and the untrusted buffer.
    pub pack: Time,
    /// The kernel's steps, whichever thread runs them.
    pub responder_syscall: Time,
    /// The responder's copies to and from the untrusted buffer.
    pub responder_communication: Time,
    /// Waits for a responder to notice or get to a call, and its looks at the flag.
    pub poll: Time,
    pub context_switch: Time,
    pub transitions: Time,
}

impl Split {
    pub fn total(&self) -> Time {
        self.work
            + self.pack
            + self.responder_syscall
            + self.responder_communication
            + self.poll
            + self.context_switch
            + self.transitions
    }

    pub(crate) fn add(&mut self, cause: Cause, time: Time) {
        *match cause {
            Cause::Work | Cause::LockWait => &mut self.work,
            Cause::Pack => &mut self.pack,
            Cause::Syscall => &mut self.responder_syscall,
            Cause::Communication => &mut self.responder_communication,
            Cause::Poll => &mut self.poll,
            Cause::ContextSwitch => &mut self.context_switch,
            Cause::Transitions => &mut self.transitions,
        } += time;
    }
}
