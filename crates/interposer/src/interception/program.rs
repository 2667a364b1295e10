//! Finding the files that make up a program, by the kernel's rules.

use alloc::boxed::Box;

use alloc::vec::Vec;

use enclavelab_interposer_logic::script;
use linux_raw_sys::general::{
    AT_EACCESS, AT_EMPTY_PATH, AT_FDCWD, O_NONBLOCK, O_RDONLY, S_IFMT, S_IFREG, S_ISGID, S_ISUID,
    X_OK,
};

use crate::base::os::{self, Descriptor, sys};
use crate::interception::elf;

/// The kernel reads this much of a script's first line, and follows this many interpreters.
const HEAD_BYTES: usize = 256;
const MOST_SCRIPTS: usize = 4;

pub struct Program {
    pub executable: Descriptor,
    pub linker: Option<Descriptor>,
    /// For a script, what goes before its name: interpreters and their arguments, zero-terminated.
    interpreters: Vec<Vec<u8>>,
}

impl Program {
    /// `None` unless the interposer can run it just as the kernel would.
    pub fn open(directory: u64, path: u64, flags: u32) -> Option<Self> {
        let mut executable = open_executable(directory, path, flags)?;
        let mut interpreters = Vec::new();
        for _ in 0..=MOST_SCRIPTS {
            let mut head = [0; HEAD_BYTES];
            os::checked(sys!(
                pread64,
                executable.0,
                head.as_mut_ptr(),
                HEAD_BYTES,
                0
            ))
            .ok()?;
            let Some(line) = head.strip_prefix(b"#!") else {
                return Self::binary(executable, interpreters);
            };
            interpreters.splice(0..0, script::interpreter(line)?);
            executable = open_executable(AT_FDCWD as u64, interpreters[0].as_ptr() as u64, 0)?;
        }
        None
    }

    fn binary(executable: Descriptor, interpreters: Vec<Vec<u8>>) -> Option<Self> {
        if raises_privileges(&executable) {
            return None;
        }
        let mut linker = None;
        if let Some(path) = elf::read(executable.0)?.linker_path() {
            let file = open_executable(AT_FDCWD as u64, path.as_ptr() as u64, 0)?;
            elf::read(file.0)?;
            linker = Some(file);
        }
        Some(Self {
            executable,
            linker,
            interpreters,
        })
    }

    pub fn is_script(&self) -> bool {
        !self.interpreters.is_empty()
    }

    /// For a script, its interpreter's `argv`: the pointers, then the strings that are new.
    pub fn script_arguments(&self, name: &[u8], original: &[u64]) -> Option<Box<[u64]>> {
        if !self.is_script() {
            return None;
        }
        Some(script::arguments(&self.interpreters, name, original))
    }

    pub fn into_descriptors(self) -> (Descriptor, Option<Descriptor>) {
        (self.executable, self.linker)
    }
}

fn open_executable(directory: u64, path: u64, flags: u32) -> Option<Descriptor> {
    // Opening a device or a pipe can have effects, so its kind is checked first.
    let mut status: linux_raw_sys::general::stat = os::user::zeroed();
    os::checked(sys!(newfstatat, directory, path, &raw mut status, 0)).ok()?;
    if status.st_mode & S_IFMT != S_IFREG {
        return None;
    }
    let file =
        Descriptor(os::checked(sys!(openat, directory, path, O_RDONLY | O_NONBLOCK | flags)).ok()?);
    (sys!(
        faccessat2,
        file.0,
        c"".as_ptr(),
        X_OK,
        AT_EACCESS | AT_EMPTY_PATH
    ) == 0)
        .then_some(file)
}

fn raises_privileges(file: &Descriptor) -> bool {
    let Ok(status) = os::status(file.0) else {
        return true;
    };
    let user = sys!(geteuid);
    (status.st_mode & S_ISUID != 0 && user != status.st_uid.into())
        || (status.st_mode & S_ISGID != 0 && sys!(getegid) != status.st_gid.into())
        || (user != 0 && sys!(fgetxattr, file.0, c"security.capability".as_ptr(), 0, 0) > 0)
}
