//! What some work asks of a worker and of the host, before a calling mode is chosen.

use std::ops::{Add, AddAssign, Mul};

use enclavelab_costs::Settings;

use crate::calling::delegates;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand {
    /// On the worker's core in every calling mode, and the part of it under a lock.
    pub own_ns: f64,
    pub locked_ns: f64,
    /// The encryption engine's time, which passes alongside.
    pub engine_ns: f64,
    /// OCALLs that a responder could make. A mean need not be whole.
    pub calls: f64,
    /// The host's time for them, and their transitions if they exit.
    pub host_ns: f64,
    pub exit_ns: f64,
    /// A guest's packets and the replies of devices that it waits for, which the scheduler prices.
    pub sends: f64,
    pub load_sends: f64,
    pub device_waits: f64,
}

impl Demand {
    #[inline]
    pub fn own(ns: f64) -> Self {
        Self {
            own_ns: ns,
            ..Self::default()
        }
    }

    /// CPU time if every call exits.
    #[inline]
    pub fn total_ns(&self) -> f64 {
        self.own_ns + self.host_ns + self.exit_ns
    }

    /// As the calling mode has it: exits are the worker's own time, and only calls that go to a
    /// responder remain.
    #[inline]
    pub fn under(&self, settings: &Settings, may_block: bool) -> Self {
        if delegates(settings.calling, may_block) {
            return Self {
                host_ns: self.host_ns + self.calls * settings.handover_ns,
                exit_ns: 0.0,
                ..*self
            };
        }
        Self {
            locked_ns: self.locked_ns,
            engine_ns: self.engine_ns,
            sends: self.sends,
            load_sends: self.load_sends,
            device_waits: self.device_waits,
            ..Self::own(self.total_ns())
        }
    }
}

impl Add for Demand {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            own_ns: self.own_ns + other.own_ns,
            locked_ns: self.locked_ns + other.locked_ns,
            engine_ns: self.engine_ns + other.engine_ns,
            calls: self.calls + other.calls,
            host_ns: self.host_ns + other.host_ns,
            exit_ns: self.exit_ns + other.exit_ns,
            sends: self.sends + other.sends,
            load_sends: self.load_sends + other.load_sends,
            device_waits: self.device_waits + other.device_waits,
        }
    }
}

impl AddAssign for Demand {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Demand {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            own_ns: self.own_ns * factor,
            locked_ns: self.locked_ns * factor,
            engine_ns: self.engine_ns * factor,
            calls: self.calls * factor,
            host_ns: self.host_ns * factor,
            exit_ns: self.exit_ns * factor,
            sends: self.sends * factor,
            load_sends: self.load_sends * factor,
            device_waits: self.device_waits * factor,
        }
    }
}
