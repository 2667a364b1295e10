//! Another process that runs under this interposer.

use alloc::format;

use linux_raw_sys::auxvec::AT_ENTRY;
use linux_raw_sys::general::{AT_FDCWD, O_CLOEXEC, O_RDONLY};

use crate::base::os::user::{self, Plain};
use crate::base::os::{self, Descriptor, sys};

pub struct Peer {
    pid: u32,
    /// From an address in this process's interposer to the same thing in the peer's.
    shift: u64,
}

/// Where the kernel started a process. It keeps its own copy, which the loader does not change.
fn entry_point(process: impl core::fmt::Display) -> Option<u64> {
    let file = open(&format!("/proc/{process}/auxv\0"), O_RDONLY)?;
    let mut pairs = [[0u64; 2]; 64];
    sys!(pread64, file.0, &raw mut pairs, size_of_val(&pairs), 0);
    let entry = pairs.iter().find(|[key, _]| *key == u64::from(AT_ENTRY));
    entry.map(|[_, value]| *value)
}

fn open(path: &str, flags: u32) -> Option<Descriptor> {
    let result = sys!(openat, AT_FDCWD, path.as_ptr(), flags | O_CLOEXEC);
    os::checked(result).ok().map(Descriptor)
}

fn executable(process: impl core::fmt::Display) -> Option<[u64; 2]> {
    let status = os::status(open(&format!("/proc/{process}/exe\0"), O_RDONLY)?.0).ok()?;
    Some([status.st_dev, status.st_ino])
}

/// Whether the process or thread runs under the interposer, as far as this one may know.
pub fn is_interposed(pid: u32) -> bool {
    executable(pid).is_some_and(|file| Some(file) == executable("thread-self"))
}

impl Peer {
    pub fn find(pid: u32) -> Option<Self> {
        let shift = entry_point(pid)?.wrapping_sub(entry_point("thread-self")?);
        is_interposed(pid).then_some(Self { pid, shift })
    }

    /// Its memory as a file, through which a page can be reached whatever its protection.
    pub fn memory(&self, flags: u32) -> Option<Descriptor> {
        open(&format!("/proc/{}/mem\0", self.pid), flags)
    }

    pub fn read<T: Plain>(&self, address: u64, items: &mut [T]) -> Option<()> {
        let bytes = size_of_val(items) as u64;
        let (here, there) = ([items.as_mut_ptr() as u64, bytes], [address, bytes]);
        let (here, there) = (&raw const here, &raw const there);
        (sys!(process_vm_readv, self.pid, here, 1, there, 1, 0) as u64 == bytes).then_some(())
    }

    /// Its copy of the static that is at `address` here.
    pub fn read_static<T: Plain>(&self, address: u64) -> Option<T> {
        let mut value = [user::zeroed()];
        self.read(address.wrapping_add(self.shift), &mut value)?;
        value.into_iter().next()
    }
}
