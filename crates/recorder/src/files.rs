//! The summary's list of files, as they are once the job has ended.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use enclavelab_events::Kind;
use enclavelab_profile::FileUse;
use enclavelab_tracker::{File, Status};

/// Gives this machine's file for a path as the program names it.
type Locate = dyn Fn(&Path) -> Option<PathBuf>;

/// Where the program's paths resolve. The default is this machine's own root.
#[derive(Clone, Default)]
pub struct Root(Option<Rc<Locate>>);

impl Root {
    /// `locate` must follow every link itself, since a link in an image may point anywhere.
    pub fn new(locate: impl Fn(&Path) -> Option<PathBuf> + 'static) -> Self {
        Self(Some(Rc::new(locate)))
    }

    pub(crate) fn is_image(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn host(&self, path: &Path) -> Option<PathBuf> {
        (self.0.as_ref()).map_or_else(|| Some(path.into()), |locate| locate(path))
    }

    fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.host(path)?.metadata().ok()
    }

    /// What a path is now that the job has ended.
    pub(crate) fn probe(&self, path: &[u8]) -> Option<Status> {
        let metadata = self.metadata(as_path(path))?;
        Some(Status {
            directory: metadata.is_dir(),
            size: metadata.len(),
        })
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn file_use(file: &File, root: &Root) -> FileUse {
    let (path, directory) = (as_path(&file.path), file.kind == Kind::Directory);
    let entries = (directory && file.listed)
        .then(|| root.host(path)?.read_dir().ok())
        .flatten();
    let sizes = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| root.metadata(&path.join(entry.ok()?.file_name())));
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
