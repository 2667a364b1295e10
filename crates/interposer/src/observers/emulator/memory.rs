//! What a thread's page accesses cost, from the sampler's faults.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering;

use enclavelab_costs::{Cause, Pricer, Settings, Stretch};
use enclavelab_events::{Pages, Reuse};
use enclavelab_session::Record;

use super::{Worker, ledger, plan, shared};
use crate::observers::pages;

/// With no fault to prompt it, memory is priced after this much user time.
const INTERVAL_NS: u64 = 1_000_000;
/// The recent rate of memory costs is taken over about this much sampled time.
const RATE_SPAN_NS: f64 = 20e6;

pub fn has_costs(settings: &Settings) -> bool {
    let Settings {
        cache_miss_ns,
        cold_page_ns,
        tlb_miss_ns,
        near_walk_miss_ns,
        far_walk_miss_ns,
        ..
    } = settings;
    let lazy_pages = settings.edmm || settings.first_use_ns > 0.0;
    lazy_pages
        || cache_miss_ns + cold_page_ns + tlb_miss_ns + near_walk_miss_ns + far_walk_miss_ns > 0.0
}

/// Accesses that have not been priced yet. All zeros is valid.
pub struct Touches {
    /// Faults come under the sampler's lock, and so are priced later.
    reuses: UnsafeCell<Option<alloc::boxed::Box<Pages>>>,
    pending: Cell<bool>,
    load_backs: Cell<u64>,
    user_ns: Cell<u64>,
    /// Recent sampled user time and its memory costs, which stand in while the sampler rests.
    recent: Cell<[f64; 2]>,
}

impl Touches {
    pub fn reset(&self) {
        self.with_pages(|pages| *pages = Pages::default());
        self.pending.set(false);
        self.load_backs.set(0);
        self.user_ns.set(0);
        self.recent.set([0.0; 2]);
    }

    fn with_pages<T>(&self, work: impl FnOnce(&mut Pages) -> T) -> T {
        // SAFETY: nothing in `work` touches the target's memory, so no fault re-enters it.
        work(unsafe { &mut *self.reuses.get() }.get_or_insert_default())
    }
}

pub fn note_fault(worker: &Worker, record: &Record) {
    let ([one_in, distance, first, ..], [faults, evictions, load_backs]) =
        (record.args, record.facts);
    worker.count(|counts| {
        counts.epc_faults += faults * one_in;
        counts.epc_evictions += evictions * one_in;
        counts.epc_load_backs += load_backs * one_in;
    });
    let touches = &worker.memory;
    touches.pending.set(true);
    touches
        .load_backs
        .set(touches.load_backs.get() + load_backs * one_in);
    touches.with_pages(|pages| match first {
        0 => pages.reuses.push(Reuse {
            from_pages: (distance - 1) * one_in,
            to_pages: distance * one_in,
            count: one_in,
        }),
        _ => pages.first_touches += one_in,
    });
}

/// Follows `user_ns` more of work. Gives the part of the cost that is under the driver's lock.
#[inline(always)]
pub fn price(worker: &Worker, pricer: &mut Pricer, user_ns: u64) -> f64 {
    let touches = &worker.memory;
    touches.user_ns.set(touches.user_ns.get() + user_ns);
    if touches.pending.get() || touches.user_ns.get() > INTERVAL_NS {
        price_now(worker, pricer)
    } else {
        0.0
    }
}

#[cold]
fn price_now(worker: &Worker, pricer: &mut Pricer) -> f64 {
    let touches = &worker.memory;
    let counted = plan()
        .counts_cache_misses
        .then(|| shared().cache_misses.swap(0, Ordering::Relaxed) as f64);
    let stretch = Stretch {
        user_ns: touches.user_ns.replace(0),
        epc_pages: u64::MAX,
        cache_misses: counted,
    };
    let mut accesses = touches.with_pages(|pages| {
        let price = pricer.pages(pages, stretch);
        pages.first_touches = 0;
        pages.reuses.clear();
        price
    });
    let ([sampled_ns, cost_ns], user_ns) = (touches.recent.get(), stretch.user_ns as f64);
    if !pages::is_resting() {
        let kept = (RATE_SPAN_NS / (sampled_ns + user_ns)).min(1.0);
        let from_samples =
            accesses.inside[Cause::Memory] - counted.unwrap_or(0.0) * plan().settings.cache_miss_ns;
        touches.recent.set([
            (sampled_ns + user_ns) * kept,
            (cost_ns + from_samples) * kept,
        ]);
    } else if sampled_ns > 0.0 {
        accesses.inside[Cause::Memory] += user_ns * cost_ns / sampled_ns;
    }
    let faults = pricer.epc_faults(touches.load_backs.replace(0) as f64);
    if touches.pending.replace(false) {
        pages::hide(ledger::ticks(
            accesses.inside.total() + faults.inside.total(),
        ));
    }
    worker.charge_price(&accesses);
    worker.charge_price(&faults);
    accesses.locked_ns + faults.locked_ns
}
