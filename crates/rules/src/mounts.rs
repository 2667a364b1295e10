//! Paths, and the kind of mount that each is on.

use alloc::vec::Vec;

use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mount {
    Trusted,
    Allowed,
    Encrypted,
    Tmpfs,
    /// It can be seen, but not opened.
    Unlisted,
    Absent,
    /// The runtime's own `/proc`, `/sys` or `/dev`.
    Pseudo,
}

impl Mount {
    /// Those that a plan can name, in order.
    pub const ALL: [(Mount, &str); 6] = [
        (Mount::Trusted, "trusted"),
        (Mount::Allowed, "allowed"),
        (Mount::Encrypted, "encrypted"),
        (Mount::Tmpfs, "tmpfs"),
        (Mount::Unlisted, "unlisted"),
        (Mount::Absent, "absent"),
    ];

    /// Whether each process has a view of its own of an open file's contents.
    pub fn is_private(self) -> bool {
        matches!(self, Mount::Encrypted | Mount::Tmpfs)
    }
}

/// A runtime brings its own build of these, for which the machine's stand in.
const GLIBC: &str = "ld-linux-x86-64.so.2 libanl.so.1 libc.so.6 libdl.so.2 libm.so.6 \
    libmvec.so.1 libnsl.so.1 libnss_compat.so.2 libnss_dns.so.2 libnss_files.so.2 \
    libpthread.so.0 libresolv.so.2 librt.so.1 libutil.so.1";

pub(crate) fn parts(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|p| !p.is_empty())
}

/// The path that `name` leads to from `directory`, with no regard to links.
pub fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    let start = if name.starts_with(b"/") {
        b""
    } else {
        directory
    };
    let mut path = Vec::new();
    for part in parts(start).chain(parts(name)) {
        match part {
            b"." => {}
            b".." => path.truncate(path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            _ => path.extend(b"/".iter().chain(part)),
        }
    }
    if path.is_empty() { b"/".to_vec() } else { path }
}

/// The path itself, and then each folder above it.
pub(crate) fn upwards(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    core::iter::successors(Some(path), |path| {
        let slash = path.iter().rposition(|&byte| byte == b'/')?;
        (path.len() > 1).then(|| &path[..slash.max(1)])
    })
}

/// Whether `path` is one of the `patterns`, or a folder on the way to one. The patterns are apart
/// by spaces. In a part of one, `|` divides choices and a last `#` is a number. `*` is any rest.
pub(crate) fn is_among(patterns: &str, path: &[u8]) -> bool {
    let fits = |choice: &str, part: &[u8]| match choice.strip_suffix('#') {
        Some(stem) => (part.strip_prefix(stem.as_bytes()))
            .is_some_and(|number| !number.is_empty() && number.iter().all(u8::is_ascii_digit)),
        None => choice.as_bytes() == part,
    };
    patterns.split_whitespace().any(|pattern| {
        let mut wanted = pattern.split('/').skip(1).peekable();
        parts(path).all(|part| {
            wanted.peek() == Some(&"*")
                || (wanted.next()).is_some_and(|w| w.split('|').any(|choice| fits(choice, part)))
        })
    })
}

impl Plan<'_> {
    fn entry(&self, path: &[u8]) -> Option<Mount> {
        let index = self.files.binary_search_by_key(&path, |entry| entry.0);
        index.ok().map(|index| self.files[index].1)
    }

    pub fn mount(&self, path: &[u8]) -> Mount {
        let found = upwards(path).find_map(|path| match path {
            b"/proc" | b"/sys" | b"/dev" => Some(Mount::Pseudo),
            _ => self.entry(path),
        });
        let name = parts(path).next_back();
        match found.unwrap_or(Mount::Absent) {
            Mount::Absent | Mount::Unlisted
                if GLIBC.split(' ').any(|own| Some(own.as_bytes()) == name) =>
            {
                Mount::Trusted
            }
            mount => mount,
        }
    }

    /// Whether the plan names `path` or something below it, so that the runtime makes it exist.
    pub(crate) fn leads_to_entry(&self, path: &[u8]) -> bool {
        let folder = [path.strip_suffix(b"/").unwrap_or(path), b"/"].concat();
        let first = self.files.partition_point(|entry| entry.0 < &folder[..]);
        let below = self.files[first..].iter();
        let below = below.take_while(|entry| entry.0.starts_with(&folder));
        let mut mounts = below.map(|entry| entry.1).chain(self.entry(path));
        path == b"/" || mounts.any(|mount| mount != Mount::Absent)
    }

    pub(crate) fn on_one_mount(&self, paths: [&[u8]; 2]) -> bool {
        let [first, second] = paths.map(|path| {
            let point = upwards(path).find(|above| self.mount_points.contains(above));
            (point, Some(self.mount(path)).filter(|m| m.is_private()))
        });
        first == second
    }
}
