//! What a thread's page accesses cost, from the sampler's faults.
//!
//! Each sampled page stands for its whole run of pages. With an EPC of 92 MiB, a fault therefore
//! stalls its thread for 32 or 64 faults' worth, about half a millisecond. Throughput is right, but
//! tail latency under paging is overstated.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering;

use enclavelab_costs::{Cause, Price, Pricer, Settings, Stretch};
use enclavelab_events::{Pages, Reuse};
use enclavelab_paging::Paged;
use enclavelab_session::{Record, visit};

use super::{Worker, ledger, plan, shared};
use crate::base::os;
use crate::observers::pages;

/// With no fault to prompt it, memory is priced after this much user time.
const INTERVAL_NS: u64 = 1_000_000;
/// The recent rate of memory costs is taken over about this much sampled time.
const RATE_SPAN_NS: f64 = 20e6;
/// Or over this many faults, since a burst of dense ones is far shorter than the time before it.
const RATE_SPAN_FAULTS: f64 = 64.0;
/// Samples come in chance clusters, so the encryption engine may work this far ahead of them.
const LEEWAY_NS: f64 = 2e6;

pub fn has_costs(settings: &Settings) -> bool {
    let Settings {
        cache_miss_ns,
        cold_page_ns,
        tlb_miss_ns,
        near_walk_miss_ns,
        far_walk_miss_ns,
        ..
    } = settings;
    let lazy_pages = settings.edmm || settings.first_use_ns + settings.accept_ns(1) > 0.0;
    lazy_pages
        || settings.engine_transfer_ns > 0.0
        || settings.user_paging
        || cache_miss_ns + cold_page_ns + tlb_miss_ns + near_walk_miss_ns + far_walk_miss_ns > 0.0
}

/// Accesses that have not been priced yet. All zeros is valid.
pub struct Touches {
    /// Faults come under the sampler's lock, and so are priced later.
    reuses: UnsafeCell<Option<alloc::boxed::Box<Pages>>>,
    pending: Cell<bool>,
    paged: Cell<Paged>,
    user_ns: Cell<u64>,
    /// Recent sampled user time, its memory costs and the encryption engine's time for it. They
    /// stand in while the sampler rests.
    recent: Cell<[f64; 3]>,
}

impl Touches {
    pub fn reset(&self) {
        self.with_pages(|pages| *pages = Pages::default());
        self.pending.set(false);
        self.paged.take();
        self.user_ns.set(0);
        self.recent.set([0.0; 3]);
    }

    fn with_pages<T>(&self, work: impl FnOnce(&mut Pages) -> T) -> T {
        // SAFETY: nothing in `work` touches the target's memory, so no fault re-enters it.
        work(unsafe { &mut *self.reuses.get() }.get_or_insert_default())
    }
}

pub fn note_fault(worker: &Worker, record: &Record) {
    let [one_in, distance, first, touched, ..] = record.args;
    let [faults, evictions, load_backs] = match plan().settings.driver_pages_heap() {
        true => record.facts,
        false => [0; 3],
    };
    let read_aheads = load_backs.saturating_sub(faults);
    worker.count(|counts| {
        counts.epc_faults += faults;
        counts.epc_evictions += evictions;
        counts.epc_load_backs += load_backs;
        counts.epc_read_aheads += read_aheads;
    });
    let touches = &worker.memory;
    touches.pending.set(true);
    let mut paged = touches.paged.get();
    paged.faults += (load_backs - read_aheads) as f64;
    paged.read_aheads += read_aheads as f64;
    touches.paged.set(paged);
    touches.with_pages(|pages| match first {
        0 => pages.reuses.push(Reuse {
            from_pages: (distance - 1) * one_in,
            to_pages: distance * one_in,
            count: one_in,
        }),
        _ => pages.first_touches += one_in,
    });
    if first == 0 {
        note_visit(worker, record);
    } else if super::in_vm() {
        super::guest::accept(worker, touched * one_in);
    }
}

/// For a reuse, or a write that followed one.
pub fn note_visit(worker: &Worker, record: &Record) {
    worker.memory.pending.set(true);
    (worker.memory)
        .with_pages(|pages| *pages.visits.get_or_insert_default() += visit::counted(record));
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
        pages.visits = None;
        price
    });
    let ([sampled_ns, cost_ns, engine_ns], user_ns) =
        (touches.recent.get(), stretch.user_ns as f64);
    if !pages::is_resting() {
        let most = 1.0 - f64::from(touches.pending.get()) / RATE_SPAN_FAULTS;
        let kept = (RATE_SPAN_NS / (sampled_ns + user_ns)).min(most);
        let from_samples =
            accesses.inside[Cause::Memory] - counted.unwrap_or(0.0) * plan().settings.cache_miss_ns;
        touches.recent.set([
            (sampled_ns + user_ns) * kept,
            (cost_ns + from_samples) * kept,
            (engine_ns + accesses.engine_ns) * kept,
        ]);
    } else if sampled_ns > 0.0 {
        accesses.inside[Cause::Memory] += user_ns * cost_ns / sampled_ns;
        accesses.engine_ns = (user_ns * engine_ns / sampled_ns).max(accesses.engine_ns);
    }
    if accesses.engine_ns > 0.0 {
        accesses.inside[Cause::Memory] += queue_for_engine(&accesses, user_ns);
    }
    let faults = pricer.paging(touches.paged.take());
    if touches.pending.replace(false) {
        pages::hide(ledger::ticks(
            accesses.inside.total() + faults.inside.total(),
        ));
    }
    pages::share::hold(pricer.held_bytes());
    worker.count(|counts| counts.priced_pages = counts.priced_pages + accesses.epc_pages());
    worker.charge_price(&accesses);
    worker.charge_price(&faults);
    accesses.locked_ns + faults.locked_ns
}

/// How much longer than its price the work takes, because the job's other threads and processes
/// keep the encryption engine busy.
fn queue_for_engine(price: &Price, user_ns: f64) -> f64 {
    let now = os::ticks();
    let since = now.saturating_sub(ledger::ticks(user_ns + LEEWAY_NS));
    let done = |free_at: u64| free_at.max(since) + ledger::ticks(price.engine_ns);
    let (Ok(free_at) | Err(free_at)) =
        (shared().engine_free_at)
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |at| Some(done(at)));
    let due = now + ledger::ticks(price.inside.total());
    ledger::ns(done(free_at).saturating_sub(due))
}
