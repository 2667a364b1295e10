//! The Python module `enclavelab._native`. Each file only converts arguments, results and errors.

use pyo3::prelude::*;

mod profile;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    profile::register(module)?;
    Ok(())
}
