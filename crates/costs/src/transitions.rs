//! The time that OCALLs take when they really exit.

use crate::{Cause, Costs, Price, Settings};

impl Settings {
    /// What a stretch of `work_ns` between two exits loses to an emptied TLB and colder caches.
    /// Longer work touches more pages, until it has brought back all that it uses.
    #[inline]
    pub fn after_effects_ns(&self, work_ns: f64) -> f64 {
        self.refill_ns * work_ns / (work_ns + self.refill_work_ns)
    }

    /// `exits` in a row, `work_ns` of user time after the thread's previous exit. The cause is
    /// [`Cause::Transitions`].
    #[inline]
    pub fn transitions_ns(&self, exits: u32, work_ns: f64) -> f64 {
        if exits == 0 {
            return 0.0;
        }
        f64::from(exits) * self.exit_ns() + self.after_effects_ns(work_ns)
    }

    /// An ECALL that does `work_ns` of work inside, starting with an empty TLB.
    pub fn ecall_with_work_ns(&self, work_ns: f64) -> f64 {
        self.ecall_ns + self.after_effects_ns(work_ns)
    }

    /// All that `price` adds when every OCALL exits, before any native time that it saves.
    #[inline]
    pub fn exit_based(&self, price: &Price, work_ns: f64) -> Costs {
        let mut costs = price.inside;
        costs[Cause::Transitions] += self.transitions_ns(price.ocalls, work_ns);
        costs[Cause::HostWork] += price.host_ns;
        costs
    }
}
