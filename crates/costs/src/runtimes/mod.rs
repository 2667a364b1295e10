//! Each runtime's rules for a syscall.

pub(crate) mod gramine;
pub(crate) mod scone;
pub(crate) mod sdk_port;
mod shim;
pub(crate) mod vm;

use crate::Runtime;
use crate::heap::Heap;
use crate::modes::choices;
use crate::protected::ProtectedFiles;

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

impl Runtime {
    /// For a syscall as a whole. `Price::unsupported` also knows single operations.
    pub fn support(self, number: u16) -> Support {
        match self {
            Runtime::Gramine => gramine::support(number),
            Runtime::SdkPort => sdk_port::support(number),
            Runtime::Scone | Runtime::Vm => Support::Implemented,
        }
    }
}

/// What a runtime remembers about a process.
#[derive(Clone, Debug, Default)]
pub(crate) struct Process {
    pub heap: Heap,
    protected: ProtectedFiles,
    dentries: gramine::Dentries,
    tmpfs: gramine::Tmpfs,
    pipes: gramine::Pipes,
    is_child: bool,
}

impl Process {
    /// A new enclave gets its parent's memory and open files, but none of its caches.
    pub fn fork(&self) -> Self {
        Self {
            heap: self.heap.fork(),
            protected: self.protected.fork(),
            is_child: true,
            ..Self::default()
        }
    }
}
