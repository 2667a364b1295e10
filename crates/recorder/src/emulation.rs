//! A session in which the interposer emulates. Nothing is recorded, and only counts come out.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering;

use enclavelab_session::{Counts, Plan, State};

use crate::Error;
use crate::shared::SharedSession;

/// A process that exits leaves its other threads' chunks open. Until they are freed, new threads
/// touch further pages of the session, and the target's resident memory grows.
const TOLERATED_CHUNKS: usize = 32;

pub struct Emulation {
    session: SharedSession,
}

impl Emulation {
    pub fn new(plan: Plan) -> io::Result<Self> {
        let session = SharedSession::new()?;
        // SAFETY: no other process has the session yet.
        unsafe { session.emulation.plan.get().write(plan) };
        session.emulation.enabled.store(true, Ordering::Release);
        Ok(Self { session })
    }

    /// The descriptor to pass to the interposer.
    pub fn fd(&self) -> RawFd {
        self.session.fd()
    }

    pub fn shared(&self) -> &enclavelab_session::Emulation {
        &self.session.emulation
    }

    /// To be called now and then while the job runs. After an error it should be stopped.
    pub fn check(&self) -> Result<(), Error> {
        for index in self.session.abandoned(TOLERATED_CHUNKS) {
            self.session.chunk(index).set(State::Free);
        }
        self.session.check()
    }

    /// Since the job started.
    pub fn counts(&self) -> Counts {
        let mut total = Counts::default();
        for index in 0..self.session.chunks().len() {
            // SAFETY: threads may be adding to it, but each field is one aligned word.
            total += unsafe { self.session.counts(index).read_volatile() };
        }
        total
    }
}
