use std::os::fd::RawFd;
use std::sync::atomic::Ordering;

use enclavelab_costs::Settings;
use enclavelab_recorder::Plan;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Map, json};

use crate::recorder::exception;
use crate::replay::Model;

const OF_GUESTS: [&str; 4] = ["halts", "cross_wakes", "timers", "notifications"];

#[pyclass(frozen)]
struct Emulation {
    session: enclavelab_recorder::Emulation,
    settings: Settings,
}

#[pymethods]
impl Emulation {
    #[new]
    #[pyo3(signature = (model, counts_cache_misses, ported = false))]
    fn new(model: &Model, counts_cache_misses: bool, ported: bool) -> PyResult<Self> {
        let settings = model.0.settings;
        let mounts = model
            .0
            .mounts
            .iter()
            .map(|(path, kind)| (path.as_str(), *kind));
        let plan = Plan::new(settings, counts_cache_misses, mounts);
        let mut plan =
            plan.ok_or_else(|| PyValueError::new_err("the mounts' paths take over 64 KiB"))?;
        plan.ported = ported;
        let session =
            enclavelab_recorder::Emulation::new(plan).map_err(|error| exception(error.into()))?;
        Ok(Self { session, settings })
    }

    #[getter]
    fn fd(&self) -> RawFd {
        self.session.fd()
    }

    fn check(&self) -> PyResult<()> {
        self.session.check().map_err(exception)
    }

    fn is_in_long_payment(&self) -> bool {
        self.session.shared().long_payments.load(Ordering::Relaxed) != 0
    }

    fn add_cache_misses(&self, misses: u64) {
        self.session
            .shared()
            .cache_misses
            .fetch_add(misses, Ordering::Relaxed);
    }

    /// Everything since the job started, as JSON.
    fn totals(&self) -> String {
        let (mut counts, shared) = (self.session.counts(), self.session.shared());
        let peak_mapped_bytes = shared.peak_mapped_bytes.load(Ordering::Relaxed);
        let sized = self.settings.sized_for(peak_mapped_bytes);
        // The sampler takes the EPC to start empty, so the evictions and faults that it counts at
        // first touches are among those of the first uses.
        let priced = counts.priced_pages;
        counts.epc_load_backs += priced.load_backs as u64;
        counts.epc_evictions = counts.epc_evictions.max(counts.epc_load_backs);
        let wanted = counts.epc_load_backs.saturating_sub(counts.epc_read_aheads);
        counts.epc_faults = counts.epc_faults.max(wanted);
        let startup = sized.startup_pages() + counts.loading_pages;
        let faults = counts.epc_faults as f64 + priced.allocations;
        let tlb = sized.modelled_tlb(counts.exits as f64, faults, counts.user_ns as f64);
        let derived = [
            ("epc_first_uses", priced.load_backs),
            ("epc_allocations", priced.allocations),
            ("startup_epc_allocations", startup.allocations),
            ("startup_epc_evictions", startup.evictions),
            ("startup_epc_load_backs", startup.load_backs),
            ("modelled_tlb_flushes", tlb.flushes),
            ("modelled_tlb_misses", tlb.misses),
        ]
        .into_iter()
        .filter(|_| sized.protection().has_epc)
        .map(|(name, count)| (name, count as u64));
        let named =
            (counts.named()).filter(|(name, _)| sized.is_guest() || !OF_GUESTS.contains(name));
        json!({
            "counts": Map::from_iter(named.chain(derived).map(|(name, count)| (name.into(), count.into()))),
            "added_cpu_seconds": Map::from_iter(counts.added.iter().map(|(cause, ns)| (cause.name().into(), (ns / 1e9).into()))),
            "startup_seconds": (sized.startup_ns() + counts.loading_ns) / 1e9,
            "user_seconds": counts.user_ns as f64 / 1e9,
            "forks": counts.forks,
            "enclave_bytes": sized.enclave_bytes,
            "peak_mapped_bytes": peak_mapped_bytes,
            "peak_workers": shared.peak_workers.load(Ordering::Relaxed),
            "peak_responders": shared.peak_responders.load(Ordering::Relaxed),
            "sampling_stopped": shared.sampling_stopped.load(Ordering::Relaxed),
            "used_io_uring": shared.used_io_uring.load(Ordering::Relaxed),
            "escaped_children": shared.escaped.load(Ordering::Relaxed),
        })
        .to_string()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Emulation>()
}
