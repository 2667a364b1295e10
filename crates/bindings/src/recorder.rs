use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter};
use std::os::fd::{BorrowedFd, RawFd};
use std::rc::Rc;

use enclavelab_recorder::{
    Error, MAX_ECALLS, MAX_SPOOL_BYTES, MAX_SYMBOL_BYTES, MAX_THREADS, Root,
};
use pyo3::exceptions::{PyException, PyOSError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    _native,
    RecordingError,
    PyException,
    "Its first argument names the cause."
);

pub fn exception(error: Error) -> PyErr {
    let os_error = |error: &io::Error| (error.raw_os_error(), error.kind().to_string());
    match error {
        Error::Io(error) => PyOSError::new_err(os_error(&error)),
        Error::Spool(error) => RecordingError::new_err(("Spool", error.raw_os_error())),
        Error::TooLarge(limit) => RecordingError::new_err(("TooLarge", limit)),
        Error::Filtered(call) => RecordingError::new_err(("Filtered", call)),
        Error::Interposer(failure) => RecordingError::new_err(format!("{failure:?}")),
        other => RecordingError::new_err(format!("{other:?}")),
    }
}

fn duplicate(fd: RawFd) -> io::Result<File> {
    // SAFETY: the caller keeps its descriptor open for the length of the call.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) }
        .try_clone_to_owned()?
        .into())
}

#[pyclass]
struct Recorder(enclavelab_recorder::Recorder);

#[pymethods]
impl Recorder {
    #[new]
    fn new(spool: RawFd, limit: u64) -> PyResult<Self> {
        enclavelab_recorder::Recorder::start(duplicate(spool)?, limit)
            .map(Self)
            .map_err(exception)
    }

    fn add_ecall(&self, symbol: &str) -> PyResult<()> {
        (self.0.add_ecall(symbol)).ok_or_else(|| PyValueError::new_err("no room for the symbol"))
    }

    fn sample_stacks(&self) {
        self.0.sample_stacks();
    }

    #[getter]
    fn fd(&self) -> RawFd {
        self.0.fd()
    }

    /// Raises what has gone wrong, if anything has.
    fn check(&mut self) -> PyResult<()> {
        if self.0.has_failed() {
            self.0.finish().map_err(exception)?;
        }
        Ok(())
    }

    /// `describe` is given the user-mode nanoseconds of the window, and returns the run as JSON.
    /// `locate` gives this machine's file for a path of the program's, if it has a root of its own.
    #[pyo3(signature = (output, window, describe, progress, locate=None))]
    fn write(
        &mut self,
        output: RawFd,
        window: Option<[u64; 2]>,
        describe: &Bound<'_, PyAny>,
        progress: &Bound<'_, PyAny>,
        locate: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let raised = Rc::new(Cell::new(None));
        let kept = |error: PyErr| raised.set(Some(error));
        let mut recording = self.0.finish().map_err(exception)?;
        if let Some(locate) = locate {
            let raised = raised.clone();
            recording.root = Root::new(move |path| {
                Python::attach(|py| locate.call1(py, (path.as_os_str(),))?.extract(py))
                    .map_err(|error: PyErr| raised.set(Some(error)))
                    .ok()
            });
        }
        let written = recording.write(
            BufWriter::new(duplicate(output)?),
            window,
            |summary| {
                let user_ns = summary.window.as_ref().unwrap_or(&summary.whole).user_ns;
                let json = describe
                    .call1((user_ns,))
                    .and_then(|json| json.extract::<String>());
                serde_json::from_str(&json.map_err(kept).ok()?).ok()
            },
            |fraction| {
                progress
                    .py()
                    .check_signals()
                    .and_then(|()| progress.call1((fraction,)))
                    .map_err(kept)
                    .is_ok()
            },
        );
        (raised.take()).map_or_else(|| written.map(drop).map_err(exception), Err)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("RecordingError", module.py().get_type::<RecordingError>())?;
    module.add("MAX_SPOOL_BYTES", MAX_SPOOL_BYTES)?;
    module.add("MAX_THREADS", MAX_THREADS)?;
    module.add("MAX_ECALLS", MAX_ECALLS)?;
    module.add("MAX_SYMBOL_BYTES", MAX_SYMBOL_BYTES)?;
    module.add_class::<Recorder>()
}
