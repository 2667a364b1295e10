//! What the rules may ask about the process that makes a call. The defaults know nothing.

use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

use enclavelab_events::{Kind, Sysno};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    Error(u32),
    /// There is no error, and the call does what the runtime would.
    Imitated,
    /// The runtime would do something else, with no error, and the trial cannot.
    Noted,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Refusal<'a> {
    pub id: &'a str,
    pub sysno: Sysno,
    pub effect: Effect,
    pub example: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct Socket {
    pub family: u32,
    pub is_stream: bool,
    pub is_bound: bool,
    pub is_connected: bool,
}

/// A descriptor that came from the parent, and is no longer tied to the parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inherited {
    File,
    Epoll,
    EventFd,
}

/// Names a value that all the job's processes share.
#[derive(Hash)]
pub enum Key<'a> {
    /// How the job bound a UNIX socket of this name.
    UnixName(&'a [u8]),
    /// Who made this file in memory, and when.
    Maker(&'a [u8]),
    /// A process's parent, and when it forked.
    Parent(u32),
    /// Whether the job made this FIFO.
    Fifo(&'a [u8]),
    /// Who last mapped this file shared, and whether to write.
    Mapper(&'a [u8]),
    /// Whether a process has asked for shared anonymous memory.
    SharesMemory(u32),
}

pub trait Host {
    fn report(&self, refusal: Refusal);
    fn process(&self) -> u32;
    fn kind(&self, fd: u64) -> Kind;
    /// The absolute form of `name`. If that is empty, the path of `directory` itself.
    fn path(&self, directory: u64, name: &[u8]) -> Option<Vec<u8>>;
    /// The `st_mode` of what is at `path`, if anything is.
    fn mode(&self, path: &[u8], follows_link: bool) -> Option<u32>;
    /// What was last remembered, or 0.
    fn recall(&self, key: Key) -> u64;
    fn remember(&self, key: Key, value: u64);
    /// Rises each time that any process of the job asks.
    fn now(&self) -> u32;

    /// Says whether the target's memory could be read.
    fn read(&self, _address: u64, _into: &mut [u8]) -> bool {
        false
    }
    fn write(&self, _address: u64, _bytes: &[u8]) {}
    /// The address of a copy of a socket's address, which lasts until the call returns.
    fn lend(&self, _bytes: &[u8]) -> u64 {
        0
    }
    /// Tells this job from all others on the machine.
    fn job(&self) -> u32 {
        0
    }
    fn socket(&self, _fd: u64) -> Option<Socket> {
        None
    }
    fn closes_on_exec(&self, _fd: u64) -> bool {
        false
    }
    fn is_terminal(&self, _fd: u64) -> bool {
        false
    }
    fn inherited(&self, _fd: u64) -> Option<Inherited> {
        None
    }
    /// For a protected file that was open at a fork and has grown since, how many of the bytes that
    /// it had then lie after `offset`, or else after the descriptor's position.
    fn left_at_fork(&self, _fd: u64, _offset: Option<u64>) -> Option<u64> {
        None
    }
    /// Whether the process has a file open that has been removed from `folder`.
    fn holds_removed_file(&self, _folder: &[u8]) -> bool {
        false
    }
    fn has_thread(&self, _id: u32) -> bool {
        true
    }
    fn is_alive(&self, _process: u32) -> bool {
        true
    }
    fn process_group(&self) -> u32 {
        0
    }
}

/// 64-bit FNV-1a, but never 0.
pub fn hash(value: impl Hash) -> u64 {
    struct Fnv(u64);
    impl Hasher for Fnv {
        fn write(&mut self, bytes: &[u8]) {
            for &byte in bytes {
                self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        }
        fn finish(&self) -> u64 {
            self.0.max(1)
        }
    }
    let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
    value.hash(&mut hasher);
    hasher.finish()
}
