//! The events of a profile. All times are native nanoseconds, less the recorder's own cost.

use alloc::vec::Vec;

use crate::Call;

/// What a thread did in user mode since its previous event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// CPU time, page faults and vDSO calls included.
    pub user_ns: u64,
    /// Time spent ready to run with no core, here or in the call that follows.
    pub preempted_ns: u64,
    /// Clock reads that the vDSO served.
    pub clock_reads: u32,
}

/// Why a call was off the processor. The numbers are part of the profile format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Wait {
    /// It did not block.
    #[default]
    None = 0,
    /// For another thread of the job: a futex, a pipe, a child's exit.
    Peer = 1,
    /// For a sleep or a timeout to run out.
    Timer = 2,
    /// For the world outside the job: a client, a remote server, a terminal, a signal.
    External = 3,
    /// For storage.
    Disk = 4,
}

impl Wait {
    /// Every reason, indexed by its number.
    pub const ALL: [Wait; 5] = [
        Wait::None,
        Wait::Peer,
        Wait::Timer,
        Wait::External,
        Wait::Disk,
    ];
}

/// Where a call's time went, and what it depended on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// What came before the call.
    pub work: Work,
    /// CPU time in the call.
    pub kernel_ns: u64,
    /// Time asleep in the call.
    pub blocked_ns: u64,
    pub wait: Wait,
    /// The call cannot return before another thread's call, this many events back, has taken
    /// effect; 0 for none. It is set whether or not this call blocked: a read from a pipe names the
    /// write that supplied its last byte, a write the read that made room for the previous one, a
    /// futex wait or a poll its waker, `wait4` the child's `ThreadEnd`.
    pub after: u64,
}

/// An estimate of accesses to pages last used between `from_pages` and `to_pages` other pages ago.
/// A memory of at most `from_pages` misses them all, and one of at least `to_pages` misses none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reuse {
    pub from_pages: u64,
    pub to_pages: u64,
    pub count: u64,
}

/// Where an event's reuses began, and which of them wrote.
///
/// A visit lasts from the access that is counted until the page leaves the sampler's window. A
/// write after a read counts when it is made, and from a smaller sample, so the writes of one event
/// can outnumber its reuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Visits {
    /// They began in the page's first or last cache line, as a scan's do.
    pub at_edge: u64,
    /// Those of them that wrote to the page, at once or after reading it.
    pub edge_writes: u64,
    /// They began elsewhere and wrote to the page.
    pub scattered_writes: u64,
}

impl core::ops::AddAssign for Visits {
    fn add_assign(&mut self, other: Self) {
        self.at_edge += other.at_edge;
        self.edge_writes += other.edge_writes;
        self.scattered_writes += other.scattered_writes;
    }
}

/// One fault on a sampled page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Touch {
    /// Which run of `2^level` pages it stands for. In a profile this is no address: the runs are
    /// numbered so that the first that a program touches is [`Touch::origin`].
    pub page: u64,
    pub level: u8,
    /// The page had not been touched since it was mapped.
    pub first: bool,
    /// The thread had just touched the runs before it, in order.
    pub in_scan: bool,
}

impl Touch {
    /// At this level one page stands for the largest address space.
    pub const LAST_LEVEL: u8 = 44;

    pub fn origin(level: u8) -> u64 {
        1 << (Self::LAST_LEVEL - level)
    }
}

/// Faults on mapped files that missed the page cache. They are counted, not sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MappedReads {
    pub faults: u64,
    /// What the disk delivered, read-ahead included.
    pub bytes: u64,
}

/// Page accesses of a thread, scaled up from the sample. They belong to the work between its
/// previous `Pages` event and this one, which is at most a few tens of milliseconds of CPU time.
/// Distances count the pages of the thread's own process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pages {
    /// Pages touched for the first time since they were mapped.
    pub first_touches: u64,
    pub reuses: Vec<Reuse>,
    /// `None` where the recorder could not tell, as in format 1.
    pub visits: Option<Visits>,
    /// The faults themselves, in order and not scaled up. Where they were many, only the earliest.
    pub trace: Vec<Touch>,
    /// None in format 1.
    pub mapped_reads: MappedReads,
}

/// One entry of a profile. Events are in the order in which they took effect, so whatever an event
/// depends on comes before it. Threads and processes are numbered from 0 in order of appearance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// `after` counts events back to the `clone` that made the thread; 0 for the job's first.
    ThreadStart {
        thread: u32,
        process: u32,
        after: u64,
    },
    /// Every thread has one, also a thread that was killed.
    ThreadEnd {
        thread: u32,
    },
    Call {
        thread: u32,
        call: Call,
        timing: Timing,
    },
    /// Work with no call after it. A thread that only computes has one every 20 ms or so.
    Compute {
        thread: u32,
        work: Work,
    },
    Pages {
        thread: u32,
        pages: Pages,
    },
    /// The load starts. Only a job with a load has a window.
    WindowStart,
    WindowEnd,
}
