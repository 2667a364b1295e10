//! Eleos's RPC threads.
//!
//! A worker polls for its answer. An idle responder polls for ever, or sleeps between looks.

use super::pool::{self, Pool, Watch};
use super::{poll, workers};
use crate::base::thread::Thread;
use crate::observers::emulator::settings;

/// Tens of milliseconds. Responders that have not taken a call by then are held by ones that
/// blocked after all, which a port would have left as exits.
const PATIENCE_PAUSES: u32 = 1_000_000;

pub fn call(thread: &Thread) -> bool {
    let responders = match settings().responders {
        0 => workers(),
        given => given,
    };
    let (pool, slot) = (
        pool::staffed(0, responders, thread),
        &thread.emulated().calls.slot,
    );
    if !pool.submit(thread)
        || (!poll(PATIENCE_PAUSES, || slot.is_accepted()) && pool.withdraw(slot))
    {
        return false;
    }
    Watch::new(thread, pool).poll_it_out();
    true
}

pub fn idle(pool: &Pool, _: u32) {
    if let Some(ns) = settings().rpc_nap_ns() {
        pool.nap(ns);
    } else {
        poll(PATIENCE_PAUSES, || pool.has_news());
    }
}
