//! A parent that polls for its child's end, and sleeps in between.
//!
//! Its sleeps are replayed as they were recorded. If the child is quicker now, as it is once a busy
//! machine's delays are taken out, the parent dozes on. That slack would hide what protection adds
//! to the child, so it is taken off the run's time.

use enclavelab_events::{Call, CallFlags, Sysno, Timing};

use crate::agenda::Time;
use crate::pricing::is_one_of;

#[inline]
pub fn is_wait(call: &Call) -> bool {
    is_one_of(call, [Sysno::wait4, Sysno::waitid])
}

/// One thread's polling, as its calls are read.
#[derive(Clone, Copy, Default)]
pub struct Poller {
    /// For how long it has slept since a poll found the child still running.
    slept_ns: Option<u64>,
    /// The same, at the latest poll that found it ended.
    pub interval_ns: u64,
}

impl Poller {
    /// Returns true for the call that finds the child ended, which itself may be one that blocks.
    pub fn follow(&mut self, call: &Call, timing: &Timing) -> bool {
        if !is_wait(call) {
            self.slept_ns = self.slept_ns.map(|ns| ns.saturating_add(timing.blocked_ns));
            return false;
        }
        if timing.after == 0 {
            self.slept_ns = call.flags.contains(CallFlags::NONBLOCKING).then_some(0);
            return false;
        }
        let slept_ns = self.slept_ns.take();
        self.interval_ns = slept_ns.unwrap_or(self.interval_ns);
        slept_ns.is_some()
    }
}

/// The time in which only dozing threads were left, beyond what one of their polls takes.
#[derive(Default)]
pub struct Slack {
    /// When a thread that counts for the run's time last ended, or slack was last counted.
    pub since: Time,
    pub total_ns: u64,
}

impl Slack {
    pub fn reap(&mut self, now: Time, interval_ns: u64) {
        self.total_ns += (now - self.since).saturating_sub(interval_ns);
        self.since = now;
    }
}
