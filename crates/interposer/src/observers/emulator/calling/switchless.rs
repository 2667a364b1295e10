//! The SGX SDK's switchless calls.
//!
//! A worker whose call is not accepted in time takes it back and exits, so this mode cannot hang.
//! An idle responder sleeps, and the next worker to find none awake pays an exit to wake them.

use core::sync::atomic::{self, Ordering};

use super::pool::{self, Pool, WATCH_NS, Watch};
use super::{exit_now, poll, workers};
use crate::base::thread::Thread;
use crate::observers::emulator::settings;

pub fn call(thread: &Thread) -> bool {
    let settings = settings();
    let pool = pool::staffed(
        0,
        if settings.responders == 0 {
            workers()
        } else {
            settings.responders
        },
        thread,
    );
    if !pool.submit(thread) {
        return false;
    }
    let slot = &thread.emulated().calls.slot;
    atomic::fence(Ordering::SeqCst);
    let asleep = pool.staff.asleep.load(Ordering::Relaxed);
    // A responder that is awake may be held by a blocking call, which the queue would show.
    if asleep != 0
        && (asleep >= pool.staff.size.load(Ordering::Relaxed)
            || !poll(GLANCE_PAUSES, || slot.is_accepted()))
    {
        exit_now(thread);
        pool.wake();
    }
    if !poll(settings.retries_before_fallback, || slot.is_accepted()) && pool.withdraw(slot) {
        return false;
    }
    Watch::new(thread, pool).poll_it_out();
    true
}

/// Long enough for a responder that is polling to take the call.
const GLANCE_PAUSES: u32 = 100;

pub fn idle(pool: &Pool, _: u32) {
    if !poll(settings().retries_before_sleep, || pool.has_news()) {
        let bell = pool.staff.bell.load(Ordering::Acquire);
        while pool.staff.bell.load(Ordering::Acquire) == bell && !pool.has_news() {
            pool.nap(WATCH_NS);
        }
    }
}
