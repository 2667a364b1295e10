//! What a confidential guest pays, over a plain VM, to sleep, to wake and to use its devices.
//!
//! These costs depend on when things happen, so the replay's scheduler and the emulator decide
//! when they are due.
//!
//! Halting and resuming take four exits of CPU time, of which the first two pass while the vCPU is
//! idle. The rest of a wake-up is latency, so the added CPU time and the slowdown can differ. No
//! direct timing of a TDX exit or of a timer is published, so those are assumed. vCPUs that contend
//! in the host as they exit are not modelled, so many threads that wake each other can lose much
//! more than is predicted.

use crate::{Cause, Settings};

/// The settings that mean nothing in an enclave.
pub(crate) const OWN_SETTINGS: &[&str] = &[
    "load_inside",
    "idle_poll_ns",
    "vhost",
    "lazy_accept",
    "fresh_guest",
    "guest_bytes",
    "vm_exit_ns",
    "vm_wake_ns",
    "vm_ipi_exits",
    "vm_batch_ns",
    "bounce_byte_ns",
    "no_vhost_exit_bytes",
    "vm_memory_share",
    "accept_page_ns",
    "boot_ns",
];

/// An idle vCPU sets its timer and halts. Once woken it re-enters, and sets the timer again.
const EXITS_TO_HALT: f64 = 2.0;
const EXITS_TO_RESUME: f64 = 2.0;

/// What ends a thread's sleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waker {
    /// A packet, or a disk's reply.
    #[default]
    Device,
    /// Another thread of the guest. If the vCPU has halted, that thread pays for an IPI.
    Thread,
    Timer,
}

impl Waker {
    pub const fn cause(self) -> Cause {
        match self {
            Self::Device => Cause::WakeUps,
            Self::Thread => Cause::CrossWakes,
            Self::Timer => Cause::Timers,
        }
    }
}

/// What it takes to run a thread on a vCPU that was idle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WakeUp {
    pub halted: bool,
    /// CPU time that halting took while the vCPU was idle, and so delays nothing.
    pub halt_ns: f64,
    /// The thread runs later by both of these, of which only the first is CPU time.
    pub cpu_ns: f64,
    pub delay_ns: f64,
}

impl Settings {
    #[inline]
    pub fn is_guest(&self) -> bool {
        !self.protection().has_enclave
    }

    /// Waking a thread on a vCPU that has had nothing to do for `idle_ns`.
    pub fn wake_up(&self, waker: Waker, idle_ns: f64) -> WakeUp {
        if idle_ns <= self.idle_poll_ns {
            // A polling vCPU sees a thread's wake-up in memory, and takes any other as an interrupt.
            let interrupts = f64::from(waker != Waker::Thread);
            return WakeUp {
                cpu_ns: interrupts * self.vm_exit_ns,
                ..WakeUp::default()
            };
        }
        // A wake-up that comes while the vCPU is still halting waits for the exit that is under way.
        let halt_ns = (idle_ns - self.idle_poll_ns).min(EXITS_TO_HALT * self.vm_exit_ns);
        let resume_ns = EXITS_TO_RESUME * self.vm_exit_ns;
        let whole_ns = match waker {
            Waker::Thread => resume_ns,
            Waker::Device | Waker::Timer => self.vm_wake_ns.max(resume_ns),
        };
        let (cpu_ns, delay_ns) = match halt_ns < self.vm_exit_ns {
            // It was still setting its timer, and never halts.
            true => (2.0 * self.vm_exit_ns - halt_ns, 0.0),
            false => (
                EXITS_TO_HALT * self.vm_exit_ns - halt_ns + resume_ns,
                whole_ns - resume_ns,
            ),
        };
        WakeUp {
            halted: halt_ns >= self.vm_exit_ns,
            halt_ns,
            cpu_ns,
            delay_ns,
        }
    }

    /// The waker's part. A plain VM's processor may send an IPI itself, where a guest's host does.
    #[inline]
    pub fn ipi_ns(&self) -> f64 {
        self.vm_ipi_exits * self.vm_exit_ns
    }

    /// Whether a reply to a load that is inside takes an IPI. Like a device, the load stays awake
    /// while it has work, and if idle vCPUs poll for as long then it needs none.
    pub fn load_halts(&self) -> bool {
        self.is_guest() && self.load_inside && self.idle_poll_ns < self.vm_batch_ns
    }

    /// How much later a load inside the guest sees a reply, since its own vCPU has to resume.
    pub fn peer_wake_ns(&self) -> f64 {
        f64::from(self.load_halts()) * EXITS_TO_RESUME * self.vm_exit_ns
    }

    /// The wake-up after a disk request that a thread waits for.
    pub fn disk_wake_up(&self) -> WakeUp {
        /// A fast SSD's reply, which decides only whether idle polling outlasts it.
        const REPLY_NS: f64 = 100_000.0;
        self.wake_up(Waker::Device, REPLY_NS)
    }

    /// How much longer such a request takes, with its notification and without its bounce copy.
    pub fn disk_wait_ns(&self) -> f64 {
        let wake_up = self.disk_wake_up();
        self.vm_exit_ns + wake_up.cpu_ns + wake_up.delay_ns
    }

    /// What the run pays for the first use of pages. Unless the guest is fresh, that is start-up.
    pub fn accept_ns(&self, pages: u64) -> f64 {
        let pays = self.is_guest() && self.lazy_accept && self.fresh_guest;
        f64::from(pays) * pages as f64 * self.accept_page_ns
    }

    #[inline]
    pub fn bounce_ns(&self, bytes: u64) -> f64 {
        bytes as f64 * self.bounce_byte_ns
    }

    #[inline]
    pub fn network_bounce_ns(&self, bytes: u64) -> f64 {
        let exits = f64::from(!self.vhost) * bytes as f64 / self.no_vhost_exit_bytes as f64;
        self.bounce_ns(bytes) + exits * self.vm_exit_ns
    }
}

/// One vCPU's queue to the network device, which asks not to be notified while it is at work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notifier {
    quiet_until_ns: u64,
}

impl Notifier {
    /// Whether a packet that is sent now has to notify the device, which is an exit.
    #[inline]
    pub fn send(&mut self, settings: &Settings, now_ns: u64) -> bool {
        let notifies = now_ns >= self.quiet_until_ns;
        if notifies {
            self.quiet_until_ns = now_ns + settings.vm_batch_ns as u64;
        }
        notifies
    }

    /// The vCPU has run out of work, so the device has emptied the queue.
    #[inline]
    pub fn idle(&mut self) {
        self.quiet_until_ns = 0;
    }
}
