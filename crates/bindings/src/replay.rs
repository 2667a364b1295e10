//! Batch replay and the server model. Results are JSON, and long calls release the GIL.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use enclavelab_costs::{FileKind, Files, Settings, Technology};
use enclavelab_profile::Reader;
use enclavelab_replay::server::{self, Scenario};
use enclavelab_replay::{Error, batch, stacks};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use serde_json::json;

use crate::progress::interruptibly;

pyo3::create_exception!(_native, ReplayError, PyException);
pyo3::create_exception!(_native, HangError, ReplayError);
pyo3::create_exception!(_native, TooFewCoresError, ReplayError);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("ReplayError", py.get_type::<ReplayError>())?;
    module.add("HangError", py.get_type::<HangError>())?;
    module.add("TooFewCoresError", py.get_type::<TooFewCoresError>())?;
    module.add_class::<Model>()?;
    module.add_class::<Folded>()?;
    module.add_class::<Server>()?;
    module.add_function(wrap_pyfunction!(price_stacks, module)?)?;
    module.add_function(wrap_pyfunction!(simulate_team, module)?)?;
    module.add_function(wrap_pyfunction!(replay_batch, module)?)
}

#[pyclass(frozen)]
pub struct Model(pub enclavelab_replay::Model);

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (table, mounts, cache_misses_per_ns, native, technology = None,
        read_only_data = HashSet::new()))]
    fn new(
        table: HashMap<String, f64>,
        mounts: Vec<(String, String)>,
        cache_misses_per_ns: Option<f64>,
        native: bool,
        technology: Option<&str>,
        read_only_data: HashSet<String>,
    ) -> PyResult<Self> {
        let mut settings = Settings::FREE;
        for (name, value) in table {
            let invalid = |error| PyValueError::new_err(format!("{name}: {error}"));
            settings.set(&name, value).map_err(invalid)?;
        }
        if let Some(name) = technology {
            let unknown = || PyValueError::new_err(format!("no technology '{name}'"));
            settings.platform_technology = Technology::from_name(name).ok_or_else(unknown)?;
        }
        let mount = |(path, kind): (String, String)| match FileKind::from_name(&kind) {
            Some(kind) => Ok((path, kind)),
            None => Err(PyValueError::new_err(format!("no file kind '{kind}'"))),
        };
        Ok(Self(enclavelab_replay::Model {
            settings,
            mounts: mounts.into_iter().map(mount).collect::<PyResult<_>>()?,
            read_only_data: Arc::new(read_only_data),
            cache_misses_per_ns,
            native,
        }))
    }

    fn file_kind(&self, path: &str, written: bool) -> &'static str {
        let mounts = self.0.mounts.iter();
        let files = Files::new(mounts.map(|(path, kind)| (path.as_str(), *kind)));
        let is_data = written || self.0.read_only_data.contains(path);
        files.kind_for(path, is_data).name()
    }
}

/// Empty if the profile does not fold.
#[pyclass(frozen)]
struct Folded(Option<Arc<batch::Folded>>);

#[pymethods]
impl Folded {
    #[new]
    fn new(py: Python, path: PathBuf, model: &Model, progress: Py<PyAny>) -> PyResult<Self> {
        let folded = interruptibly(py, progress, exception, |progress| {
            batch::Folded::of(Reader::open(&path)?, &model.0, progress)
        })?;
        Ok(Self(folded.map(Arc::new)))
    }
}

#[pyfunction]
#[pyo3(signature = (path, model, progress, folded = None))]
fn replay_batch(
    py: Python,
    path: PathBuf,
    model: &Model,
    progress: Py<PyAny>,
    folded: Option<&Folded>,
) -> PyResult<String> {
    let replay = interruptibly(py, progress, exception, |progress| {
        let reader = Reader::open(&path)?;
        match folded {
            Some(Folded(Some(folded))) => batch::replay_folded(reader, folded, &model.0, progress),
            _ => batch::replay(reader, &model.0, progress),
        }
    })?;
    Ok(json!(replay).to_string())
}

#[pyfunction]
fn price_stacks(
    py: Python,
    path: PathBuf,
    model: &Model,
    progress: Py<PyAny>,
    folded: Option<&Folded>,
    whole: bool,
) -> PyResult<String> {
    let folded = folded.and_then(|folded| folded.0.as_deref());
    let priced = interruptibly(py, progress, exception, |progress| {
        stacks::price(Reader::open(&path)?, folded, &model.0, whole, progress)
    })?;
    Ok(serde_json::to_string(&priced).map_err(std::io::Error::from)?)
}

/// `team` is a replay's, as JSON.
#[pyfunction]
fn simulate_team(
    py: Python,
    team: &str,
    model: &Model,
    threads: u32,
    process_each: bool,
    progress: Py<PyAny>,
) -> PyResult<f64> {
    let team: batch::Team =
        serde_json::from_str(team).map_err(|error| PyValueError::new_err(error.to_string()))?;
    interruptibly(py, progress, exception, |progress| {
        team.elapsed_ns(&model.0, threads, process_each, progress)
    })
}

#[pyclass(frozen)]
struct Server(server::Server);

#[pymethods]
impl Server {
    #[new]
    fn new(py: Python, path: PathBuf, model: &Model, progress: Py<PyAny>) -> PyResult<Self> {
        let server = interruptibly(py, progress, exception, |progress| {
            server::Server::measure(Reader::open(&path)?, &model.0, progress)
        });
        server.map(Self)
    }

    fn describe(&self) -> String {
        json!({"window": self.0.window, "bill": self.0.bill}).to_string()
    }

    /// `scenario` is the fields of [`Scenario`], in order.
    fn simulate(
        &self,
        py: Python,
        model: &Model,
        scenario: (Option<u32>, Option<u32>, f64, u32, u32, f64, Option<f64>),
        progress: Py<PyAny>,
    ) -> PyResult<String> {
        let (connections, threads, client_ns, client_threads, shortened, each, rate) = scenario;
        let scenario = Scenario {
            connections,
            threads,
            client_ns,
            client_threads,
            shortened,
            requests_per_operation: each,
            rate,
        };
        let peak = interruptibly(py, progress, exception, |progress| {
            self.0.simulate(&model.0.settings, &scenario, progress)
        })?;
        Ok(json!(peak).to_string())
    }
}

fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Profile(error) => crate::profile::exception(error),
        Error::Hang { enough_responders } => HangError::new_err((text, enough_responders)),
        Error::TooFewCores => TooFewCoresError::new_err(text),
        _ => ReplayError::new_err(text),
    }
}
