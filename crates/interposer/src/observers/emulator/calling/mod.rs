//! How OCALLs leave the enclave.
//!
//! A price is known only once the call has returned, so whether to give a call to a responder is
//! decided by what the same call cost last time. Any further OCALLs in the price then make the same
//! trip with no syscall in them.
//!
//! Responders show in `/proc/self/task`. When workers, responders and the load outnumber the
//! processors, a poller can keep the thread that it waits for off its processor for a whole time
//! slice, as on real hardware, and the result mostly shows that.

mod exitless;
mod mn;
mod pool;
mod responder;
mod rights;
mod rpc;
mod slot;
mod sse_software;
mod switchless;

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering};

use enclavelab_costs::{Calling, Cause, Price};
use enclavelab_events::{Call, CallFlags, Kind, Sysno};
use enclavelab_session::Record;

pub use mn::SCHEDULER;

use super::{ledger, settings};
use crate::base::os::{self, Raw};
use crate::base::thread::Thread;
use crate::base::untrapped::RESTART;
use crate::observer::Request;
use slot::{Order, Slot};

const HABITS: usize = 256;
const QUICK_WRITE_NS: f64 = 100e3;
/// A polling thread looks this often between readings of the counter, which are slow.
const LOOKS: u32 = 256;

/// The target's own threads in this process.
static WORKERS: AtomicU32 = AtomicU32::new(0);

pub fn workers() -> u32 {
    WORKERS.load(Ordering::Relaxed)
}

/// What a call on a descriptor turned out to be last time. Zero is for one not seen yet.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Habit {
    MayBlock = 0,
    Quick,
    /// It is served inside, or always exits.
    Stays,
}

/// A thread's part in calling. All zeros is valid.
pub struct Caller {
    slot: Slot,
    duty: Cell<Option<&'static pool::Pool>>,
    /// For a responder, the call that it is making.
    serving: Cell<Option<&'static Slot>>,
    group: Cell<usize>,
    /// See [`rights`].
    rights: Cell<u64>,
    /// OCALLs that are priced and not yet made: negative after a call that was made for nothing.
    free_ocalls: Cell<i64>,
    forced_exits: Cell<u32>,
    host_ns: Cell<f64>,
    habits: [Cell<Habit>; HABITS],
}

impl Caller {
    pub fn reset(&self) {
        self.duty.set(None);
        self.serving.set(None);
        self.free_ocalls.set(0);
        self.forced_exits.set(0);
        self.host_ns.set(0.0);
        self.slot.reset();
        // The same descriptor may be a pipe for this thread, where it was a file for the last.
        let quick = self.habits.iter().filter(|each| each.get() == Habit::Quick);
        quick.for_each(|each| each.set(Habit::MayBlock));
    }

    #[inline(always)]
    pub fn owe(&self, price: &Price) {
        self.free_ocalls.set(
            self.free_ocalls.get() + i64::from(price.ocalls.saturating_sub(price.forced_exits)),
        );
        self.forced_exits.set(
            self.forced_exits
                .get()
                .saturating_add(price.forced_exits.min(price.ocalls)),
        );
        self.host_ns.set(self.host_ns.get() + price.host_ns);
    }

    #[inline(always)]
    pub fn owe_one(&self) {
        self.free_ocalls.set(self.free_ocalls.get() + 1);
    }

    #[inline(always)]
    fn habit(&self, record: &Record) -> &Cell<Habit> {
        &self.habits[(record.args[0] as usize)
            .wrapping_mul(37)
            .wrapping_add(record.number as usize)
            % HABITS]
    }

    #[inline(always)]
    pub fn learn(&self, record: &Record, call: &Call, price: &Price) {
        // A write that could have blocked, and did not, most likely will not next time either.
        let sent_at_once = matches!(
            call.sysno(),
            Some(Sysno::write | Sysno::writev | Sysno::sendto | Sysno::sendmsg)
        );
        let never_waits = call.flags.contains(CallFlags::NONBLOCKING)
            || matches!(call.object.kind, Kind::File | Kind::Directory)
            || (sent_at_once
                && ledger::ns(record.end.saturating_sub(record.start)) < QUICK_WRITE_NS);
        self.habit(record).set(
            match price.native_on_host && price.forced_exits == 0 && price.ocalls > 0 {
                false => Habit::Stays,
                true if never_waits => Habit::Quick,
                true => Habit::MayBlock,
            },
        );
    }
}

/// A new program, or the child of a `fork`, which has none of its parent's responders.
pub fn start_process(first: bool) {
    WORKERS.store(0, Ordering::Relaxed);
    pool::forget_all();
    mn::reset();
    if first && settings().calling == Calling::SseSoftware {
        sse_software::note_processors();
    }
}

pub fn join(thread: &Thread) {
    let workers = WORKERS.fetch_add(1, Ordering::Relaxed) + 1;
    super::shared()
        .peak_workers
        .fetch_max(workers, Ordering::Relaxed);
    match settings().calling {
        Calling::Mn => mn::join(thread),
        Calling::SseSoftware => sse_software::join(thread),
        _ => {}
    }
}

/// The responders end with the last worker, and with its `status`, which may be the process's.
pub fn part(thread: &Thread, status: u64) {
    match settings().calling {
        Calling::Mn => mn::give_way(thread),
        Calling::SseSoftware => sse_software::part(thread),
        _ => {}
    }
    if WORKERS.fetch_sub(1, Ordering::AcqRel) == 1 {
        responder::EXIT_STATUS.store(status, Ordering::Relaxed);
        pool::retire_all();
    }
}

pub fn tick(thread: &Thread) {
    if settings().calling == Calling::Mn {
        mn::tick(thread);
        thread.emulated().ledger.resume_at(os::ticks());
    }
}

/// Calls that mean the same on another thread of the process.
#[inline(always)]
fn is_movable(request: &Request) -> bool {
    use Sysno::*;
    let Some(sysno) = request.sysno else {
        return false;
    };
    match sysno {
        read | write | readv | writev | pread64 | pwrite64 | sendto | recvfrom | sendmsg
        | recvmsg | sendmmsg | recvmmsg | sendfile | poll | select | epoll_wait | accept
        | accept4 | connect | socket | bind | listen | shutdown | setsockopt | getsockopt
        | close | fsync | fdatasync | ftruncate | unlink | rename | mkdir | rmdir => true,
        open | openat => ![&b"/proc/"[..], b"/dev/"]
            .iter()
            .any(|top| request.record.text[0].starts_with(top)),
        ppoll | pselect6 | epoll_pwait => request.thread.waiting_with.get().is_none(),
        _ => false,
    }
}

/// Makes the target's call, here or on a responder.
#[inline(always)]
pub fn call(request: &mut Request) -> Raw {
    let (thread, worker) = (request.thread, request.thread.emulated());
    if thread.guest.get() {
        return request.call_here();
    }
    if super::is_ported() {
        worker.ledger.credit_until(os::ticks());
        return request.call_here();
    }
    let is_epoll = matches!(request.sysno, Some(Sysno::epoll_wait | Sysno::epoll_pwait));
    worker.polling.store(
        if is_epoll { request.args[0] + 1 } else { 0 },
        Ordering::Relaxed,
    );
    let habit = if is_movable(request) {
        worker.calls.habit(&request.record).get()
    } else {
        Habit::Stays
    };
    let result = match settings().calling {
        Calling::Exit => {
            // The way out comes before the call, so that whoever it wakes has waited for that.
            let half_ns = settings().exit_ns() / 2.0;
            if habit != Habit::Stays && half_ns > 0.0 {
                worker.ledger.owe(half_ns);
                worker.ledger.pay(thread);
                worker.ledger.owe(-half_ns);
            } else if half_ns > 0.0 {
                worker.ledger.credit_until(os::ticks());
            }
            request.record.start = worker.ledger.last_reading();
            request.call_here()
        }
        _ => call_with_responders(request, habit),
    };
    worker.polling.store(0, Ordering::Relaxed);
    result
}

fn call_with_responders(request: &mut Request, habit: Habit) -> Raw {
    let (thread, calling) = (request.thread, settings().calling);
    if thread.context.deferred.load(Ordering::Relaxed) {
        return request.timed(|_| RESTART);
    }
    if super::pricing::is_loading() {
        return request.call_here();
    }
    // A blocked responder would stop all the workers that it serves.
    let may_hold = !matches!(calling, Calling::SseSoftware | Calling::Rpc);
    if habit == Habit::Quick || (habit == Habit::MayBlock && may_hold) {
        let order = Order {
            number: request.number.into(),
            args: request.args,
        };
        if let Some(result) = delegate(thread, order, request.record.start) {
            request.record.end = thread.emulated().ledger.last_reading();
            thread.emulated().count(|counts| counts.delegated += 1);
            if result == RESTART {
                thread.interrupted.set(Some(thread.registers()));
            }
            return result;
        }
    }
    if habit != Habit::Stays {
        thread.emulated().calls.exit_instead();
    }
    let rights = rights::after(request);
    if rights.is_some() {
        pool::retire_all_and_wait();
    }
    let result = match calling {
        Calling::Mn => mn::call_here(request),
        _ => request.call_here(),
    };
    if let Some(rights) = rights {
        if result >= 0 {
            thread.emulated().calls.rights.set(rights);
        }
        pool::retire_all();
    }
    result
}

impl Caller {
    /// One OCALL that a responder could have made is an ordinary exit.
    fn exit_instead(&self) {
        self.free_ocalls.set(self.free_ocalls.get() - 1);
        self.forced_exits.set(self.forced_exits.get() + 1);
    }
}

/// One OCALL through the queue. `None` if it must be an ordinary exit after all.
fn delegate(thread: &Thread, order: Order, start: u64) -> Option<Raw> {
    let worker = thread.emulated();
    worker.ledger.credit_until(start);
    let slot = &thread.emulated().calls.slot;
    slot.fill(order);
    let answered = match settings().calling {
        Calling::Exit => false,
        Calling::Exitless => exitless::call(thread),
        Calling::Switchless => switchless::call(thread),
        Calling::Mn => mn::call(thread),
        Calling::SseSoftware => sse_software::call(thread),
        Calling::Rpc => rpc::call(thread),
    };
    let end = os::ticks();
    worker.ledger.resume_at(end);
    if !answered {
        worker.count(|counts| counts.fallbacks += 1);
        return None;
    }
    let (result, served_ticks) = slot.take_answer();
    worker
        .calls
        .free_ocalls
        .set(worker.calls.free_ocalls.get() - 1);
    // The real hand-over counts towards the platform's.
    let real_ns = ledger::ns(end.saturating_sub(start + served_ticks));
    worker.charge(Cause::Polling, settings().handover_ns);
    worker.ledger.owe(-real_ns.min(settings().handover_ns));
    Some(result)
}

/// The trip of a switchless ECALL. Says whether a responder took it.
pub fn hand_over(thread: &Thread) -> bool {
    let taken = delegate(thread, Order::busy(0.0), os::ticks()).is_some();
    if taken {
        // The trip was counted as an OCALL made.
        thread.emulated().calls.owe_one();
    }
    taken
}

/// Makes the OCALLs that are still owed.
#[inline(always)]
pub fn settle(thread: &Thread) {
    let (worker, caller) = (thread.emulated(), &thread.emulated().calls);
    if settings().calling != Calling::Exit && caller.free_ocalls.get() > 0 {
        make_empty_calls(thread);
    }
    let exits = i64::from(caller.forced_exits.replace(0)) + caller.free_ocalls.replace(0);
    worker.ledger.owe(caller.host_ns.replace(0.0));
    if exits > 0 {
        let exits = exits.min(u32::MAX.into()) as u32;
        worker.count(|counts| counts.exits += u64::from(exits));
        worker.charge(
            Cause::Transitions,
            settings().transitions_ns(exits, worker.ledger.take_inside_ns()),
        );
    }
}

fn make_empty_calls(thread: &Thread) {
    let caller = &thread.emulated().calls;
    while let left @ 1.. = caller.free_ocalls.get() {
        let host_ns = caller.host_ns.get() / left as f64;
        match delegate(thread, Order::busy(host_ns), os::ticks()) {
            Some(_) => caller.host_ns.set(caller.host_ns.get() - host_ns),
            None => caller.exit_instead(),
        }
    }
}

/// A thread leaves the enclave to sleep or to wake another, and pays for that now.
fn exit_now(thread: &Thread) {
    let ns = settings().exit_ns();
    thread.emulated().count(|counts| {
        counts.exits += 1;
        counts.added[Cause::Transitions] += ns;
    });
    ledger::spin(os::ticks(), ns, || false);
}

/// Polls for `pauses` of the platform's PAUSE instructions, and says whether `ready` came true.
#[inline(always)]
fn poll(pauses: u32, ready: impl FnMut() -> bool) -> bool {
    poll_for(f64::from(pauses) * settings().pause_ns, ready)
}

fn poll_for(ns: f64, mut ready: impl FnMut() -> bool) -> bool {
    let mut seen = false;
    ledger::spin(os::ticks(), ns, || {
        seen = (0..LOOKS).any(|_| ready());
        seen
    });
    seen || ready()
}
