//! The summary's list of files, as they are once the job has ended.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use enclavelab_events::Kind;
use enclavelab_profile::FileUse;
use enclavelab_tracker::{File, Status};

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// What a path is now that the job has ended.
pub fn probe(path: &[u8]) -> Option<Status> {
    let metadata = as_path(path).metadata().ok()?;
    Some(Status {
        directory: metadata.is_dir(),
        size: metadata.len(),
    })
}

pub fn file_use(file: &File) -> FileUse {
    let directory = file.kind == Kind::Directory;
    let entries = (directory && file.listed)
        .then(|| as_path(&file.path).read_dir().ok())
        .flatten();
    let sizes = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.path().metadata().ok());
    FileUse {
        path: String::from_utf8_lossy(&file.path).into(),
        found: file.found,
        directory,
        size: file.peak_size,
        opened: file.opened,
        writable: file.writable,
        written: file.written,
        created: file.created,
        removed: file.removed,
        mapped: file.mapped,
        executed: file.executed,
        bytes_read: file.bytes_read,
        bytes_written: file.bytes_written,
        listed_sizes: sizes
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len())
            .collect(),
    }
}
