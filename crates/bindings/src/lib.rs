//! The Python module `enclavelab._native`. Each file only converts arguments, results and errors.

use pyo3::prelude::*;

mod chip;
mod costs;
mod emulation;
mod profile;
mod progress;
mod recorder;
mod replay;
mod trial;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    chip::register(module)?;
    costs::register(module)?;
    emulation::register(module)?;
    profile::register(module)?;
    replay::register(module)?;
    recorder::register(module)?;
    trial::register(module)?;
    Ok(())
}
