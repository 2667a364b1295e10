//! Gramine's RPC threads.
//!
//! A worker polls for its answer, and in the end exits to sleep; it never takes the call back. An
//! idle responder polls, then sleeps for longer and longer, and a request does not wake it.

use super::pool::{self, Pool, Watch};
use super::{exit_now, poll, workers};
use crate::base::thread::Thread;
use crate::observers::emulator::settings;

pub fn call(thread: &Thread) -> bool {
    let settings = settings();
    let pool = pool::staffed(
        0,
        settings.fixed_responders().unwrap_or_else(workers),
        thread,
    );
    if !pool.submit(thread) {
        return false;
    }
    let (slot, mut watch) = (&thread.emulated().calls.slot, Watch::new(thread, pool));
    if !poll(settings.exitless_worker_spins, || {
        slot.is_answered() || watch.is_signalled()
    }) {
        exit_now(thread);
    }
    watch.sleep_it_out();
    true
}

pub fn idle(pool: &Pool, rounds: u32) {
    let settings = settings();
    if rounds == 0 {
        poll(settings.exitless_responder_spins, || pool.has_news());
    } else {
        pool.nap(settings.exitless_nap_ns(rounds - 1));
    }
}
