//! Writing a thread's records into the session.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use enclavelab_session::{CHUNK_BYTES, Cursor, Failure, MAX_RECORD_BYTES, MAX_TEXT_BYTES};
use enclavelab_session::{Record, Session, State, note};
use linux_raw_sys::general::{MAP_SHARED, PROT_READ, PROT_WRITE};

use crate::os::{self, sys};
use crate::thread::Thread;

/// Reading the CPU clock is a real syscall, so it is read only when the thread may have been off
/// the processor: after a long call, before a call that follows a long gap, and now and then.
const LONG_WAIT_US: u64 = 20;
const LONG_CALL_US: u64 = 100;
const LONG_GAP_US: u64 = 200;
const READING_INTERVAL_US: u64 = 1000;
const FULL_POOL_SLEEP_NS: u64 = 1_000_000;

/// A copy, which spares each call a look at the shared page.
static TICKS_PER_US: AtomicU64 = AtomicU64::new(0);
static SESSION: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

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
        Ok(address) => SESSION.store(address as *mut Session, Ordering::Relaxed),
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
    TICKS_PER_US.store(
        session().ticks_per_us.load(Ordering::Relaxed),
        Ordering::Relaxed,
    );
}

pub fn attached() -> Option<&'static Session> {
    // SAFETY: the session is never unmapped.
    unsafe { SESSION.load(Ordering::Relaxed).as_ref() }
}

#[inline]
pub fn session() -> &'static Session {
    attached().expect("the session is mapped first")
}

#[inline]
pub fn ticks_per_us() -> u64 {
    TICKS_PER_US.load(Ordering::Relaxed)
}

pub fn new_stream() -> u32 {
    session().streams.fetch_add(1, Ordering::Relaxed)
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
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub stream: u32,
    pub sequence: u32,
}

pub struct Writer {
    position: Cell<Position>,
    /// The open chunk's index plus 1.
    chunk: Cell<usize>,
    used: Cell<usize>,
    cursor: Cell<Cursor>,
    last_end: Cell<u64>,
    last_reading: Cell<u64>,
    overhead: Cell<u64>,
    traps: Cell<u64>,
    sleeps: Cell<u64>,
}

impl Writer {
    /// Forgets any chunk, which after `fork` is the parent's.
    pub fn reset(&self, position: Position) {
        self.position.set(position);
        self.chunk.set(0);
        self.overhead.set(0);
        self.traps.set(0);
        self.sleeps.set(0);
        self.last_end.set(os::ticks());
    }

    /// Books the time since `start` as the interposer's own.
    #[inline]
    pub fn book_since(&self, start: u64) {
        self.book(os::ticks().saturating_sub(start));
    }

    #[inline]
    pub fn book(&self, ticks: u64) {
        self.overhead.set(self.overhead.get() + ticks);
    }

    /// Runs `work`, and books its time as the interposer's own, faults within it included once.
    pub fn slow<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, booked) = (os::ticks(), self.overhead.get());
        let result = work();
        self.overhead.set(booked);
        self.book_since(start);
        result
    }

    /// The ticks and the traps that have been booked since this was last asked.
    #[inline(always)]
    pub fn take_booked(&self) -> (u64, u64) {
        (self.overhead.replace(0), self.traps.replace(0))
    }

    pub fn count_trap(&self) {
        self.traps.set(self.traps.get() + 1);
    }

    /// Hands the open chunk to the recorder.
    pub fn close(&self) -> Position {
        if let Some(index) = self.chunk.replace(0).checked_sub(1) {
            session().chunk(index).set(State::Full);
        }
        self.position.get()
    }

    /// Appends a record that has no time of its own.
    pub fn untimed(&self, record: Record) {
        let time = self.last_end.get();
        self.append(&Record {
            start: time,
            end: time,
            ..record
        });
    }

    #[inline(always)]
    fn append(&self, record: &Record) {
        let text_bytes = record.text[0].len() + record.text[1].len();
        let most = MAX_RECORD_BYTES - 2 * MAX_TEXT_BYTES + text_bytes;
        if self.chunk.get() == 0 || self.used.get() + most > CHUNK_BYTES {
            self.slow(|| self.next_chunk());
        }
        let (session, index) = (session(), self.chunk.get() - 1);
        let (data, mut used, mut cursor) =
            (session.data(index), self.used.get(), self.cursor.get());
        cursor.encode(record, |byte| {
            // SAFETY: the chunk is this thread's, and has room for `most` more bytes.
            unsafe { data.add(used).write(byte) };
            used += 1;
        });
        self.used.set(used);
        self.cursor.set(cursor);
        session
            .chunk(index)
            .used
            .store(used as u32, Ordering::Release);
    }

    #[cold]
    fn next_chunk(&self) {
        let Position { stream, sequence } = self.close();
        let index = claim_chunk(sys!(gettid) as u32);
        let chunk = session().chunk(index);
        chunk.used.store(0, Ordering::Relaxed);
        chunk.stream.store(stream, Ordering::Relaxed);
        chunk.sequence.store(sequence, Ordering::Relaxed);
        chunk.set(State::Open);
        self.position.set(Position {
            stream,
            sequence: sequence + 1,
        });
        self.chunk.set(index + 1);
        self.used.set(0);
        self.cursor.set(Cursor::default());
    }
}

/// Starts timing a call.
#[inline(always)]
pub fn begin(thread: &Thread, record: &mut Record) {
    let writer = &thread.stream;
    record.start = os::ticks();
    if record.start.saturating_sub(writer.last_end.get()) > LONG_GAP_US * ticks_per_us() {
        mark(
            thread,
            Record {
                number: note::TICK,
                ..Record::default()
            },
        );
        record.start = os::ticks();
    }
    stamp(thread, record);
}

/// Appends a call whose `end` is set. A call that `may_wait` can sleep for a short time.
#[inline(always)]
pub fn finish(thread: &Thread, record: &mut Record, may_wait: bool) {
    let (writer, unit) = (&thread.stream, ticks_per_us());
    let long = if may_wait { LONG_WAIT_US } else { LONG_CALL_US };
    if record.end.saturating_sub(record.start) > long * unit
        || record.end.saturating_sub(writer.last_reading.get()) > READING_INTERVAL_US * unit
    {
        record.cpu_ns = writer.slow(os::thread_cpu_ns);
        writer.last_reading.set(record.end);
    }
    if record.end.saturating_sub(record.start) > LONG_GAP_US * unit {
        let sleeps = writer.slow(os::thread_usage).ru_nvcsw as u64;
        record.stayed_awake = writer.sleeps.replace(sleeps) == sleeps;
    }
    writer.last_end.set(record.end);
    writer.append(record);
}

/// Appends a record of this instant, with the CPU clock.
pub fn mark(thread: &Thread, mut record: Record) {
    record.start = os::ticks();
    record.end = record.start;
    stamp(thread, &mut record);
    thread.stream.last_reading.set(0);
    finish(thread, &mut record, false);
}

/// A thread's first record.
pub fn start(thread: &Thread, cwd: &[u8]) {
    let args = [sys!(getpid) as u64, sys!(gettid) as u64, 0, 0, 0, 0];
    mark(
        thread,
        Record {
            number: note::START,
            args,
            text: [cwd, &[]],
            ..Record::default()
        },
    );
}

/// Moves what has been counted since the previous record into this one.
#[inline(always)]
fn stamp(thread: &Thread, record: &mut Record) {
    record.clock_reads = thread.context.clock_reads.replace(0);
    (record.overhead, record.traps) = thread.stream.take_booked();
}
