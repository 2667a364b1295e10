//! What a thread owes, and paying it by spinning.
//!
//! The interposer's own time counts as payment, so the target is slowed by the price and no more.
//! Only time on the processor counts, so being preempted pays nothing.

use alloc::vec::Vec;
use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::Sysno;
use enclavelab_session::Record;

use super::shared;
use crate::base::os::lock::Mutex;
use crate::base::thread::Thread;
use crate::base::{os, session, untrapped};

/// A longer step between two readings of the counter may mean that the thread was not running.
const PREEMPTED_NS: f64 = 20e3;
/// The user time in a longer gap between calls is checked against the CPU clock.
const LONG_GAP_NS: f64 = 200e3;
/// The most that may be paid in advance. More would hide the price of later calls.
const MOST_CREDIT_NS: f64 = 200e3;
/// The most of the interposer's own time that counts at once, since it may have been preempted.
const MOST_OWN_NS: f64 = 2e6;
const LONG_PAYMENT_NS: f64 = 5e6;

/// Ticks for each empty call so far, by jump and by trap.
static CALIBRATION: Mutex<[Vec<u64>; 2]> = Mutex::new([Vec::new(), Vec::new()]);
static NS_PER_TICK: AtomicU64 = AtomicU64::new(0);

pub fn set_rate() {
    NS_PER_TICK.store(
        (1e3 / session::ticks_per_us() as f64).to_bits(),
        Ordering::Relaxed,
    );
}

#[inline(always)]
pub fn ns(ticks: u64) -> f64 {
    ticks as i64 as f64 * f64::from_bits(NS_PER_TICK.load(Ordering::Relaxed))
}

#[inline(always)]
pub fn ticks(ns: f64) -> u64 {
    (ns / f64::from_bits(NS_PER_TICK.load(Ordering::Relaxed))) as u64
}

/// Spins from `now` for `ns` of processor time, or until `stop`. Gives the time spun, and the end.
#[inline(always)]
pub fn spin(mut now: u64, for_ns: f64, mut stop: impl FnMut() -> bool) -> (f64, u64) {
    let mut spun = 0.0;
    while spun < for_ns && !stop() {
        let before = core::mem::replace(&mut now, os::ticks());
        let step = ns(now.saturating_sub(before));
        if step < PREEMPTED_NS || !was_preempted() {
            spun += step;
        }
    }
    (spun, now)
}

/// Whether the thread has lost the processor since this was last asked. If not, a long step was an
/// interrupt, which takes its time from real work too.
#[cold]
fn was_preempted() -> bool {
    let now = os::thread_usage().ru_nivcsw as u64;
    Thread::current().emulated().ledger.preemptions.replace(now) != now
}

pub struct Ledger {
    preemptions: Cell<u64>,
    debt_ns: Cell<f64>,
    /// When the interposer's own time began, or when the target last ran again.
    since: Cell<u64>,
    /// User time that has not been priced yet.
    user_ns: Cell<f64>,
    /// User time since the thread last left the enclave.
    inside_ns: Cell<f64>,
    /// The CPU clock at its last reading, plus the time known to have been run since.
    cpu_ns: Cell<f64>,
    /// A ported program is outside its enclave, where user time costs nothing.
    outside: Cell<bool>,
}

impl Ledger {
    pub fn reset(&self) {
        self.debt_ns.set(0.0);
        self.user_ns.set(0.0);
        self.inside_ns.set(0.0);
        self.cpu_ns.set(os::thread_cpu_ns() as f64);
        self.since.set(os::ticks());
        self.outside.set(super::is_ported());
    }

    pub fn set_outside(&self, outside: bool) {
        self.outside.set(outside);
    }

    #[inline(always)]
    pub fn owe(&self, ns: f64) {
        self.debt_ns.set(self.debt_ns.get() + ns);
    }

    /// The target has stopped running: for a call, or for a signal.
    #[inline(always)]
    pub fn enter(&self, thread: &Thread, now: u64, is_call: bool) {
        let (mut own, traps) = thread.overhead.take_booked();
        own += traps * shared().trap_ticks.load(Ordering::Relaxed);
        own += if is_call {
            shared().call_ticks.load(Ordering::Relaxed)
        } else {
            0
        };
        let mut gap_ns = ns(now.saturating_sub(self.since.replace(now)));
        if gap_ns > LONG_GAP_NS {
            let clock = os::thread_cpu_ns() as f64;
            gap_ns = gap_ns.min(clock - self.cpu_ns.replace(clock));
        } else {
            self.ran(gap_ns);
        }
        self.owe(-ns(own).min(MOST_OWN_NS));
        if self.outside.get() {
            return;
        }
        let user_ns = (gap_ns - ns(own)).max(0.0);
        self.user_ns.set(self.user_ns.get() + user_ns);
        self.inside_ns.set(self.inside_ns.get() + user_ns);
    }

    #[inline(always)]
    fn ran(&self, ns: f64) {
        self.cpu_ns.set(self.cpu_ns.get() + ns);
    }

    /// What was until `now` was not the interposer's time: it was a call, or a wait for one.
    #[inline(always)]
    pub fn resume_at(&self, now: u64) {
        self.ran(ns(now.saturating_sub(self.since.replace(now))).min(PREEMPTED_NS));
    }

    /// Counts the interposer's time up to `now` as payment.
    #[inline(always)]
    pub fn credit_until(&self, now: u64) {
        let own_ns = ns(now.saturating_sub(self.since.replace(now))).min(MOST_OWN_NS);
        self.ran(own_ns);
        self.debt_ns
            .set((self.debt_ns.get() - own_ns).max(-MOST_CREDIT_NS));
    }

    /// When the last payment or wait ended.
    #[inline(always)]
    pub fn last_reading(&self) -> u64 {
        self.since.get()
    }

    #[inline(always)]
    pub fn user_ns(&self) -> f64 {
        self.user_ns.get()
    }

    #[inline(always)]
    pub fn take_inside_ns(&self) -> f64 {
        self.inside_ns.replace(0.0)
    }

    #[inline(always)]
    pub fn take_user_ns(&self) -> u64 {
        self.user_ns.replace(0.0) as i64 as u64
    }

    /// Spins until nothing is owed. A signal for the target comes first, and the rest is paid later.
    #[inline(always)]
    pub fn pay(&self, thread: &Thread) {
        let (booked, _) = thread.overhead.take_booked();
        if self.debt_ns.get() <= 0.0 && booked == 0 {
            // Reading the counter is not worth the little that it would credit.
            return self.debt_ns.set(self.debt_ns.get().max(-MOST_CREDIT_NS));
        }
        let now = os::ticks();
        self.credit_until(now);
        let signalled = || thread.context.deferred.load(Ordering::Relaxed);
        let long = self.debt_ns.get() > LONG_PAYMENT_NS;
        if long {
            shared().long_payments.fetch_add(1, Ordering::Relaxed);
        }
        let (spun, end) = spin(now, self.debt_ns.get(), signalled);
        if long {
            shared().long_payments.fetch_sub(1, Ordering::Relaxed);
        }
        self.owe(-spun);
        self.ran(spun);
        self.since.set(end);
    }

    /// Times an empty call: what the interposer adds to it outside its own readings of the counter.
    #[cold]
    pub fn calibrate(&self, thread: &Thread, record: &mut Record) {
        let (booked, _) = thread.overhead.take_booked();
        let outside = record.start.saturating_sub(self.since.get() + booked);
        // A reading of the counter on either side also makes a syscall seem longer than it is.
        let timed = |calls: u64| {
            let start = os::ticks();
            for _ in 0..calls {
                untrapped::target_syscall(Sysno::getppid.id() as u64, &[0; 6]);
            }
            os::ticks().saturating_sub(start)
        };
        let (one, five) = (timed(1), timed(5));
        let inside = one.saturating_sub(five.saturating_sub(one) / 4);

        let trapped = thread.registers().rdi != 0;
        let samples = &mut CALIBRATION.lock()[usize::from(trapped)];
        samples.push(outside + inside);
        samples.sort_unstable();
        let (median, shared) = (samples[samples.len() / 2], shared());
        match trapped {
            false => shared.call_ticks.store(median, Ordering::Relaxed),
            true => shared.trap_ticks.store(
                median.saturating_sub(shared.call_ticks.load(Ordering::Relaxed)),
                Ordering::Relaxed,
            ),
        }
        record.end = os::ticks();
        // As after a call with a price, the counter is read on the way out.
        self.debt_ns.set(1.0);
    }
}
