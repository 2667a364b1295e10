use std::path::PathBuf;

use enclavelab_profile::{Error, FORMAT, Reader};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(_native, ProfileError, PyException);
pyo3::create_exception!(_native, NewerProfileError, ProfileError);

/// The Python exception for a profile that cannot be read.
pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Io(error) => error.into(),
        Error::Newer { format, release } => NewerProfileError::new_err((format, FORMAT, release)),
        _ => ProfileError::new_err(error.to_string()),
    }
}

/// A profile's summary, as JSON.
#[pyfunction]
fn profile_summary(path: PathBuf) -> PyResult<String> {
    let reader = Reader::open(&path).map_err(exception)?;
    Ok(serde_json::to_string(reader.summary().as_ref()).map_err(std::io::Error::from)?)
}

/// The summary's `shared_files` as JSON, worked out from the events.
#[pyfunction]
fn find_shared_files(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    let found = py.detach(|| Reader::open(&path)?.find_shared_files());
    Ok(serde_json::to_string(&found.map_err(exception)?).map_err(std::io::Error::from)?)
}

/// A profile's table of stacks as JSON, which is `null` if it has none.
#[pyfunction]
fn stack_table(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    let found = py.detach(|| Reader::open(&path)?.stacks());
    let table = found.map_err(exception)?.map(|(table, _)| table);
    Ok(serde_json::to_string(&table).map_err(std::io::Error::from)?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ProfileError", module.py().get_type::<ProfileError>())?;
    module.add(
        "NewerProfileError",
        module.py().get_type::<NewerProfileError>(),
    )?;
    module.add("PROFILE_MAGIC", &enclavelab_profile::MAGIC[..])?;
    module.add_function(wrap_pyfunction!(find_shared_files, module)?)?;
    module.add_function(wrap_pyfunction!(stack_table, module)?)?;
    module.add_function(wrap_pyfunction!(profile_summary, module)?)
}
