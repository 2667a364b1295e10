//! The time that OCALLs take when they really exit.
//!
//! An exit empties the TLB, so each page that the next stretch of work touches misses once more. A
//! profile does not count those pages, so their number is taken from the stretch's user time. The
//! curve follows what `benchmarks/footprint.py` counts for one request of real servers: on an AMD
//! EPYC, 120 pages in 2.8 µs for nginx, 509 in 18 µs for Node.js and 742 in 200 µs for MariaDB,
//! where it gives 126, 434 and 744.
//!
//! The 10 ns that each miss costs is assumed. A loop over little memory is charged up to 8 µs an
//! exit too much: redis touches 155 pages in the 43 µs that it takes to list 600 items, where the
//! curve gives 592.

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
