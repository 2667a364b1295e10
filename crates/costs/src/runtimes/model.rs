//! What a runtime's model must say, and the state that it keeps.

use enclavelab_events::Call;

use crate::bill::Bill;
use crate::class::Class;
use crate::heap::Heap;
use crate::modes::choices;
use crate::protected::ProtectedFiles;
use crate::{Calling, Files, Settings, Technology};

/// A value of the type is what only this runtime remembers about an enclave. Each new enclave
/// starts with the default.
pub(crate) trait RuntimeModel: Default {
    const CAPABILITIES: Capabilities;

    /// One exit and the re-entry after it.
    fn exit_ns(settings: &Settings) -> f64;

    /// For a syscall as a whole. `Price::unsupported` also knows single operations.
    fn support(_number: u16) -> Support {
        Support::Implemented
    }

    fn price(
        enclave: &mut Enclave<Self>,
        bill: &mut Bill<'_>,
        class: Class,
        call: &Call,
        files: &Files,
    );
}

/// What a runtime remembers about an enclave, for all the processes in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Enclave<Own> {
    pub heap: Heap,
    pub protected: ProtectedFiles,
    /// It was built for a fork.
    pub is_child: bool,
    pub own: Own,
}

impl<Own: Default> Enclave<Own> {
    /// A new enclave gets its parent's memory and open files, but none of its caches.
    pub fn fork(&self) -> Self {
        Self {
            heap: self.heap.fork(),
            protected: self.protected.fork(),
            is_child: true,
            own: Own::default(),
        }
    }
}

choices! {
    /// Whether a runtime has a syscall.
    Support {
        Implemented "implemented",
        /// It answers ENOSYS, and the C library then does the same by other calls.
        Fallback "fallback",
        /// It answers ENOSYS, and the program sees that.
        Missing "missing",
    }
}

/// Where the time of day comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// A kernel inside, so a read costs what it did natively.
    Kernel,
    /// The runtime's own, if the processor allows RDTSC inside, and otherwise the host's.
    Own,
    /// The host's, by an OCALL for each read.
    Host,
}

macro_rules! capabilities {
    ($($(#[$doc:meta])* $flag:ident,)*) => {
        /// What is true of a runtime. Other code asks these, and never which runtime it is.
        #[derive(Clone, Copy, Debug)]
        pub struct Capabilities {
            /// Its name in a sentence.
            pub title: &'static str,
            /// What it runs on, unless the platform has another technology of the same kind.
            pub technology: Technology,
            /// The calling modes that it ships, the default first.
            pub callings: &'static [Calling],
            /// Of the settings that only some runtimes read, those that this one does.
            pub own_settings: &'static [&'static str],
            pub clock: Clock,
            /// Its own threads that block in the host for good, each of which takes a responder.
            pub helper_threads: u32,
            /// What each further process in a shared enclave takes beside its own mappings.
            pub process_bytes: u64,
            $($(#[$doc])* pub $flag: bool,)*
        }

        impl Capabilities {
            /// An SGX runtime that has none of these, from which each says how it differs.
            pub(crate) const NONE: Self = Self {
                title: "",
                technology: Technology::Sgx,
                callings: &[Calling::Exit],
                own_settings: &[],
                clock: Clock::Own,
                helper_threads: 0,
                process_bytes: 0,
                $($flag: false,)*
            };

            pub fn flags(&self) -> impl Iterator<Item = (&'static str, bool)> {
                [$((stringify!($flag), self.$flag)),*].into_iter()
            }
        }
    };
}

capabilities! {
    /// It serves most syscalls itself, inside the enclave.
    library_os,
    /// The program's source must be changed for it.
    ported,
    /// A program can start processes.
    forks,
    /// All the processes of a program live in one enclave, and share the runtime's state.
    shares_enclave,
    /// Each of the program's threads needs a slot that was set aside when the enclave was built.
    thread_slots,
    /// Pipes and UNIX sockets are encrypted.
    encrypted_pipes,
    /// A trusted file is hashed as it is opened and read, where others decrypt it.
    hashes_trusted_files,
    /// It can save an encrypted file's old blocks before each flush.
    recovers_files,
    /// Its AES-GCM is tuned for the processor.
    tuned_crypto,
    /// An enclave's size must be a power of two.
    power_of_two_size,
    /// Without EDMM, it zeroes a whole mapping when it is made, whatever the protection.
    zeroes_mappings,
    /// It zeroes the whole heap at start-up, and hands it out in the same order.
    zeroes_heap_at_start,
}
