//! The paths that a program names, and how the enclave protects each.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use crate::modes::choices;

choices! {
    FileKind {
        /// The files pass through unprotected, so the host can read and change them.
        Allowed "allowed",
        /// The files can only be read, and each is checked against a hash. The host can read them.
        Trusted "trusted",
        /// The files are encrypted and authenticated before they reach the host.
        Encrypted "encrypted",
        /// The files are held in the enclave's memory, and are gone when it ends.
        Tmpfs "tmpfs",
    }
}

/// What is known about a path over the whole run.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileFacts<'a> {
    /// Absolute, or empty for a file with no name.
    pub path: &'a str,
    pub size: u64,
    /// Opened for writing, written, created, renamed or removed.
    pub written: bool,
    /// For a directory that was listed, the size of each regular file in it.
    pub listed_sizes: &'a [u64],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct File {
    pub kind: FileKind,
    pub size: u64,
    /// Its node in the directory tree.
    pub entry: u32,
    pub listed_files: u64,
    pub listed_bytes: u64,
}

/// The root of the directory tree, which is its own parent.
pub(crate) const ROOT: u32 = 0;

const UNNAMED: File = File {
    kind: FileKind::Allowed,
    size: 0,
    entry: ROOT,
    listed_files: 0,
    listed_bytes: 0,
};

/// The files of a job, indexed by `Object::path` and shared by all its processes.
#[derive(Clone, Debug, Default)]
pub struct Files {
    mounts: Vec<(String, FileKind)>,
    files: Vec<File>,
    entries: BTreeMap<String, u32>,
    /// The parent of each entry but the root.
    parents: Vec<u32>,
}

impl Files {
    /// Each mount gives its kind to a path and all below it. The longest that matches wins.
    pub fn new<'a>(mounts: impl IntoIterator<Item = (&'a str, FileKind)>) -> Self {
        let mounts = mounts.into_iter();
        Self {
            mounts: mounts
                .map(|(path, kind)| (path.trim_end_matches('/').into(), kind))
                .collect(),
            ..Self::default()
        }
    }

    /// Describes the next index, starting from 0, and returns it.
    pub fn push(&mut self, facts: FileFacts<'_>) -> u32 {
        let entry = self.enter(facts.path);
        self.files.push(File { entry, ..UNNAMED });
        let index = self.files.len() as u32 - 1;
        self.update(index, facts);
        index
    }

    /// For a caller that learns about a file only as the program runs.
    pub fn update(&mut self, index: u32, facts: FileFacts<'_>) {
        self.files[index as usize] = File {
            kind: self.kind_for(facts.path, facts.written),
            size: facts.size,
            entry: self.files[index as usize].entry,
            listed_files: facts.listed_sizes.len() as u64,
            listed_bytes: (facts.listed_sizes.iter()).fold(0, |sum, &n| n.saturating_add(sum)),
        };
    }

    /// The kind of the file at an index. One that was never described is allowed.
    #[inline]
    pub fn kind(&self, path: u32) -> FileKind {
        self.get(path).kind
    }

    /// Without a mount, as in a secure deployment: trusted if only read, else encrypted.
    pub fn kind_for(&self, path: &str, written: bool) -> FileKind {
        let holds = |mount: &str| {
            let rest = path.strip_prefix(mount);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mounts = self.mounts.iter().filter(|(mount, _)| holds(mount));
        match mounts.max_by_key(|(mount, _)| mount.len()) {
            Some(&(_, kind)) => kind,
            None if written => FileKind::Encrypted,
            None => FileKind::Trusted,
        }
    }

    #[inline]
    pub(crate) fn get(&self, path: u32) -> &File {
        match path {
            0 => &UNNAMED,
            _ => self.files.get(path as usize).unwrap_or(&UNNAMED),
        }
    }

    pub(crate) fn parent(&self, entry: u32) -> u32 {
        let index = (entry as usize).checked_sub(1);
        index.map_or(ROOT, |index| self.parents[index])
    }

    fn enter(&mut self, path: &str) -> u32 {
        let path = path.trim_end_matches('/');
        let ends = path.match_indices('/').map(|(at, _)| at);
        let mut entry = ROOT;
        for end in ends.chain([path.len()]).filter(|&end| end > 0) {
            entry = match self.entries.get(&path[..end]) {
                Some(&known) => known,
                None => {
                    self.parents.push(entry);
                    let new = self.parents.len() as u32;
                    self.entries.insert(path[..end].into(), new);
                    new
                }
            };
        }
        entry
    }
}
