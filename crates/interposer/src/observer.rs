//! Where what the target does is sent: to the thread's stream, or to the emulator.

use enclavelab_events::Sysno;
use enclavelab_session::{Record, note};

use crate::dispatch::Request;
use crate::thread::Thread;
use crate::{emulator, pages, stream};

/// Starts timing a call. The emulator has done so already, to count all that the hook does.
#[inline(always)]
pub fn begin(thread: &Thread, record: &mut Record) {
    if !emulator::is_on() {
        stream::begin(thread, record);
    }
}

/// A call whose result is known.
#[inline(always)]
pub fn finish(request: &mut Request) {
    use Sysno::*;
    if emulator::is_on() {
        return emulator::finish(request);
    }
    let sends = matches!(
        request.sysno,
        Some(write | writev | sendto | sendmsg | sendfile | close)
    );
    stream::finish(request.thread, &mut request.record, !sends);
}

/// Something that has no time of its own.
pub fn note(thread: &Thread, record: Record) {
    if emulator::is_on() {
        emulator::note(thread, &record)
    } else {
        thread.stream.untimed(record)
    }
}

fn mark(thread: &Thread, number: u32) {
    stream::mark(
        thread,
        Record {
            number,
            ..Record::default()
        },
    );
}

/// The target's own code has run for another tick.
pub fn tick(thread: &Thread) {
    if emulator::is_on() {
        emulator::tick(thread)
    } else {
        mark(thread, note::TICK)
    }
    pages::tick(thread);
}

/// The target's own code has touched a sampled page.
pub fn faulted(thread: &Thread) {
    if emulator::is_on() {
        emulator::faulted(thread)
    } else {
        mark(thread, note::FAULTED)
    }
}

/// The sampler's rest is over.
pub fn resumed(thread: &Thread) {
    if !emulator::is_on() {
        mark(thread, note::RESUME);
    }
}

/// A new thread, or the one thread of a new process.
pub fn start_thread(thread: &Thread) {
    if emulator::is_on() {
        emulator::start_thread(thread)
    } else {
        stream::start(thread, &[])
    }
}

/// `request` is the thread's `exit` or `exit_group`.
pub fn end_thread(request: &Request) {
    if emulator::is_on() {
        emulator::end_thread(request.thread, request.args[0]);
    } else {
        request.thread.stream.close();
    }
}
