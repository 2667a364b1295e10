//! What is known about a whole run without reading its events.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The job, the machine and what was measured from outside. Python owns its shape.
    pub run: serde_json::Value,
    pub events: u64,
    pub threads: u32,
    /// The whole run.
    pub whole: Totals,
    /// The load's window, if there was a load.
    pub window: Option<Totals>,
    pub sizing: Sizing,
    pub sampling: Sampling,
    /// Indexed by `Object::path`. Entry 0 is empty.
    pub files: Vec<FileUse>,
    /// Indexed by the process number.
    pub processes: Vec<ProcessUse>,
    /// `None` in a profile that lacks the field, where its events can still tell.
    pub shared_files: Option<Vec<SharedFile>>,
    /// Calls have their routes and their bytes for the disk, as they do not in format 1.
    pub sees_devices: bool,
    /// What the recorder could not see.
    pub gaps: Vec<Gap>,
    /// Where in the file the stacks are, if it has any.
    pub stacks_at: Option<u64>,
}

impl Summary {
    /// How many threads could run at once on the recording machine.
    pub fn processors(&self) -> Option<usize> {
        let count = |name| self.run["machine"][name].as_u64();
        let each = count("threads_per_core").unwrap_or(1).max(1);
        Some(count("cores")?.saturating_mul(each) as usize)
    }

    /// The share of the waits for storage that is taken to be queueing for a core.
    ///
    /// It grows from none to all of the excess as preemption goes from 3% to 10% of the CPU time,
    /// or as other jobs go from 50% to 70% of the processor time that this one left. A thread that
    /// mostly sleeps is seldom preempted, however long it queues.
    pub fn queued_disk_share(&self) -> f64 {
        let totals = self.window.as_ref().unwrap_or(&self.whole);
        let cpu_ns = (totals.user_ns as f64 + totals.kernel_ns as f64).max(1.0);
        let preempted = (totals.preempted_ns as f64 / cpu_ns - 0.03) / 0.07;
        let crowded = (self.run["crowding"].as_f64().unwrap_or(0.0) - 0.5) / 0.2;
        let excess = totals.disk_excess_ns as f64 / totals.disk_ns.max(1) as f64;
        preempted.max(crowded).clamp(0.0, 1.0) * excess.min(1.0)
    }

    /// Whether every index into the files and the processes finds one.
    pub(crate) fn in_range(&self) -> bool {
        let named = |path: u32| (path as usize) < self.files.len().max(1);
        let totals = |totals: &Totals| {
            totals.raw_sources.iter().all(|source| named(source.path))
                && totals.ecalls.iter().all(|ecall| named(ecall.path))
        };
        let process = |process: &ProcessUse| {
            named(process.executable)
                && process.mappings.iter().all(|mapping| named(mapping.path))
                && (process.parent).is_none_or(|parent| (parent as usize) < self.processes.len())
        };
        let shared = |file: &SharedFile| {
            (file.path as usize) < self.files.len()
                && (file.processes.iter()).all(|&number| (number as usize) < self.processes.len())
        };
        self.shared_files.iter().flatten().all(shared)
            && totals(&self.whole)
            && self.window.iter().all(totals)
            && self.processes.iter().all(process)
    }
}

/// Sums over the events of a stretch of the run. Implicit calls are not counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Elapsed time, the recorder's cost included.
    pub elapsed_ns: u64,
    pub user_ns: u64,
    pub kernel_ns: u64,
    /// CPU time that the recorder added to the target. It is in no event.
    pub recorder_ns: u64,
    /// Time ready to run with no core, and time waiting for storage. 0 if the profile does not tell.
    pub preempted_ns: u64,
    pub disk_ns: u64,
    /// The part of `disk_ns` by which waits were far longer than is usual for their syscall.
    pub disk_excess_ns: u64,
    /// What was read from the disk because the page cache lacked it.
    pub missed_bytes: u64,
    pub syscalls: u64,
    pub raw_syscalls: u64,
    pub clock_reads: u64,
    pub by_syscall: Vec<SyscallUse>,
    pub raw_sources: Vec<RawSource>,
    /// One for each symbol that was named, in that order.
    pub ecalls: Vec<EcallUse>,
}

/// A named function of a shared library. A call from within another is part of that one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EcallUse {
    pub symbol: String,
    /// An index into the files; 0 if no library defined it.
    pub path: u32,
    /// The library defines it, but not as a function.
    pub is_data: bool,
    pub calls: u64,
    /// User-mode time inside. Its syscalls would run outside an enclave, so theirs is left out.
    pub cpu_ns: u64,
    pub syscalls: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SyscallUse {
    pub number: u16,
    pub name: String,
    pub calls: u64,
    pub errors: u64,
    pub bytes: u64,
    /// Of the largest call; 0 if the profile does not tell.
    pub most_bytes: u64,
    pub kernel_ns: u64,
}

/// A library or executable that makes syscalls without the C library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RawSource {
    /// An index into the files; 0 for generated code.
    pub path: u32,
    pub calls: u64,
}

/// Peaks over the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sizing {
    /// Of the largest process, since each process is an enclave of its own.
    pub peak_mapped_bytes: u64,
    /// The most memory that one process had both mapped and touched.
    pub working_set_bytes: u64,
    /// The same, summed over the processes alive at once, which share the EPC.
    pub total_working_set_bytes: u64,
    /// In one process.
    pub peak_threads: u32,
    pub peak_processes: u32,
}

/// How far the page samples can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    /// Sampled faults seen.
    pub faults: u64,
    /// The coarsest rate used: one page in this many.
    pub one_in: u32,
    /// Reuse at shorter distances than this went unseen, in at least one process.
    pub floor_pages: u64,
    /// CPU time for which the sampler rested, and whose accesses are extrapolated.
    pub extrapolated_ns: u64,
    /// Visits that write were told from those that only read, as they are not in format 1.
    pub sees_writes: bool,
    /// Page events hold their traces, as they do not in format 1.
    pub is_traced: bool,
}

/// A path that the program named, absolute but with symbolic links unresolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileUse {
    /// Bytes that are not UTF-8 are replaced.
    pub path: String,
    /// Some call found it.
    pub found: bool,
    pub directory: bool,
    /// The largest size seen.
    pub size: u64,
    pub opened: bool,
    /// Opened for writing, whether or not anything was written.
    pub writable: bool,
    /// Written, truncated, created, renamed or removed.
    pub written: bool,
    pub created: bool,
    pub removed: bool,
    pub mapped: bool,
    /// Mapped as code.
    pub executed: bool,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// For a directory that was listed, the size of each regular file in it.
    pub listed_sizes: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessUse {
    pub parent: Option<u32>,
    /// The last executable that it ran, as an index into the files.
    pub executable: u32,
    pub peak_mapped_bytes: u64,
    pub working_set_bytes: u64,
    pub peak_threads: u32,
    pub threads_created: u32,
    pub peak_brk_bytes: u64,
    /// The deepest that its main thread's stack was at a syscall.
    pub peak_stack_bytes: u64,
    pub highest_descriptor: u32,
    /// Anonymous or file memory mapped shared and writable when it forked.
    pub shared_at_fork_bytes: u64,
    /// What it inherited of such memory, unless it went on to `exec`. `None` if that was not kept.
    pub shared_with_parent: Option<Vec<Mapping>>,
    /// The largest mappings at the peak, with equal ones counted together.
    pub mappings: Vec<Mapping>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mapping {
    /// The size of each.
    pub bytes: u64,
    pub count: u32,
    /// `mmap`'s protection and flags.
    pub protection: u32,
    pub flags: u32,
    /// An index into the files; 0 for anonymous memory.
    pub path: u32,
}

/// A process used a file in a way that depends on what another had done to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedFile {
    /// An index into the files.
    pub path: u32,
    pub through: Through,
    /// The use was a write, and not a read.
    pub writes: bool,
    /// The first time that it happened: the process that went first, and the one that depended on it.
    pub processes: [u32; 2],
}

/// What the kernel kept in step between two processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Through {
    /// The position of an inherited descriptor, or one that was sought from a changed end.
    Position,
    /// The size, which had changed since the process that appends first looked the file up.
    Size,
    /// Contents that changed while the file was open, or whose writer still had it open, unsynced.
    Cache,
    /// Contents that the process neither wrote nor had open when it was forked.
    Contents,
    /// Both had it mapped shared, and one of them for writing.
    Mapping,
}

/// Something that the profile lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Gap {
    /// A child ran natively: it is setuid, unreadable or not an x86-64 program.
    UnrecordedChild { path: u32 },
    /// The program submitted I/O through io_uring, where no syscall shows it.
    IoUring,
    /// Page sampling stopped early, because the kernel touches this program's memory unannounced.
    SamplingStopped,
    /// There were more distinct paths than a profile holds; the rest have no name.
    PathLimit { limit: u32 },
}
