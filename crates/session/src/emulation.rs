//! The part of a session that the emulator uses: its settings going in, and its counts coming out.

use core::cell::UnsafeCell;
use core::ops::AddAssign;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use enclavelab_costs::{Costs, EpcPages, FileKind, Settings};

/// Processes that share the EPC. Any more each get what the others have left.
pub const EPC_USERS: usize = 1024;
const MOUNT_BYTES: usize = 64 * 1024;

/// Written once, before the target starts.
#[repr(C)]
pub struct Plan {
    pub settings: Settings,
    /// Whether cache misses come from hardware counters, through [`Emulation::cache_misses`].
    pub counts_cache_misses: bool,
    /// Only what the target puts inside with its [`marks`](crate::marks) pays.
    pub ported: bool,
    /// Each a kind's number plus 1, a path, and a zero byte.
    mounts: [u8; MOUNT_BYTES],
}

impl Plan {
    /// `None` if the mounts do not fit.
    pub fn new<'a>(
        settings: Settings,
        counts_cache_misses: bool,
        mounts: impl IntoIterator<Item = (&'a str, FileKind)>,
    ) -> Option<Self> {
        let mut plan = Self {
            settings,
            counts_cache_misses,
            ported: false,
            mounts: [0; MOUNT_BYTES],
        };
        let mut room = plan.mounts.iter_mut();
        for (path, kind) in mounts {
            for byte in [kind as u8 + 1].into_iter().chain(path.bytes()).chain([0]) {
                *room.next()? = byte;
            }
        }
        Some(plan)
    }

    pub fn mounts(&self) -> impl Iterator<Item = (&str, FileKind)> {
        self.mounts.split(|&byte| byte == 0).map_while(|entry| {
            let (&kind, path) = entry.split_first()?;
            Some((
                str::from_utf8(path).ok()?,
                *FileKind::ALL.get(usize::from(kind) - 1)?,
            ))
        })
    }
}

#[repr(C)]
pub struct Emulation {
    /// Without it the session records.
    pub enabled: AtomicBool,
    pub plan: UnsafeCell<Plan>,
    /// What the interposer adds to a call, and a trap to that, in ticks.
    pub call_ticks: AtomicU64,
    pub trap_ticks: AtomicU64,
    /// Misses that the counters have seen and no thread has paid for yet.
    pub cache_misses: AtomicU64,
    /// The tick at which the encryption engine will have done all that it has been asked.
    pub engine_free_at: AtomicU64,
    /// The device and inode behind the first program's standard streams.
    pub console: [[AtomicU64; 2]; 3],
    /// The processors that the first program was allowed.
    pub processors: [AtomicU64; 16],
    /// Groups of workers that `sse-software` has given a responder.
    pub groups: AtomicU32,
    /// A process id in the high half, and the pages that it has touched.
    pub epc_users: [AtomicU64; EPC_USERS],
    pub peak_mapped_bytes: AtomicU64,
    /// Threads that are in the middle of paying for something large, such as a `fork`.
    pub long_payments: AtomicU32,
    /// The most in any one process.
    pub peak_workers: AtomicU32,
    pub peak_responders: AtomicU32,
    /// Some process had to stop sampling its pages.
    pub sampling_stopped: AtomicBool,
    /// Some child ran natively, because it could not be loaded.
    pub escaped: AtomicU32,
    /// In a guest: by processor, the tick at which the latest call began.
    pub busy_at: [AtomicU64; 1024],
    /// The tick of the latest write whose reader is in the guest.
    pub local_write_at: AtomicU64,
    pub accepted_pages: AtomicU64,
    /// A guest did I/O through io_uring, which is not charged.
    pub used_io_uring: AtomicBool,
    /// By TCP port: 1 if the job listens there, plus its own connections that wait to be accepted.
    pub ports: [AtomicU8; 1 << 16],
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Each thread adds to the ones at the end of its chunk, which are never reset.
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
            /// What was charged.
            pub added: Costs,
            /// The price of loading the first program, which is not charged.
            pub loading_ns: f64,
            /// The driver's work that prices foresee and the sampler does not see: first uses, EDMM
            /// and files held inside. That of loading the first program is apart.
            pub priced_pages: EpcPages,
            pub loading_pages: EpcPages,
            /// The target's own user time.
            pub user_ns: u64,
            /// Processes whose start was charged.
            pub forks: u64,
        }

        impl Counts {
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }
        }

        impl AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
                self.added += &other.added;
                self.loading_ns += other.loading_ns;
                self.priced_pages = self.priced_pages + other.priced_pages;
                self.loading_pages = self.loading_pages + other.loading_pages;
                self.user_ns += other.user_ns;
                self.forks += other.forks;
            }
        }
    };
}

counts! {
    syscalls,
    clock_reads,
    /// Only a ported program makes any.
    ecalls,
    ocalls,
    /// Times that a thread left the enclave, for an OCALL or to sleep.
    exits,
    /// Syscalls that a responder really made.
    delegated,
    /// OCALLs that exited because no responder took them in time.
    fallbacks,
    /// Load-backs, and first touches that found the EPC full.
    epc_faults,
    epc_evictions,
    epc_load_backs,
    epc_read_aheads,
    /// Only a guest has these four, which are as in a replay.
    halts,
    cross_wakes,
    timers,
    notifications,
}
