use enclavelab_costs::{Calling, FileFacts, FileKind, Files, Settings};
use enclavelab_profile::Summary;

/// Everything that a replay depends on, apart from the profile.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub settings: Settings,
    pub mounts: Vec<(String, FileKind)>,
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
                written: file.writable || file.written,
                listed_sizes: &file.listed_sizes,
            });
        }
        files
    }

    /// The settings that the simulation uses.
    pub(crate) fn resolved(&self, summary: &Summary) -> Settings {
        let mut settings = self.settings.sized_for(summary.sizing.peak_mapped_bytes);
        if self.native {
            settings.calling = Calling::Exit;
        }
        settings
    }
}
