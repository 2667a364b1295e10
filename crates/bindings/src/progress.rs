//! Long calls that report their progress and can be stopped.

use std::time::{Duration, Instant};

use enclavelab_replay::Progress;
use pyo3::prelude::*;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// Does `work` without the GIL. A signal, or an exception from `progress`, stops it.
pub fn interruptibly<T: Send, E: Send>(
    py: Python,
    progress: Py<PyAny>,
    exception: fn(E) -> PyErr,
    work: impl FnOnce(Progress) -> Result<T, E> + Send,
) -> PyResult<T> {
    let (mut raised, mut told) = (None, None::<Instant>);
    let result = py.detach(|| {
        work(&mut |share| {
            if told.is_none_or(|told| told.elapsed() >= PROGRESS_INTERVAL) {
                let tell = |py: Python| {
                    py.check_signals()
                        .and_then(|()| progress.call1(py, (share,)))
                };
                raised = Python::attach(tell).err();
                told = Some(Instant::now());
            }
            raised.is_none()
        })
    });
    result.map_err(|error| raised.unwrap_or_else(|| exception(error)))
}
