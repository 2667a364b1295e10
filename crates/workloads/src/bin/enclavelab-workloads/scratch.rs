//! A file that lasts as long as a workload needs it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Result;

pub struct ScratchFile(PathBuf);

impl ScratchFile {
    pub fn create(folder: &Path, content: &[u8]) -> Result<Self> {
        // Under a library OS every run has the same process id.
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
        let path = folder.join(format!("enclavelab-{}-{now}", std::process::id()));
        let mut file = File::create_new(&path)
            .map_err(|error| format!("cannot make a file in {}: {error}", folder.display()))?;
        let scratch = Self(path);
        file.write_all(content)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
