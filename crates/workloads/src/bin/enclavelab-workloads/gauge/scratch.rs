//! A file that a workload makes for itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::Result;

/// Removed at the end, even of a run that fails.
pub struct Scratch {
    pub path: PathBuf,
    pub keep: bool,
}

impl Scratch {
    /// A run that was killed leaves its file, which the next one replaces.
    pub fn create(folder: &Path, name: &str) -> Result<(Self, File)> {
        let path = folder.join(name);
        // Gramine cannot open an encrypted file that was left half written.
        fs::remove_file(&path).ok();
        let file = File::create(&path)
            .map_err(|error| format!("cannot create {}: {error}", path.display()))?;
        Ok((Self { path, keep: false }, file))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.keep {
            fs::remove_file(&self.path).ok();
        }
    }
}
