//! Sampling the call stack at some calls, clock reads and page accesses.
//!
//! Here the stack is only copied. The recorder unwinds it, outside the target.

mod copy;
pub mod python;

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_events::Sysno;
use enclavelab_interposer_logic::picking::{Dice, Key, Pace, Runs, Sites};
use enclavelab_session::{Record, note};

pub use copy::mapped;

use super::recording;
use crate::base::os;
use crate::base::session::session;
use crate::base::thread::Thread;
use crate::base::untrapped::SYSCALL_BYTES;
use crate::observer::{Request, Whereabouts};

/// A transfer or a mapping is worth one more ordinary call for each this many bytes, up to a limit.
const BYTES_WORTH_A_CALL: u64 = 16 << 10;
const MOST_WORTH: u64 = 16;
const RARE: u8 = 32;
const DEEP_BYTES: u32 = 1536;
/// Descriptors below this are each a site of their own.
const DESCRIPTORS_APART: u64 = 15;

/// A copy, which spares each call a look at the shared page.
static IS_ON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
enum Kind {
    Call,
    ClockRead,
    Page,
}

/// Whatever an earlier thread has left in it is a fair start for the next.
pub struct ThreadStacks {
    /// The place of a sample that page accesses wait for, or 0.
    promised: Cell<u32>,
    /// The stack pointer of the call that made the thread.
    cloned_at: Cell<u64>,
    /// The last sample had many frames of an interpreter's.
    was_deep: Cell<bool>,
    dice: Dice,
    clock: Runs,
    sites: Sites,
    /// How often each syscall has had a run begun, up to 255.
    runs_of: [Cell<u8>; note::FIRST as usize / 2],
    copier: copy::Copier,
}

impl Thread {
    #[inline(always)]
    fn stacks(&self) -> &ThreadStacks {
        self.part()
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub fn start_program() {
    let is_on = session().samples.is_on.load(Ordering::Relaxed);
    IS_ON.store(is_on, Ordering::Relaxed);
}

/// `child` is about to be made by `parent`, which after `fork` is the same block.
pub fn inherit(child: &Thread, parent: &Thread) {
    if is_on() {
        let state = child.stacks();
        state.cloned_at.set(parent.registers().rsp);
        state.copier.top.set(parent.stacks().copier.top.get());
    }
}

/// The thread's registers are those that the target will start with.
pub fn start_thread(thread: &Thread) {
    if is_on() {
        let (state, rsp, start) = (thread.stacks(), thread.registers().rsp, os::ticks());
        if rsp != state.cloned_at.get() {
            state.copier.top.set(rsp);
        }
        state.promised.set(0);
        state.dice.0.set(start);
        state.clock.restart();
        thread.context.clock_skip.set(0);
        thread.overhead.book_since(start);
    }
}

/// These are finished with every signal blocked, or never, so they are sampled beforehand.
#[inline(always)]
fn is_sampled_early(sysno: Option<Sysno>) -> bool {
    use Sysno::*;
    matches!(
        sysno,
        Some(exit | exit_group | execve | execveat | rt_sigreturn)
    )
}

#[inline(always)]
pub fn before_call(request: &Request, sysno: Option<Sysno>) {
    if is_sampled_early(sysno) && is_on() {
        count_call(request);
    }
}

/// Before the call's record is written.
#[inline(always)]
pub fn after_call(request: &Request) {
    if is_on() && !is_sampled_early(request.sysno) {
        count_call(request);
    }
}

#[inline(always)]
fn count_call(request: &Request) {
    use Sysno::*;
    let Request { thread, record, .. } = request;
    let bytes = match request.sysno {
        Some(mmap | munmap | mprotect | mremap | madvise) => request.args[1],
        Some(
            read | write | pread64 | pwrite64 | readv | writev | preadv | pwritev | preadv2
            | pwritev2 | sendto | recvfrom | sendmsg | recvmsg | sendfile | splice
            | copy_file_range,
        ) => record.result.max(0) as u64,
        _ => 0,
    };
    let kind = u64::from(record.number) << 16
        | u64::from((bytes | 1023).ilog2() / 2) << 8
        | record.args[0].min(DESCRIPTORS_APART) << 1
        | u64::from(record.result < 0);
    let key = Key::of([kind, record.site, thread.registers().rsp]);
    let passes = thread.stacks().sites.passes(key);
    if !passes || thread.stacks().promised.get() != 0 {
        let key = (!passes).then_some(key);
        sample_call(thread, record.number, key, bytes);
    }
}

/// Pages that the kernel has touched for the call get its stack too.
#[cold]
fn sample_call(thread: &Thread, number: u32, key: Option<Key>, bytes: u64) {
    let state = thread.stacks();
    if number == note::CALIBRATE {
        // Empty calls must cost what a call that is not picked does.
        return key.map_or((), |key| state.sites.runs(key).skip.set(u32::MAX));
    }
    thread.overhead.slow(|| {
        // A rare syscall is sampled even where its site takes over the count of another.
        let runs = &state.runs_of[number as usize % state.runs_of.len()];
        let worth = match runs.replace(runs.get().saturating_add(1)) {
            ..RARE => u64::MAX,
            _ => MOST_WORTH.min(1 + bytes / BYTES_WORTH_A_CALL),
        };
        if let Some(pick) =
            key.and_then(|key| pick(state, state.sites.runs(key), Kind::Call, worth))
        {
            announce(thread, number, pick);
        }
        let registers = thread.registers();
        let at = Whereabouts {
            ip: registers.rcx.wrapping_sub(SYSCALL_BYTES),
            sp: registers.rsp,
            bp: registers.rbp,
        };
        keep_promise(thread, at);
    });
}

/// The vDSO's counter has let as many reads pass as it was told to.
#[cold]
pub fn clock_read(thread: &Thread) {
    let (state, registers) = (thread.stacks(), thread.registers());
    // The target may make a syscall with the same number.
    if !is_on() || thread.context.clock_skip.get() <= u32::MAX.into() {
        return;
    }
    thread.overhead.slow(|| {
        if let Some(pick) = pick(state, &state.clock, Kind::ClockRead, 1) {
            announce(thread, note::CLOCK, pick);
        }
        thread
            .context
            .clock_skip
            .set(state.clock.skip.take().into());
        let mut caller = [0; 8];
        if super::pages::peek(&mut caller, registers.rsp) {
            let at = Whereabouts {
                ip: u64::from_ne_bytes(caller).wrapping_sub(1),
                sp: registers.rsp.wrapping_add(8),
                bp: registers.rbp,
            };
            keep_promise(thread, at);
        }
    });
}

/// Gives a `note::FAULT` its sample, if it is picked. The sampler's lock is held, so the stack is
/// copied later, by [`faulted`] or when the call ends.
pub fn page_access(thread: &Thread, record: &mut Record) {
    let (state, [_, distance, ..]) = (thread.stacks(), record.args);
    let key = Key::of([note::FAULT.into(), distance.leading_zeros().into(), 0]);
    if let Some([place, weight]) = pick(state, state.sites.runs(key), Kind::Page, 1) {
        record.facts = [place, weight, 0];
    }
}

/// The target's own code has touched a sampled page.
pub fn faulted(thread: &Thread, at: Whereabouts) {
    if is_on() && thread.stacks().promised.get() != 0 {
        thread.overhead.slow(|| keep_promise(thread, at));
    }
}

/// Counts an event. If it is picked, gives the place promised for its sample, and its weight.
fn pick(state: &ThreadStacks, runs: &Runs, kind: Kind, worth: u64) -> Option<[u64; 2]> {
    let samples = &session().samples;
    let events = &samples.events[kind as usize];
    let pace = Pace {
        events: events.load(Ordering::Relaxed),
        // An import in Python reads the clock thousands of times, from stacks that are dear to copy.
        shortest_run: match kind {
            Kind::ClockRead if state.was_deep.get() => 16,
            _ => 1,
        },
        // A sample takes a few microseconds, which these make under 1% of the events' own time.
        longest_run: match kind {
            Kind::Call => 256,
            Kind::ClockRead => 4096,
            Kind::Page => 64,
        },
        worth,
        halvings: samples.crowding(),
    };
    let weight = runs.pick(pace, &state.dice)?.into();
    events.fetch_add(weight, Ordering::Relaxed);
    if state.promised.get() == 0 {
        state.promised.set(samples.reserve()?);
    }
    Some([state.promised.get().into(), weight])
}

fn announce(thread: &Thread, number: u32, [place, weight]: [u64; 2]) {
    let record = Record {
        number: note::STACK,
        args: [place, weight, number.into(), 0, 0, 0],
        ..Record::default()
    };
    recording::untimed(thread, record);
}

fn keep_promise(thread: &Thread, at: Whereabouts) {
    let state = thread.stacks();
    if let place @ 1.. = state.promised.take() {
        let sample = state.copier.sample(thread, at);
        state.was_deep.set(sample.interpreted.bytes > DEEP_BYTES);
        session().samples.put(place, &sample);
    }
}
