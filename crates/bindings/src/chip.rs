//! The tiled chip. Requests and outcomes are JSON.

use enclavelab_chip::{Error, Request};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use serde_json::json;

use crate::progress::interruptibly;

// Its arguments are the key at fault, and the rest of a sentence that starts with the key.
pyo3::create_exception!(_native, ChipError, PyException);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ChipError", module.py().get_type::<ChipError>())?;
    module.add_function(wrap_pyfunction!(chip_workers, module)?)?;
    module.add_function(wrap_pyfunction!(simulate_chip, module)?)
}

/// How many of the workers the design has room for.
#[pyfunction]
fn chip_workers(request: &str) -> PyResult<usize> {
    let request = read(request)?;
    let workers = request.design.workers(&request.chip, request.workers);
    workers.map_err(exception)
}

#[pyfunction]
fn simulate_chip(py: Python, request: &str, progress: Py<PyAny>) -> PyResult<String> {
    let request = read(request)?;
    let outcome = interruptibly(py, progress, exception, |progress| {
        enclavelab_chip::simulate(&request, progress)
    })?;
    Ok(json!(outcome).to_string())
}

fn read(request: &str) -> PyResult<Request> {
    serde_json::from_str(request).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Setting { key, problem } => ChipError::new_err((key, problem)),
        Error::Cancelled => PyException::new_err(error.to_string()),
    }
}
