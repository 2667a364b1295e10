//! Numbers of the Linux x86-64 ABI, since this crate cannot depend on libc.

pub const ENOENT: u16 = 2;
pub const EAGAIN: u16 = 11;

pub const CLONE_THREAD: u32 = 0x1_0000;
pub const AT_REMOVEDIR: u32 = 0x200;
pub const O_TRUNC: u32 = 0x200;
pub const IOV_MAX: u64 = 1024;

pub const F_SETFL: u32 = 4;
/// `F_GETLK`, `F_SETLK` and `F_SETLKW`.
pub const F_LOCKS: [u32; 3] = [5, 6, 7];
pub const FIONREAD: u32 = 0x541b;
pub const FIONBIO: u32 = 0x5421;
/// `SOL_SOCKET` and `SO_ERROR`, as `Call::detail` packs them.
pub const SOCKET_ERROR: u32 = 1 << 16 | 4;

pub const FUTEX_WAIT_BITSET: u32 = 9;
/// `WAIT`, `WAIT_BITSET`, and the priority-inheriting operations that can sleep.
pub const FUTEX_WAITS: [u32; 5] = [0, FUTEX_WAIT_BITSET, 6, 11, 13];
pub const FUTEX_PRIORITY_INHERITING: [u32; 6] = [6, 7, 8, 11, 12, 13];

pub const PROT_READ_WRITE: u32 = 3;
// The flags of `mmap` are shifted as `Call::detail` packs them.
pub const MAP_SHARED: u32 = 1 << 8;
pub const MAP_FIXED: u32 = 0x10 << 8;
pub const MAP_NORESERVE: u32 = 0x4000 << 8;
pub const MAP_STACK: u32 = 0x2_0000 << 8;

pub const MADV_DONTNEED: u32 = 4;
/// `MADV_REMOVE`; `DONTFORK`, `DONTDUMP` and `WIPEONFORK`, each with its opposite; `HWPOISON`.
pub const MADV_BEYOND_GRAMINE: [u32; 8] = [9, 10, 11, 16, 17, 18, 19, 100];
