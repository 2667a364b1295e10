//! What Linux runs and touches in each call, apart from the copy of its payload.
//!
//! Counted by benchmarks/syscalls.py in Debian 12's Linux 6.1.195 for x86-64, over TCP.
//!
//! It followed every instruction in QEMU, with the mitigations for speculation off. The peer's
//! receiving is left out, and so is a network card's driver. We count an x86 instruction as one of
//! the chip's, and treat the data as each worker's own, so workers never contend for the kernel's
//! locks.
//!
//! A server's request runs 22,473 instructions in 72 KB of code, which overflows a core's 32 KB
//! instruction cache, and nothing prefetches. A responder on another core brings a second cache, so
//! an enclave can beat no enclave while there are spare cores. With `core.l1i_bytes=128K` that lead
//! is gone. The same overflow, and the copies of a page, make the baseline miss its L1s on 81% of
//! line accesses. Going through a line is one access, however many instructions or words it holds,
//! so that is 117 misses in 1,000 instructions.

/// The unit of the footprints.
pub const LINE_BYTES: u64 = 64;

/// Each footprint is its lines, and those of them that no call before it in the table has used.
#[derive(Clone, Copy)]
pub struct Path {
    pub name: &'static str,
    pub instructions: u64,
    pub code: [u64; 2],
    pub data: [u64; 2],
    /// The lines of `data` that it writes.
    pub written: u64,
}

const fn path(
    name: &'static str,
    instructions: u64,
    code: [u64; 2],
    data: [u64; 2],
    written: u64,
) -> Path {
    Path {
        name,
        instructions,
        code,
        data,
        written,
    }
}

/// The file has 16 KB. The first `send` is of a header, and the second of that file.
pub const SERVER: [Path; 10] = [
    path("lseek", 377, [46, 46], [24, 24], 9),
    path("read", 2744, [147, 109], [76, 55], 28),
    path("fstat", 900, [95, 57], [62, 24], 15),
    path("open", 3392, [306, 271], [135, 77], 46),
    path("close", 1195, [137, 75], [74, 19], 30),
    path("ioctl", 750, [87, 44], [52, 23], 21),
    path("recv", 1529, [157, 101], [87, 36], 34),
    path("send", 5220, [495, 412], [177, 100], 76),
    path("send", 5466, [518, 30], [183, 11], 80),
    path("accept", 2906, [222, 114], [157, 88], 66),
];

/// Each moves 2 KB.
pub const DATABASE: [Path; 2] = [
    path("read", 1782, [187, 187], [102, 102], 36),
    path("send", 5424, [512, 441], [181, 103], 80),
];
