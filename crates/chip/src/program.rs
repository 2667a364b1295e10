//! What a workload gives each worker: a stream of steps that says nothing of the design.

/// A byte in the one address space that all threads share.
pub type Address = u64;

/// What workers share lies below this address. From here on each has a region of its own.
pub const PRIVATE: Address = 1 << 40;

/// A region has two to this power bytes. From [`private`] on, half as many are the workload's.
/// The calling protocol's flag and buffer follow them.
pub const REGION_SHIFT: u32 = 32;

/// Each worker's data starts this many lines further into its region than the last one's, so that
/// they do not all use the same sets and slices. Any odd number of that size would do.
const STAGGER: u64 = 1237;
/// The step wraps at this many bytes, so that with long lines the last worker's data and flag still
/// lie in its own region.
const STAGGER_BYTES: u64 = 1 << 17;

/// Where a worker's own data starts.
pub const fn private(worker: usize, line_bytes: u64) -> Address {
    PRIVATE + worker as u64 * ((1 << REGION_SHIFT) + STAGGER * line_bytes % STAGGER_BYTES)
}

/// The size of one instruction.
pub const INSTRUCTION_BYTES: u64 = 4;

/// Bytes that lie together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Address,
    pub bytes: u64,
}

impl Span {
    pub const fn new(start: Address, bytes: u64) -> Self {
        Span { start, bytes }
    }

    pub const fn end(self) -> Address {
        self.start + self.bytes
    }
}

/// What a core executes. Reads, writes and copies take one load or store for each word, from a
/// loop too small to miss in the instruction cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Instructions that touch no data. They are fetched in order from `code`, round and round.
    Run {
        code: Span,
        instructions: u64,
    },
    /// Such instructions, spread evenly over `code`: a path that skips most of what lies beside it,
    /// and enters each line once.
    Pass {
        code: Span,
        instructions: u64,
    },
    Read(Span),
    Write(Span),
    Copy {
        from: Span,
        to: Address,
    },
}

/// A syscall.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// Its name on the timeline.
    pub name: &'static str,
    /// Whether it leaves the enclave. If not, the worker runs `kernel` itself in every design.
    pub crosses: bool,
    /// The worker's memory that goes out with the call.
    pub arguments: Span,
    /// The worker's memory that the call fills.
    pub results: Span,
    /// The kernel's side. It names `arguments` and `results` by the worker's own addresses; a
    /// design that copies them redirects each span that starts inside one to the copy.
    pub kernel: Vec<Op>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The application's own work.
    Op(Op),
    /// Takes the spin lock at this address.
    Lock(Address),
    Unlock(Address),
    Call(Call),
    /// A request has been served.
    Served,
}

/// One worker's steps, made as they are needed.
pub trait Program {
    /// Appends the next few steps, such as one request's. Appending nothing ends the worker.
    fn refill(&mut self, steps: &mut Vec<Step>);

    /// How many [`Step::Served`] there will be in all.
    fn requests(&self) -> u64;
}

/// A fixed list of steps.
impl Program for Vec<Step> {
    fn refill(&mut self, steps: &mut Vec<Step>) {
        steps.append(self);
    }

    fn requests(&self) -> u64 {
        self.iter().filter(|step| **step == Step::Served).count() as u64
    }
}

/// Which calls leave the enclave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Boundary {
    /// All of them.
    #[default]
    Sgx,
    /// Those that reach a device.
    Sev,
}

/// What a workload needs to know of the run.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub workers: usize,
    pub boundary: Boundary,
    pub seed: u64,
    pub line_bytes: u64,
    /// What one load or store moves.
    pub word_bytes: u64,
}

impl Setup {
    /// A worker's part of `requests`. Parts differ by one at most, and add up to the whole.
    pub fn share(&self, requests: u64, worker: usize) -> u64 {
        let workers = self.workers as u64;
        requests / workers + u64::from((worker as u64) < requests % workers)
    }
}
