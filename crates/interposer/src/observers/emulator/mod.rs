//! The emulator: charges the cost model's prices while the target runs.
//!
//! Each call is resolved by the tracker and priced as it returns ([`pricing`]). Its OCALLs leave by
//! the calling mode ([`calling`]), and the thread then spins until its [`ledger`] is paid.
//!
//! Half of an exit is paid before the call, so that a client waits for it too. No call can be made
//! cheaper than the interposer's own time, which is about 600 cycles. A call that the runtime lacks
//! still works, and the calls of a `vfork` child before its `exec` are free.

mod calling;
mod guest;
mod ledger;
mod memory;
mod peers;
mod ported;
mod pricing;
mod repeats;

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_costs::{Calling, Cause, Price, Settings};
use enclavelab_events::{PAGE_BYTES, Sysno, Work};
use enclavelab_session::{Counts, Emulation, Plan, Record, State, marks, note};
use linux_raw_sys::errno::ENOSYS;
use linux_raw_sys::general::{CLONE_THREAD, CLONE_VFORK, CLONE_VM, SIGCHLD};
use linux_raw_sys::prctl::PR_SET_NAME;

pub use calling::{SCHEDULER, call};

pub use pricing::PRICING;

use ledger::Ledger;

use crate::base::context::{DEFAULT_MXCSR, use_default_mxcsr};
use crate::base::os::{self, Raw, sys, user};
use crate::base::session;
use crate::base::thread::{THREAD_FLAGS, Thread};
use crate::base::untrapped::RESTART;
use crate::observer::{CLOCK_ENTERS_HOOK, Calls, Needs, Request};
use crate::observers::pages;

/// Between repeated calls, user time is priced once there is this much of it.
const UNPRICED_WORK_NS: f64 = 100e3;

static ON: AtomicBool = AtomicBool::new(false);
static IN_VM: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Ordering::Relaxed)
}

/// Whether it emulates a confidential VM.
#[inline(always)]
fn in_vm() -> bool {
    IN_VM.load(Ordering::Relaxed)
}

#[inline(always)]
fn shared() -> &'static Emulation {
    &session::session().emulation
}

#[inline(always)]
fn plan() -> &'static Plan {
    // SAFETY: it was written before the target started, and never is again.
    unsafe { &*shared().plan.get() }
}

#[inline(always)]
fn settings() -> &'static Settings {
    &plan().settings
}

#[inline(always)]
fn is_ported() -> bool {
    plan().ported
}

pub fn needs() -> Needs {
    use Sysno::*;
    const TO_EMULATE: Calls = &[(fstat, &[]), (newfstatat, &[]), (sched_getscheduler, &[])];
    const TO_RESPOND: Calls = &[
        (clone, &[THREAD_FLAGS]),
        (nanosleep, &[]),
        (sched_yield, &[]),
        (tgkill, &[]),
        (rt_sigtimedwait, &[]),
        (prctl, &[PR_SET_NAME as u64]),
    ];

    let starts_threads = settings().calling != Calling::Exit;
    Needs {
        calls: if starts_threads {
            &[TO_EMULATE, TO_RESPOND]
        } else if in_vm() {
            &[TO_EMULATE, &[(getsockname, &[])]]
        } else {
            &[TO_EMULATE]
        },
        starts_threads,
    }
}

/// The emulator's state for one thread. All zeros is valid.
///
/// A guest shares this memory but not the descriptors, so the emulator leaves it alone.
#[repr(C)]
pub struct Worker {
    ledger: Ledger,
    memory: memory::Touches,
    /// The chunk that the thread counts in, plus 1.
    chunk: Cell<usize>,
    /// The [`identity`] of a call that was priced before it was made.
    prepaid: Cell<u64>,
    /// In a ported program: its ECALL was an ordinary one, and not switchless.
    entered: Cell<bool>,
    /// The epoll descriptor that it is waiting on, plus 1.
    polling: core::sync::atomic::AtomicU64,
    calls: calling::Caller,
    repeats: repeats::Repeats,
    vcpu: guest::Vcpu,
}

impl Thread {
    #[inline(always)]
    fn emulated(&self) -> &Worker {
        self.part()
    }
}

impl Worker {
    fn reset(&self) {
        self.calls.reset();
        self.chunk.set(0);

        self.prepaid.set(0);
        self.polling.store(0, Ordering::Relaxed);
    }

    #[inline(always)]
    fn count(&self, add: impl FnOnce(&mut Counts)) {
        if self.chunk.get() == 0 {
            self.open_counts();
        }
        // SAFETY: the chunk is this thread's. The reader outside takes whatever it finds.
        add(unsafe { &mut *session::session().counts(self.chunk.get() - 1) });
    }

    #[cold]
    fn open_counts(&self) {
        let index = session::claim_chunk(sys!(gettid) as u32);
        session::session().chunk(index).set(State::Open);
        self.chunk.set(index + 1);
    }

    fn close_counts(&self) {
        if let Some(index) = self.chunk.replace(0).checked_sub(1) {
            session::session().chunk(index).set(State::Free);
        }
    }

    /// Owes `ns` more, for the given reason.
    #[inline(always)]
    fn charge(&self, cause: Cause, ns: f64) {
        self.count(|counts| counts.added[cause] += ns);
        self.ledger.owe(ns);
    }

    #[inline(always)]
    fn charge_price(&self, price: &Price) {
        self.count(|counts| {
            counts.added += &price.inside;
            counts.added[Cause::HostWork] += price.host_ns;
            counts.ocalls += u64::from(price.ocalls);
        });
        self.ledger.owe(price.inside.total());
        self.calls.owe(price);
    }
}

/// Before a program is loaded. `first` is for the job's first.
pub fn start_program(thread: &Thread, first: bool) {
    if !shared().enabled.load(Ordering::Acquire) {
        return;
    }
    ON.store(true, Ordering::Relaxed);
    let settings = settings();
    IN_VM.store(settings.is_guest(), Ordering::Relaxed);
    CLOCK_ENTERS_HOOK.store(settings.clock_exits() && !is_ported(), Ordering::Relaxed);
    ledger::set_rate();
    let pages_cost = settings.protection().has_epc && settings.epc_fault_ns > 0.0;
    let epc_pages = if pages_cost {
        settings.epc_bytes / PAGE_BYTES
    } else {
        u32::MAX.into()
    };
    let epc = (epc_pages, settings.paging_policy);
    pages::emulate((pages_cost || memory::has_costs(settings)).then_some(epc));
    if is_ported() {
        pages::SAMPLER.lock().enclave_only = true;
    }
    pricing::start(first);
    calling::start_process(first);
    thread.emulated().ledger.reset();
}

pub fn finish_loading(thread: &Thread) {
    if in_vm() {
        thread.emulated().vcpu.reset();
    }
    calling::join(thread);
    thread.emulated().ledger.resume_at(os::ticks());
    leave(thread);
}

/// `flags` are those of the `clone` that will make the thread.
pub fn before_clone(thread: &Thread, parent: &Thread, flags: u64) {
    thread.emulated().reset();
    thread.emulated().inherit_rights(parent.emulated(), flags);
}

/// In the child.
pub fn after_fork(thread: &Thread) {
    thread.emulated().reset();

    pricing::after_fork();
    calling::start_process(false);
}

pub fn start_thread(thread: &Thread) {
    if !thread.guest.get() {
        calling::join(thread);
    }
    if in_vm() {
        thread.emulated().vcpu.reset();
    }
    thread.emulated().memory.reset();
    thread.emulated().ledger.reset();
}

pub fn end_thread(thread: &Thread, status: u64) {
    if !thread.guest.get() {
        calling::part(thread, status);
    }
    thread.emulated().close_counts();
}

/// An `exec` that succeeds would not return the thread's chunk.
pub fn before_exec(thread: &Thread) {
    thread.emulated().close_counts();
}

pub fn note_failed_escape() {
    shared().escaped.fetch_sub(1, Ordering::Relaxed);
}

/// Serves the calls that are meant for the emulator: a clock read, and a ported program's marks.
#[cold]
pub fn answer(request: &mut Request) -> Option<Raw> {
    match request.number {
        note::CLOCK => {
            request.finish(0);
            Some(0)
        }
        marks::NUMBER if is_ported() => Some(ported::mark(request)),
        _ => None,
    }
}

#[inline(always)]
pub fn begin(thread: &Thread, record: &mut Record) {
    // The target may have asked for a trap on every inexact result.
    if thread.context.mxcsr.get() & !0x3f != DEFAULT_MXCSR {
        use_default_mxcsr();
    }
    record.start = os::ticks();
    record.end = record.start;
    if record.number == note::CALIBRATE {
        return thread.emulated().ledger.calibrate(thread, record);
    }
    if in_vm() {
        guest::begin(record.start);
    }
    thread.emulated().ledger.enter(thread, record.start, true);
}

/// What the thread has done since this was last asked.
#[inline(always)]
fn take_work(thread: &Thread) -> Work {
    let clock_reads = thread.context.clock_reads.replace(0);
    let user_ns = thread.emulated().ledger.take_user_ns();
    thread.emulated().count(|counts| {
        counts.clock_reads += clock_reads;
        counts.user_ns += user_ns;
    });
    Work {
        user_ns,
        preempted_ns: 0,
        // A port reads the clock outside.
        clock_reads: if is_ported() { 0 } else { clock_reads as u32 },
    }
}

/// Pays beforehand for a call that does not return, or whose effect must not come early: a child
/// starts only once its enclave is built, and a closed descriptor is at once another thread's.
#[inline(always)]
pub fn prepay(request: &mut Request, sysno: Option<Sysno>) {
    use Sysno::*;
    if matches!(
        sysno,
        Some(close | clone | clone3 | fork | vfork | exit | exit_group | execve | execveat)
    ) {
        pay_beforehand(request);
    } else if matches!(sysno, Some(listen | connect))
        && in_vm()
        && !request.thread.guest.get()
        && pricing::is_tcp(request.args[0])
    {
        peers::announce(&request.record);
    }
}

/// Tells a call that starts again from one that a signal handler makes in between.
fn identity(record: &Record) -> u64 {
    record.site ^ u64::from(record.number) << 48 ^ record.args[0] << 24
}

fn pay_beforehand(request: &mut Request) {
    let (thread, worker) = (request.thread, request.thread.emulated());
    if thread.guest.get() || is_ported() {
        return;
    }
    // A signal can make the call start again, and it is priced only once.
    let is_exec = matches!(request.sysno, Some(Sysno::execve | Sysno::execveat));
    // A sandbox may refuse `clone3`, and the C library then tries `clone`.
    let is_refused =
        request.sysno == Some(Sysno::clone3) && sys!(clone3, 0, 0) == os::error(ENOSYS);
    let identity = identity(&request.record);
    if !(is_exec || is_refused) && worker.prepaid.replace(identity) != identity {
        let flags = match request.sysno {
            Some(Sysno::clone) => request.args[0],
            Some(Sysno::clone3) => user::read(request.args[0]).unwrap_or(CLONE_THREAD.into()),
            Some(Sysno::vfork) => (CLONE_VM | CLONE_VFORK | SIGCHLD).into(),
            _ => SIGCHLD.into(),
        };
        let record = Record {
            facts: [0, flags, 0],
            end: request.record.start,
            ..request.record
        };
        pricing::price_call(thread, &record);
    }
    // A `close` may yet be made by a responder, as one of the OCALLs that it owes.
    if request.sysno != Some(Sysno::close) {
        calling::settle(thread);
    }
    worker.ledger.pay(thread);
}

#[inline(always)]
pub fn finish(request: &Request) {
    let (thread, record) = (request.thread, &request.record);
    let worker = thread.emulated();
    worker.ledger.resume_at(record.end);
    if thread.guest.get() || record.number == note::CALIBRATE {
    } else if is_ported() {
        worker.count(|counts| counts.syscalls += 1);
    } else if record.number == note::CLOCK {
        pricing::price_work(thread);
    } else if worker.prepaid.get() != 0 && worker.prepaid.get() == identity(record) {
        if record.result != RESTART {
            worker.prepaid.set(0);
        }
    } else if !repeats::charge(worker, record) {
        pricing::price_call(thread, record);
        worker.ledger.credit_until(os::ticks());
    } else if worker.ledger.user_ns() > UNPRICED_WORK_NS {
        pricing::price_work(thread);
    }
}

/// The last thing before the target runs again.
#[inline(always)]
pub fn leave(thread: &Thread) {
    if !thread.guest.get() {
        calling::settle(thread);
        thread.emulated().ledger.pay(thread);
    }
}

pub fn note(thread: &Thread, record: &Record) {
    match record.number {
        note::ESCAPE => drop(shared().escaped.fetch_add(1, Ordering::Relaxed)),
        note::SAMPLING_STOPPED => shared().sampling_stopped.store(true, Ordering::Relaxed),
        _ if thread.guest.get() => {}
        note::FAULT => memory::note_fault(thread.emulated(), record),
        note::WRITTEN => memory::note_visit(thread.emulated(), record),
        note::LOADED | note::RECEIVED if !is_ported() => pricing::follow(thread, record),
        _ => {}
    }
}

/// In a signal handler, where any OCALLs wait for the next call.
pub fn faulted(thread: &Thread) {
    if !thread.guest.get() {
        thread.emulated().ledger.enter(thread, os::ticks(), false);
        pricing::price_work(thread);
        thread.emulated().ledger.pay(thread);
    }
}

pub fn tick(thread: &Thread) {
    if in_vm() && !thread.guest.get() {
        guest::tick(thread.emulated());
    }
    faulted(thread);
    if !thread.guest.get() {
        calling::tick(thread);
    }
}
