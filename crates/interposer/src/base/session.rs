//! The memory that the job's processes share with the recorder outside.

use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_session::{Failure, Session};
use linux_raw_sys::general::{MADV_DONTDUMP, MAP_SHARED, PROT_READ, PROT_WRITE};

use crate::base::os::{self, sys};

const FULL_POOL_SLEEP_NS: u64 = 1_000_000;

/// A copy, which spares each call a look at the shared page.
static TICKS_PER_US: AtomicU64 = AtomicU64::new(0);

pub fn attach(fd: u64) {
    let protection = PROT_READ | PROT_WRITE;
    match os::checked(sys!(
        mmap,
        0,
        size_of::<Session>(),
        protection,
        MAP_SHARED,
        fd,
        0
    )) {
        Ok(address) => os::SESSION.store(address as *mut Session, Ordering::Relaxed),
        Err(_) => {
            let failure = Failure::OutOfMemory as u32;
            sys!(
                pwrite64,
                fd,
                &raw const failure,
                size_of_val(&failure),
                Session::FAILURE_OFFSET
            );
            os::fail(Failure::OutOfMemory)
        }
    }
    if session().samples.is_on.load(Ordering::Relaxed) {
        // A core file must not hold the stacks that were copied from all the job's processes.
        let address = os::SESSION.load(Ordering::Relaxed);
        sys!(madvise, address, size_of::<Session>(), MADV_DONTDUMP);
    }
    TICKS_PER_US.store(
        session().ticks_per_us.load(Ordering::Relaxed),
        Ordering::Relaxed,
    );
}

#[inline]
pub fn session() -> &'static Session {
    // SAFETY: the session is never unmapped.
    unsafe { os::SESSION.load(Ordering::Relaxed).as_ref() }.expect("the session is mapped first")
}

#[inline]
pub fn ticks_per_us() -> u64 {
    TICKS_PER_US.load(Ordering::Relaxed)
}

/// Takes a chunk, waiting for the recorder to free one if need be.
pub fn claim_chunk(owner: u32) -> usize {
    let session = session();
    loop {
        if let Some(index) = session.claim() {
            session.chunk(index).owner.store(owner, Ordering::Relaxed);
            return index;
        }
        if session.failure().is_some() {
            os::fail(Failure::TooManyThreads);
        }
        os::sleep_ns(FULL_POOL_SLEEP_NS);
    }
}

/// Where a stream has got to. It is passed on at `clone` and `exec`.
#[derive(Clone, Copy)]
pub struct Position {
    pub stream: u32,
    pub sequence: u32,
}

impl Position {
    pub fn of_new_stream() -> Self {
        Self {
            stream: session().streams.fetch_add(1, Ordering::Relaxed),
            sequence: 0,
        }
    }
}
