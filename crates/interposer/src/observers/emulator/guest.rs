//! What a confidential guest pays to sleep, to wake and to notify its devices.
//!
//! A replay simulates when these happen. Here the kernel says whether a call really slept, and each
//! processor stands for a vCPU. The thread that wakes pays for the whole of its wake-up.
//!
//! That includes the waker's IPI, so the process's own CPU time can differ from the model's, which
//! is what is reported. It also puts in series what a replay overlaps: a round trip between two
//! threads over pipes takes 12 exits longer here, and about 6.3 there. A poll that returns after
//! one of the job's own writes is taken to have been woken by that thread.

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use enclavelab_costs::{Cause, Notifier, Price, Pricer, WakeUp, Waker, is_poll};
use enclavelab_events::{Call, CallFlags, Kind, Sysno};
use enclavelab_session::Record;
use enclavelab_tracker::Misses;
use linux_raw_sys::errno::{EAGAIN, ETIMEDOUT};

use super::{Worker, ledger, settings, shared};
use crate::base::disk::DiskReads;
use crate::base::os;

/// No call sleeps and wakes again in less.
const LEAST_SLEEP_NS: f64 = 2e3;
/// A thread that runs this soon after another's call on its processor was switched to directly.
const SWITCH_NS: f64 = 10e3;
/// A longer call that did not sleep was preempted, unless it moved many bytes.
const MOST_KERNEL_NS: f64 = 200e3;
const MOST_KERNEL_BYTE_NS: f64 = 1.0;

/// All zeros is valid.
pub struct Vcpu {
    sleeps: Cell<u64>,
    disk: DiskReads,
    misses: Cell<Misses>,
    /// For the devices, and for a load that is inside.
    notifiers: Cell<[Notifier; 2]>,
}

impl Vcpu {
    /// What the thread has done so far is not charged.
    pub fn reset(&self) {
        self.has_slept();
        self.misses.take();
        self.notifiers.take();
    }

    /// Whether it has slept since this was last asked, other than for a mapped file.
    fn has_slept(&self) -> bool {
        let usage = os::thread_usage();
        let [bytes, faults] = self.disk.take(&usage);
        let mut misses = self.misses.get();
        misses.report(bytes, faults);
        self.misses.set(misses);
        let sleeps = usage.ru_nvcsw as u64;
        sleeps.saturating_sub(self.sleeps.replace(sleeps)) > faults
    }

    /// Gives the call what it missed in the page cache, and says whether it slept.
    pub fn observe(&self, call: &mut Call, record: &Record) -> bool {
        let may_sleep = !call.flags.contains(CallFlags::NONBLOCKING) || is_stored(call);
        let slept = may_sleep && duration_ns(record) > LEAST_SLEEP_NS && self.has_slept();
        let mut misses = self.misses.get();
        misses.follow(call, record);
        self.misses.set(misses);
        slept
    }
}

fn duration_ns(record: &Record) -> f64 {
    ledger::ns(record.end.saturating_sub(record.start))
}

fn is_stored(call: &Call) -> bool {
    matches!(call.object.kind, Kind::File | Kind::Directory)
}

/// When a thread of the job last began a call on this processor.
fn busy_at() -> &'static AtomicU64 {
    let mut processor = 0;
    // SAFETY: it only reads two registers. Linux keeps the processor's number in the low 12 bits.
    unsafe { core::arch::x86_64::__rdtscp(&mut processor) };
    let all = &shared().busy_at;
    &all[(processor & 0xfff) as usize % all.len()]
}

pub fn begin(now: u64) {
    busy_at().store(now, Relaxed);
}

/// For a thread that makes no calls, whose mapped files may still go to the disk.
pub fn tick(worker: &Worker) {
    begin(os::ticks());
    worker.vcpu.has_slept();
}

pub fn charge_mapped_reads(worker: &Worker, pricer: &Pricer) {
    let mut misses = worker.vcpu.misses.get();
    let reads = misses.take_mapped();
    if reads.faults != 0 {
        worker.vcpu.misses.set(misses);
        worker.charge_price(&pricer.mapped_reads(reads));
    }
}

/// A process has now touched this many pages. Up to the most that any has, they are used again.
pub fn accept(worker: &Worker, touched_pages: u64) {
    let accepted = shared().accepted_pages.fetch_max(touched_pages, Relaxed);
    let fresh_pages = touched_pages.saturating_sub(accepted);
    worker.charge(Cause::Allocation, settings().accept_ns(fresh_pages));
}

/// What the call costs beyond its price.
pub fn charge(worker: &Worker, call: &Call, record: &Record, price: &Price, slept: bool) {
    let settings = settings();
    if !slept {
        let most_ns = MOST_KERNEL_NS + call.bytes.min(1 << 30) as f64 * MOST_KERNEL_BYTE_NS;
        let kernel_ns = duration_ns(record).min(most_ns);
        worker.charge(Cause::Memory, kernel_ns * settings.vm_memory_share);
    }
    for _ in 0..price.disk_waits {
        exit(worker, Cause::Notifications);
        wake(worker, Waker::Device, settings.disk_wake_up());
    }
    if slept && price.disk_waits == 0 {
        end_sleep(worker, waker(call, record), record);
    }
    let [mut device, mut load] = worker.vcpu.notifiers.get();
    let now_ns = ledger::ns(record.end) as u64;
    if price.sends > 0 && device.send(settings, now_ns) {
        exit(worker, Cause::Notifications);
    }
    if price.load_sends > 0 && settings.load_halts() && load.send(settings, now_ns) {
        exit(worker, Cause::CrossWakes);
    }
    worker.vcpu.notifiers.set([device, load]);
    if call.number == Sysno::io_uring_enter as u16 && call.errno == 0 {
        shared().used_io_uring.store(true, Relaxed);
    }
    if call.writes() && is_local(call) {
        shared().local_write_at.store(record.start, Relaxed);
    }
}

fn end_sleep(worker: &Worker, waker: Waker, record: &Record) {
    let busy_at = busy_at().load(Relaxed);
    let idle_ns = ledger::ns(record.end.saturating_sub(busy_at.max(record.start)));
    if busy_at > record.start && idle_ns < SWITCH_NS {
        return;
    }
    worker.vcpu.notifiers.take();
    wake(worker, waker, settings().wake_up(waker, idle_ns));
    if waker == Waker::Thread && idle_ns > settings().idle_poll_ns {
        worker.count(|counts| counts.exits += 1);
        worker.charge(Cause::CrossWakes, settings().ipi_ns());
    }
}

fn exit(worker: &Worker, cause: Cause) {
    worker.count(|counts| {
        counts.exits += 1;
        counts.notifications += u64::from(cause == Cause::Notifications);
        counts.cross_wakes += u64::from(cause == Cause::CrossWakes);
    });
    let ns = match cause {
        Cause::CrossWakes => settings().ipi_ns(),
        _ => settings().vm_exit_ns,
    };
    worker.charge(cause, ns);
}

/// The ledger gets the CPU time, as a prediction's bill does. The thread waits for what delays it.
fn wake(worker: &Worker, waker: Waker, wake_up: WakeUp) {
    let cpu_ns = wake_up.halt_ns + wake_up.cpu_ns;
    worker.count(|counts| {
        counts.added[waker.cause()] += cpu_ns;
        counts.exits += (cpu_ns / settings().vm_exit_ns.max(1.0) + 0.5) as u64;
        counts.halts += u64::from(wake_up.halted);
        counts.cross_wakes += u64::from(waker == Waker::Thread);
        counts.timers += u64::from(waker == Waker::Timer);
    });
    worker.ledger.owe(wake_up.cpu_ns + wake_up.delay_ns);
}

/// Whether the other end of the call's descriptor is in the guest.
fn is_local(call: &Call) -> bool {
    match call.object.kind {
        Kind::Pipe | Kind::Unix | Kind::EventFd => true,
        kind => kind.is_network() && !settings().leaves_guest(call.route),
    }
}

fn waker(call: &Call, record: &Record) -> Waker {
    use Sysno::*;
    let errno = u32::from(call.errno);
    match call.sysno() {
        Some(nanosleep | clock_nanosleep) => Waker::Timer,
        _ if errno == ETIMEDOUT || errno == EAGAIN => Waker::Timer,
        Some(io_getevents | io_pgetevents) if call.ready == 0 => Waker::Timer,
        Some(io_submit | io_getevents | io_pgetevents | sync | msync) => Waker::Device,
        _ if is_poll(call.number) && call.ready == 0 && errno == 0 => Waker::Timer,
        // It does not say what became ready, so the job's own writes during it must tell.
        _ if is_poll(call.number) => {
            match settings().load_inside || shared().local_write_at.load(Relaxed) > record.start {
                true => Waker::Thread,
                false => Waker::Device,
            }
        }
        _ if is_local(call) || call.object.kind == Kind::None => Waker::Thread,
        _ => Waker::Device,
    }
}
