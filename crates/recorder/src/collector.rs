//! Emptying the session's chunks while the job runs.

use std::fs::File;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use enclavelab_session::{CHUNK_BYTES, MAX_THREADS, State};

use crate::shared::{Clock, SharedSession};
use crate::spool::Spool;
use crate::{Error, Root};

/// About a billion events.
pub const MAX_SPOOL_BYTES: u64 = 16 << 30;
/// Each waking takes processor time from the job. The session holds seconds of the densest calls.
const INTERVAL: Duration = Duration::from_millis(100);

pub struct Recorder {
    session: Arc<SharedSession>,
    stop: Arc<AtomicBool>,
    collector: Option<JoinHandle<Result<Spool, Error>>>,
}

/// Everything that a finished job wrote.
pub struct Recording {
    pub(crate) spool: Spool,
    pub(crate) clock: Clock,
    pub(crate) ecalls: Vec<String>,
    /// It holds the copies of stacks, if any were taken.
    pub(crate) sampled: Option<Arc<SharedSession>>,
    pub root: Root,
}

impl Recorder {
    /// `spool` is an empty file to work in, of at most `limit` bytes.
    pub fn start(spool: File, limit: u64) -> Result<Self, Error> {
        let (session, stop) = (
            Arc::new(SharedSession::new()?),
            Arc::new(AtomicBool::new(false)),
        );
        let collector = thread::Builder::new().name("collector".into()).spawn({
            let (session, stop) = (session.clone(), stop.clone());
            move || collect(&session, &stop, Spool::new(spool), limit)
        })?;
        Ok(Self {
            session,
            stop,
            collector: Some(collector),
        })
    }

    /// Records the calls of a library's function too. `None` if there is no room for its name.
    pub fn add_ecall(&self, symbol: &str) -> Option<()> {
        self.session.ecalls.push(symbol.as_bytes())
    }

    /// Samples call stacks too.
    pub fn sample_stacks(&self) {
        self.session.samples.is_on.store(true, Ordering::Relaxed);
    }

    /// The descriptor to pass to the interposer.
    pub fn fd(&self) -> RawFd {
        self.session.fd()
    }

    /// If so, the job should be stopped, and [`Recorder::finish`] says why.
    pub fn has_failed(&self) -> bool {
        self.session.failure().is_some()
            || self.collector.as_ref().is_some_and(JoinHandle::is_finished)
    }

    pub fn finish(&mut self) -> Result<Recording, Error> {
        self.stop.store(true, Ordering::Release);
        let collector = self.collector.take().ok_or(Error::Cancelled)?;
        collector.thread().unpark();
        let spool = collector.join().expect("the collector does not panic")?;
        let named = &self.session.ecalls;
        let name = |index| String::from_utf8_lossy(&Vec::from_iter(named.name(index))).into();
        let has_stacks = self.session.samples.is_on.load(Ordering::Relaxed);
        Ok(Recording {
            sampled: has_stacks.then(|| self.session.clone()),
            spool,
            clock: self.session.clock(),
            ecalls: (0..named.count()).map(name).collect(),
            root: Root::default(),
        })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

fn collect(
    session: &SharedSession,
    stop: &AtomicBool,
    mut spool: Spool,
    limit: u64,
) -> Result<Spool, Error> {
    loop {
        let last_pass = stop.load(Ordering::Acquire);
        // A thread in a PID namespace can seem to have ended, so this waits until it must.
        let abandoned = session.abandoned(MAX_THREADS / 2);
        for (index, chunk) in session.chunks().iter().enumerate() {
            let gone = || last_pass || abandoned.binary_search(&index).is_ok();
            if chunk.is(State::Full) || (chunk.is(State::Open) && gone()) {
                let used = CHUNK_BYTES.min(chunk.used.load(Ordering::Acquire) as usize);
                // SAFETY: the thread has published these bytes, and never changes them again.
                let bytes = unsafe { std::slice::from_raw_parts(session.data(index), used) };
                let [stream, sequence] =
                    [&chunk.stream, &chunk.sequence].map(|field| field.load(Ordering::Relaxed));
                spool
                    .append(stream, sequence, bytes)
                    .map_err(Error::Spool)?;
                chunk.set(State::Free);
            }
        }
        session.check()?;
        if spool.bytes > limit {
            return Err(Error::TooLarge(limit));
        }
        if last_pass {
            return Ok(spool);
        }
        thread::park_timeout(INTERVAL);
    }
}
