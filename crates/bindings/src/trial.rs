use std::hash::{BuildHasher, RandomState};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use enclavelab_events::{Event, Sysno};
use enclavelab_profile::{Error, Reader};
use enclavelab_recorder::SharedSession;
use enclavelab_rules::{Effect, Mount, Plan, Recorded, Refusal, Rules, join};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::{profile, recorder};

/// An encoded [`Plan`].
#[pyclass(frozen)]
struct TrialPlan(Vec<u8>);

#[pymethods]
impl TrialPlan {
    #[new]
    fn new(
        rules: &str,
        files: Vec<(Vec<u8>, String)>,
        mounts: Vec<Vec<u8>>,
        waived: Vec<String>,
        mocked: Vec<(String, i64)>,
    ) -> PyResult<Self> {
        let unknown = |what, name: &str| PyValueError::new_err(format!("'{name}' is no {what}"));
        let absolute = |path: &Vec<u8>| match path.starts_with(b"/") && !path.contains(&0) {
            true => Ok(join(b"", path)),
            false => Err(unknown("absolute path", &String::from_utf8_lossy(path))),
        };
        let paths: Vec<_> = files
            .iter()
            .map(|file| absolute(&file.0))
            .collect::<PyResult<_>>()?;
        let mounts: Vec<_> = mounts.iter().map(absolute).collect::<PyResult<_>>()?;
        let mut plan = Plan {
            rules: match rules {
                "gramine" => Rules::Gramine,
                "occlum" => Rules::Occlum,
                _ => return Err(unknown("runtime with rules", rules)),
            },
            mount_points: mounts.iter().map(Vec::as_slice).collect(),
            waived: waived
                .iter()
                .filter(|id| !id.contains('\0'))
                .map(String::as_bytes)
                .collect(),
            ..Plan::default()
        };
        for (path, (_, kind)) in paths.iter().zip(&files) {
            let mount = Mount::ALL.iter().find(|mount| mount.1 == kind);
            plan.files
                .push((path, mount.ok_or_else(|| unknown("kind of mount", kind))?.0));
        }
        plan.files.sort();
        for (name, answer) in &mocked {
            plan.mocked.push((
                name.parse().map_err(|()| unknown("syscall", name))?,
                *answer,
            ));
        }
        Ok(Self(plan.encode()))
    }

    /// As JSON.
    fn refusals_in(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        let found = py.detach(|| judge(&Plan::decode(&self.0), &path));
        Ok(Value::from(found.map_err(profile::exception)?).to_string())
    }
}

fn judge(plan: &Plan, path: &Path) -> Result<Vec<Value>, Error> {
    let mut reader = Reader::open(path)?;
    let summary = reader.summary().clone();
    let files = summary
        .files
        .iter()
        .map(|file| (file.path.as_bytes(), file.directory));
    let (mut recorded, mut processes) = (Recorded::new(files.collect()), Vec::new());
    let mut started = 0;
    loop {
        while let Some((thread, call, _)) = reader.next_call() {
            recorded.judge(plan, processes[thread as usize], &call);
        }
        let Some(event) = reader.next_event()? else {
            break;
        };
        match event {
            Event::ThreadStart { process, .. } => {
                let parent = summary
                    .processes
                    .get(process as usize)
                    .and_then(|it| it.parent);
                if let Some(parent) = parent.filter(|_| process >= started) {
                    recorded.fork(parent, process);
                }
                started = started.max(process + 1);
                processes.push(process);
            }
            Event::Call { thread, call, .. } => {
                recorded.judge(plan, processes[thread as usize], &call)
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    recorded.each_refusal(|refusal, count, order| found.push(fields(refusal, count, order)));
    Ok(found)
}

fn fields(refusal: Refusal, count: u64, order: u32) -> Value {
    let errno = match refusal.effect {
        Effect::Error(errno) => errno,
        _ => 0,
    };
    json!({
        "id": refusal.id,
        "syscall": refusal.sysno.name(),
        "errno": errno,
        "count": count,
        "example": String::from_utf8_lossy(refusal.example),
        "order": order,
        "silent": errno == 0,
        "imitated": refusal.effect != Effect::Noted,
    })
}

#[pyclass(frozen)]
struct Trial(SharedSession);

#[pymethods]
impl Trial {
    #[new]
    fn new(plan: &TrialPlan) -> PyResult<Self> {
        let session = SharedSession::new().map_err(|error| recorder::exception(error.into()))?;
        session.is_trial.store(true, Ordering::Release);
        let trial = session.trial().expect("it has just been made one");
        trial
            .job
            .store(RandomState::new().hash_one(0) as u32, Ordering::Relaxed);
        // SAFETY: no other process has the session yet.
        unsafe { trial.set_plan(&plan.0) }
            .ok_or_else(|| PyValueError::new_err("the files' paths take over 64 MiB"))?;
        Ok(Self(session))
    }

    #[getter]
    fn fd(&self) -> RawFd {
        self.0.fd()
    }

    fn check(&self) -> PyResult<()> {
        self.0.check().map_err(recorder::exception)
    }

    /// As JSON.
    fn refusals(&self) -> String {
        let tallies = self.0.trial().into_iter().flat_map(|trial| trial.tallies());
        Value::from_iter(tallies.filter_map(|(tally, what)| {
            let [id, example] = what.text();
            let refusal = Refusal {
                id: str::from_utf8(id).ok()?,
                sysno: Sysno::new(what.number as usize)?,
                effect: match what.errno {
                    0 if what.is_imitated => Effect::Imitated,
                    0 => Effect::Noted,
                    errno => Effect::Error(errno),
                },
                example,
            };
            let order = tally.order.load(Ordering::Relaxed);
            Some(fields(refusal, tally.count.load(Ordering::Relaxed), order))
        }))
        .to_string()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<TrialPlan>()?;
    module.add_class::<Trial>()
}
