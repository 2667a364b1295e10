//! Writing a thread's records into the session.

use core::cell::Cell;
use core::sync::atomic::Ordering;

use enclavelab_session::{
    CHUNK_BYTES, Cursor, MAX_RECORD_BYTES, MAX_TEXT_BYTES, Record, State, note,
};

use crate::base::disk::{self, DiskReads};
use crate::base::os::{self, sys};
use crate::base::overhead::Overhead;
use crate::base::session::Position;
use crate::base::session::{claim_chunk, session, ticks_per_us};
use crate::base::thread::Thread;

/// Reading the CPU clock is a real syscall, so it is read only when the thread may have been off
/// the processor: after a long call, before a call that follows a long gap, and now and then.
const LONG_WAIT_US: u64 = 20;
const LONG_CALL_US: u64 = 100;
const LONG_GAP_US: u64 = 200;
const READING_INTERVAL_US: u64 = 1000;
/// What was read from storage is asked after a slow read, and otherwise no more often than this.
const DISK_INTERVAL_US: u64 = 20_000;

pub struct Writer {
    position: Cell<Position>,
    /// The open chunk's index plus 1.
    chunk: Cell<usize>,
    used: Cell<usize>,
    cursor: Cell<Cursor>,
    last_end: Cell<u64>,
    last_reading: Cell<u64>,

    sleeps: Cell<u64>,
    disk: DiskReads,
    last_usage: Cell<u64>,
}

impl Writer {
    fn reset(&self, position: Position) {
        self.position.set(position);
        self.chunk.set(0);

        self.sleeps.set(0);
        self.disk.reset();
        self.last_end.set(os::ticks());
    }

    /// Hands the open chunk to the recorder.
    fn close(&self) -> Position {
        if let Some(index) = self.chunk.replace(0).checked_sub(1) {
            session().chunk(index).set(State::Full);
        }
        self.position.get()
    }

    #[inline(always)]
    fn append(&self, overhead: &Overhead, record: &Record) {
        let text_bytes = record.text[0].len() + record.text[1].len();
        let most = MAX_RECORD_BYTES - 2 * MAX_TEXT_BYTES + text_bytes;
        if self.chunk.get() == 0 || self.used.get() + most > CHUNK_BYTES {
            overhead.slow(|| self.next_chunk());
        }
        let (session, index) = (session(), self.chunk.get() - 1);
        let (data, mut used, mut cursor) =
            (session.data(index), self.used.get(), self.cursor.get());
        cursor.encode(record, |part| {
            // SAFETY: the chunk is this thread's, and has room for `most` more bytes.
            unsafe {
                data.add(used)
                    .copy_from_nonoverlapping(part.as_ptr(), part.len())
            };
            used += part.len();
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

/// Goes on from `position`. It forgets any chunk, which after `fork` is the parent's.
pub fn reset(thread: &Thread, position: Position) {
    thread.overhead.take_booked();
    thread.part::<Writer>().reset(position);
}

/// Leaves out what was read from storage for the programs before this one.
pub fn start_program(thread: &Thread) {
    thread.part::<Writer>().disk.take(&os::thread_usage());
}

/// Hands what the thread has written to the recorder.
pub fn close(thread: &Thread) -> Position {
    thread.part::<Writer>().close()
}

/// Appends a record that has no time of its own.
pub fn untimed(thread: &Thread, record: Record) {
    let writer = thread.part::<Writer>();
    let time = writer.last_end.get();
    writer.append(
        &thread.overhead,
        &Record {
            start: time,
            end: time,
            ..record
        },
    );
}

/// Marks this instant with a note that has only its number.
pub fn mark_as(thread: &Thread, number: u32) {
    mark(
        thread,
        Record {
            number,
            ..Record::default()
        },
    );
}

/// Starts timing a call.
#[inline(always)]
pub fn begin(thread: &Thread, record: &mut Record) {
    let writer = thread.part::<Writer>();
    record.start = os::ticks();
    if record.start.saturating_sub(writer.last_end.get()) > LONG_GAP_US * ticks_per_us() {
        mark_as(thread, note::TICK);
        record.start = os::ticks();
    }
    stamp(thread, record);
}

/// Appends a call whose `end` is set. A call that `may_wait` can sleep for a short time.
#[inline(always)]
pub fn finish(thread: &Thread, record: &mut Record, may_wait: bool) {
    read_clocks(thread, record, may_wait);
    append(thread, record);
}

/// The first half of [`finish`]. Nothing slow may come between the call's end and this: the CPU
/// clock would count that work, and a call that slept would seem to have run for as long.
#[inline(always)]
pub fn read_clocks(thread: &Thread, record: &mut Record, may_wait: bool) {
    let (writer, unit) = (thread.part::<Writer>(), ticks_per_us());
    let long = if may_wait { LONG_WAIT_US } else { LONG_CALL_US };
    if record.end.saturating_sub(record.start) > long * unit
        || record.end.saturating_sub(writer.last_reading.get()) > READING_INTERVAL_US * unit
    {
        record.cpu_ns = thread.overhead.slow(os::thread_cpu_ns);
        writer.last_reading.set(record.end);
        read_usage(thread, record);
    }
}

/// The second half of [`finish`].
#[inline(always)]
pub fn append(thread: &Thread, record: &Record) {
    let writer = thread.part::<Writer>();
    writer.last_end.set(record.end);
    writer.append(&thread.overhead, record);
}

/// Asks the kernel whether a long call slept, and what it has read from storage.
#[inline(never)]
fn read_usage(thread: &Thread, record: &mut Record) {
    let (writer, unit) = (thread.part::<Writer>(), ticks_per_us());
    let ticks = record.end.saturating_sub(record.start);
    let is_long = ticks > LONG_GAP_US * unit;
    let is_slow_read = ticks > LONG_WAIT_US * unit && disk::may_read(record.number);
    let is_due = record.end.saturating_sub(writer.last_usage.get()) > DISK_INTERVAL_US * unit;
    if !(is_long || is_slow_read || is_due) {
        return;
    }
    let usage = thread.overhead.slow(os::thread_usage);
    writer.last_usage.set(record.end);
    if is_long {
        let sleeps = usage.ru_nvcsw as u64;
        record.stayed_awake = writer.sleeps.replace(sleeps) == sleeps;
    }
    // Nothing may come before a thread's first record.
    if record.number != note::START
        && let [bytes @ (1..), faults] = writer.disk.take(&usage)
    {
        let report = Record {
            number: note::DISK,
            args: [bytes, faults, 0, 0, 0, 0],
            ..Record::default()
        };
        untimed(thread, report);
    }
}

/// Appends a record of this instant, with the CPU clock.
pub fn mark(thread: &Thread, mut record: Record) {
    record.start = os::ticks();
    record.end = record.start;
    stamp(thread, &mut record);
    thread.part::<Writer>().last_reading.set(0);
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
    (record.overhead, record.traps) = thread.overhead.take_booked();
}
