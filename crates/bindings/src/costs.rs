//! The cost model's lists: settings, causes, technologies, runtimes and the syscalls that they have.

use enclavelab_costs::{Calling, Cause, FileKind, Runtime, Settings, Technology};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

use crate::replay::Model;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(setting_specs, module)?)?;
    module.add("RUNTIMES", Runtime::NAMES)?;
    module.add("CALLINGS", Calling::NAMES)?;
    module.add("FILE_KINDS", FileKind::NAMES)?;
    module.add("TECHNOLOGIES", Technology::NAMES)?;
    module.add_function(wrap_pyfunction!(technologies, module)?)?;
    module.add_function(wrap_pyfunction!(runtime_models, module)?)?;
    module.add_function(wrap_pyfunction!(cause_labels, module)?)?;
    module.add_function(wrap_pyfunction!(plan_enclave, module)?)?;
    module.add_function(wrap_pyfunction!(reserve_ns, module)?)?;
    module.add_function(wrap_pyfunction!(ecall_ns, module)?)?;
    module.add_function(wrap_pyfunction!(tlb_misses, module)?)?;
    module.add_function(wrap_pyfunction!(syscall_support, module)?)
}

/// Every setting, as a JSON list.
#[pyfunction]
fn setting_specs() -> String {
    let specs = Settings::SPECS.iter().map(|spec| {
        json!({
            "name": spec.name,
            "group": spec.group.name(),
            "unit": spec.unit.name(),
            "min": spec.min,
            "max": spec.max,
            "meaning": spec.meaning,
            "default": Settings::FREE.get(spec.name),
            "choices": spec.choices(),
        })
    });
    Value::from_iter(specs).to_string()
}

/// Every technology, as a JSON list.
#[pyfunction]
fn technologies() -> String {
    let describe = |technology: &Technology| {
        let protection = technology.protection();
        let labels = Cause::ALL.map(|cause| (cause.name(), technology.label(cause)));
        json!({
            "name": technology.name(),
            "title": protection.title,
            "place": protection.place,
            "a_place": protection.a_place,
            "has_enclave": protection.has_enclave,
            "has_epc": protection.has_epc,
            "disables_store_bypass": protection.disables_store_bypass,
            "cause_labels": labels,
        })
    };
    Value::from_iter(Technology::ALL.iter().map(describe)).to_string()
}

/// Every runtime's capabilities, as a JSON list.
#[pyfunction]
fn runtime_models() -> String {
    let describe = |runtime: &Runtime| {
        let capabilities = runtime.capabilities();
        let callings = capabilities.callings.iter().map(|calling| calling.name());
        let facts = [
            ("name", json!(runtime.name())),
            ("title", json!(capabilities.title)),
            ("technology", json!(capabilities.technology.name())),
            ("callings", Value::from_iter(callings)),
            ("own_settings", json!(capabilities.own_settings)),
            ("helper_threads", json!(capabilities.helper_threads)),
            ("process_bytes", json!(capabilities.process_bytes)),
        ];
        let flags = capabilities.flags().map(|(name, flag)| (name, json!(flag)));
        let fields = facts.into_iter().chain(flags);
        Map::from_iter(fields.map(|(name, value)| (name.into(), value)))
    };
    Value::from_iter(Runtime::ALL.iter().map(describe)).to_string()
}

/// Each cause's key in result documents, with a few words for a person.
#[pyfunction]
fn cause_labels() -> Vec<(&'static str, &'static str)> {
    Cause::ALL.map(|cause| (cause.name(), cause.label())).into()
}

/// What an ECALL adds if it does `work_ns` of work inside.
#[pyfunction]
fn ecall_ns(model: &Model, work_ns: f64) -> f64 {
    model.0.settings.ecall_with_work_ns(work_ns)
}

/// The modelled TLB misses that so many exits and faults add to `user_ns` of work.
#[pyfunction]
fn tlb_misses(model: &Model, exits: f64, faults: f64, user_ns: f64) -> f64 {
    model.0.settings.modelled_tlb(exits, faults, user_ns).misses
}

/// "implemented", "fallback" or "missing".
#[pyfunction]
fn syscall_support(runtime: &str, number: u16) -> PyResult<&'static str> {
    let known = Runtime::from_name(runtime);
    let known = known.ok_or_else(|| PyValueError::new_err(format!("no runtime '{runtime}'")))?;
    Ok(known.support(number).name())
}

/// For a process that maps this much: the bytes it needs, its enclave's size and the time to build it.
#[pyfunction]
fn plan_enclave(model: &Model, peak_mapped_bytes: u64) -> (u64, u64, f64) {
    let sized = model.0.settings.sized_for(peak_mapped_bytes);
    let needed = Settings::needed_bytes(peak_mapped_bytes);
    (needed, sized.enclave_bytes, sized.startup_ns())
}

/// What reserving `bytes` takes in the enclave of a process that maps `peak_mapped_bytes`.
#[pyfunction]
fn reserve_ns(model: &Model, peak_mapped_bytes: u64, bytes: u64, no_reserve: bool) -> f64 {
    let sized = model.0.settings.sized_for(peak_mapped_bytes);
    sized.reserve_ns(bytes, no_reserve)
}
