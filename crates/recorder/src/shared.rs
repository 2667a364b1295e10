//! The memory shared with the interposer, and the clock that its records use.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use enclavelab_events::Sysno;
use enclavelab_session::{Failure, MAX_THREADS, Session, State};

use crate::Error;

/// Long enough to learn the counter's rate to a percent or so.
const FIRST_CALIBRATION: Duration = Duration::from_millis(1);

/// One instant, on the time-stamp counter, on `CLOCK_MONOTONIC` and on the calendar.
#[derive(Clone, Copy)]
struct Instant {
    ticks: u64,
    ns: u64,
    date: SystemTime,
}

impl Instant {
    /// The best of a few tries, in case one is interrupted.
    fn now() -> Self {
        let attempt = || {
            let mut time = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: both only read a clock.
            let (before, after) = unsafe {
                let before = std::arch::x86_64::_rdtsc();
                libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
                (before, std::arch::x86_64::_rdtsc())
            };
            let ns = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
            (
                after.wrapping_sub(before),
                Self {
                    ticks: before.midpoint(after),
                    ns,
                    date: SystemTime::now(),
                },
            )
        };
        [attempt(), attempt(), attempt()]
            .into_iter()
            .min_by_key(|(spread, _)| *spread)
            .unwrap()
            .1
    }
}

/// Converts between ticks and nanoseconds.
#[derive(Clone, Copy)]
pub struct Clock {
    origin: Instant,
    ns_per_tick: f64,
}

impl Clock {
    fn since(origin: Instant) -> Self {
        let now = Instant::now();
        Self {
            origin,
            ns_per_tick: (now.ns - origin.ns) as f64 / (now.ticks - origin.ticks) as f64,
        }
    }

    #[inline]
    pub fn ns(&self, ticks: u64) -> u64 {
        (ticks as i64 as f64 * self.ns_per_tick) as i64 as u64
    }

    /// Never before the session began.
    pub fn date(&self, ticks: u64) -> SystemTime {
        self.origin.date + Duration::from_nanos(self.ns(ticks.saturating_sub(self.origin.ticks)))
    }

    pub fn ticks_at(&self, monotonic_ns: u64) -> u64 {
        self.origin.ticks
            + (monotonic_ns.saturating_sub(self.origin.ns) as f64 / self.ns_per_tick) as u64
    }
}

/// A [`Session`] in an anonymous file, which the target inherits.
pub struct SharedSession {
    file: File,
    session: NonNull<Session>,
    created: Instant,
}

// SAFETY: `Session` is `Sync`, and the mapping lives as long as this does.
unsafe impl Send for SharedSession {}
unsafe impl Sync for SharedSession {}

impl SharedSession {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the descriptor is new, and so is not owned by anything else.
        let file = match unsafe { libc::memfd_create(c"enclavelab".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(io::Error::last_os_error()),
            fd => unsafe { File::from_raw_fd(fd) },
        };
        file.set_len(size_of::<Session>() as u64)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this maps fresh addresses, and a file of zeros is an empty session.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size_of::<Session>(),
                protection,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            )
        };
        let session = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        let shared = Self {
            file,
            session: session.ok_or_else(io::Error::last_os_error)?,
            created: Instant::now(),
        };
        // SAFETY: this only keeps the copies of the target's stacks out of a core file.
        unsafe { libc::madvise(address, size_of::<Session>(), libc::MADV_DONTDUMP) };
        std::thread::sleep(FIRST_CALIBRATION);
        shared.ticks_per_us.store(
            (1e3 / shared.clock().ns_per_tick).round() as u64,
            Ordering::Relaxed,
        );
        Ok(shared)
    }

    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    fn open_chunks(&self) -> impl Iterator<Item = usize> {
        (0..self.chunks().len()).filter(|&index| self.chunk(index).is(State::Open))
    }

    /// Chunks that killed threads left open, once more than `tolerated` chunks are open.
    pub(crate) fn abandoned(&self, tolerated: usize) -> Vec<usize> {
        let has_ended = |&index: &usize| {
            let thread = self.chunk(index).owner.load(Ordering::Relaxed);
            // SAFETY: it only asks about the thread.
            unsafe { libc::sched_getscheduler(thread as libc::pid_t) == -1 }
        };
        let crowded = self.open_chunks().count() > tolerated;
        self.open_chunks()
            .filter(|index| crowded && has_ended(index))
            .collect()
    }

    /// Whether the job can go on.
    pub fn check(&self) -> Result<(), Error> {
        if self.open_chunks().count() > MAX_THREADS {
            self.fail(Failure::TooManyThreads);
        }
        match self.failure() {
            None => Ok(()),
            Some(Failure::Filtered) => {
                let call = Sysno::new(self.forbidden_call.load(Ordering::Relaxed) as usize);
                Err(Error::Filtered(call.map_or("a call", |call| call.name())))
            }
            Some(failure) => Err(Error::Interposer(failure)),
        }
    }

    /// Its rate is measured over the session's life so far.
    pub fn clock(&self) -> Clock {
        Clock::since(self.created)
    }
}

impl Deref for SharedSession {
    type Target = Session;

    fn deref(&self) -> &Session {
        // SAFETY: it is mapped until `drop`.
        unsafe { self.session.as_ref() }
    }
}

impl Drop for SharedSession {
    fn drop(&mut self) {
        // SAFETY: no reference outlives `self`.
        unsafe { libc::munmap(self.session.as_ptr().cast(), size_of::<Session>()) };
    }
}
