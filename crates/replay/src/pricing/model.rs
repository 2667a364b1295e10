use std::collections::HashSet;
use std::sync::Arc;

use enclavelab_costs::{Calling, FileFacts, FileKind, Files, Settings};
use enclavelab_profile::{ProcessUse, Summary};

/// Everything that a replay depends on, apart from the profile.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub settings: Settings,
    pub mounts: Vec<(String, FileKind)>,
    /// Paths to price as if they were written, where no mount says otherwise.
    pub read_only_data: Arc<HashSet<String>>,
    /// Last-level cache misses for each nanosecond of user time, if hardware counted them.
    pub cache_misses_per_ns: Option<f64>,
    /// Run on the same machine, but with no enclave.
    pub native: bool,
}

impl Model {
    pub fn enclave(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub fn native(settings: Settings) -> Self {
        Self {
            native: true,
            ..Self::enclave(settings)
        }
    }

    /// How each of the profile's files is protected.
    pub fn files(&self, summary: &Summary) -> Files {
        let mounts = self.mounts.iter();
        let mut files = Files::new(mounts.map(|(path, kind)| (path.as_str(), *kind)));
        for file in &summary.files {
            files.push(FileFacts {
                path: &file.path,
                size: file.size,
                written: file.writable || file.written || self.read_only_data.contains(&file.path),
                listed_sizes: &file.listed_sizes,
            });
        }
        files
    }

    /// Whether all the processes of a program live in one enclave.
    pub(crate) fn shares_enclave(&self) -> bool {
        !self.native && self.settings.runtime.capabilities().shares_enclave
    }

    /// The most of something that one enclave holds, given the most that one process does. A
    /// profile does not say which processes peak together, so the largest are taken to.
    pub(crate) fn peak_in_one_enclave(
        &self,
        summary: &Summary,
        in_one_process: u64,
        peak: impl Fn(&ProcessUse) -> u64,
    ) -> u64 {
        if !self.shares_enclave() {
            return in_one_process;
        }
        let mut peaks: Vec<u64> = summary.processes.iter().map(peak).collect();
        peaks.sort_unstable();
        let alive = peaks
            .into_iter()
            .rev()
            .take(summary.sizing.peak_processes as usize);
        alive.fold(0, u64::saturating_add).max(in_one_process)
    }

    /// The settings that the simulation uses.
    pub(crate) fn resolved(&self, summary: &Summary) -> Settings {
        let mapped = self.peak_in_one_enclave(summary, summary.sizing.peak_mapped_bytes, |each| {
            each.peak_mapped_bytes
        });
        let further = u64::from(summary.sizing.peak_processes.saturating_sub(1));
        let beside = further * self.settings.runtime.capabilities().process_bytes;
        let settings = self.settings.sized_for(mapped.saturating_add(beside));
        scheduled(settings, self.native)
    }
}

/// The settings that the scheduler follows. A `native` run has no responders, and a plain VM's exits.
pub(crate) fn scheduled(settings: Settings, native: bool) -> Settings {
    match native {
        true => Settings {
            calling: Calling::Exit,
            vm_exit_ns: 0.0,
            vm_wake_ns: 0.0,
            ..settings
        },
        false => settings,
    }
}
