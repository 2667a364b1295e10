//! The paths that a program names, each with a number and what was done to it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;

use enclavelab_events::Kind;

use crate::devices::Dirty;
use crate::space::Origin;

/// Later paths get the number 0, and no name.
pub const MAX_PATHS: u32 = 250_000;

#[derive(Clone, Copy)]
pub struct Status {
    pub directory: bool,
    pub size: u64,
}

/// Looks at a path that a call has found, without the call saying what it is.
type Probe = Box<dyn Fn(&[u8]) -> Option<Status>>;

#[derive(Clone, Default)]
pub struct File {
    pub path: Rc<[u8]>,
    pub kind: Kind,
    pub found: bool,
    pub exists: bool,
    pub size: u64,
    pub peak_size: u64,
    pub opened: bool,
    pub writable: bool,
    pub written: bool,
    pub created: bool,
    pub removed: bool,
    pub mapped: bool,
    pub executed: bool,
    pub listed: bool,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub dirty: Dirty,
}

impl File {
    pub fn resize(&mut self, size: u64) {
        self.size = size;
        self.peak_size = self.peak_size.max(size);
    }

    pub fn origin(&self) -> Origin {
        let name = self
            .path
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        let is = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
        };
        if is(&["ld-linux", "ld-2."]) {
            Origin::Linker
        } else if is(&[
            "libc.so",
            "libc-2.",
            "libpthread",
            "librt.so",
            "librt-2.",
            "ld-musl",
        ]) {
            Origin::CLibrary
        } else {
            Origin::Program
        }
    }
}

pub struct Paths {
    pub files: Vec<File>,
    pub overflowed: bool,
    numbers: BTreeMap<Rc<[u8]>, u32>,
    probe: Probe,
    buffer: Vec<u8>,
}

impl Paths {
    pub fn new(probe: impl Fn(&[u8]) -> Option<Status> + 'static) -> Self {
        let unnamed = File {
            kind: Kind::File,
            ..File::default()
        };
        Self {
            files: vec![unnamed],
            overflowed: false,
            numbers: BTreeMap::new(),
            probe: Box::new(probe),
            buffer: Vec::new(),
        }
    }

    pub fn file(&mut self, number: u32) -> &mut File {
        &mut self.files[number as usize]
    }

    /// The number of `path`, taken from the directory `base`. `..` is resolved by its spelling.
    pub fn number(&mut self, base: u32, path: &[u8]) -> u32 {
        let absolute = &mut self.buffer;
        absolute.clear();
        if !path.starts_with(b"/") {
            let base = &self.files[base as usize].path;
            absolute.extend(base.strip_suffix(b"/").unwrap_or(base));
        }
        for part in path.split(|&byte| byte == b'/') {
            match part {
                b"" | b"." => {}
                b".." => {
                    absolute.truncate(absolute.iter().rposition(|&byte| byte == b'/').unwrap_or(0))
                }
                _ => absolute.extend([b"/", part].into_iter().flatten()),
            }
        }
        if absolute.is_empty() {
            absolute.push(b'/');
        }
        if let Some(&number) = self.numbers.get(absolute.as_slice()) {
            return number;
        }
        let number = self.files.len() as u32;
        if number > MAX_PATHS {
            self.overflowed = true;
            return 0;
        }
        let path: Rc<[u8]> = absolute.as_slice().into();
        self.numbers.insert(path.clone(), number);
        self.files.push(File {
            kind: kind_by_place(&path),
            path,
            ..File::default()
        });
        number
    }

    /// Notes that a call found the path. `status` is what it is, if the call says.
    pub fn found(&mut self, number: u32, status: Option<Status>) -> &mut File {
        let file = &mut self.files[number as usize];
        if let Some(status) =
            status.or_else(|| (!file.found).then(|| (self.probe)(&file.path)).flatten())
        {
            if matches!(file.kind, Kind::File | Kind::Directory) {
                file.kind = if status.directory {
                    Kind::Directory
                } else {
                    Kind::File
                };
            }
            file.resize(if status.directory { 0 } else { status.size });
        }
        (file.found, file.exists) = (true, true);
        file
    }
}

fn kind_by_place(path: &[u8]) -> Kind {
    let under = |top: &[u8]| {
        path.strip_prefix(top)
            .is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    };
    if under(b"/proc") || under(b"/sys") {
        Kind::Proc
    } else if under(b"/dev") && !under(b"/dev/shm") {
        Kind::Device
    } else {
        Kind::File
    }
}
