//! Each runtime's rules. To add a runtime, implement [`RuntimeModel`] in a file of its own and
//! name it below. This is the only place that tells runtimes apart.

mod blocks;
mod gramine;
mod model;
mod occlum;
mod scone;
mod sdk_port;
mod shim;
#[cfg(feature = "toy-runtime")]
mod toy;
mod vm;

use enclavelab_events::Call;

pub use gramine::support::gramine_lacks_operation;
pub use model::{Capabilities, Clock, Support};
use model::{Enclave, RuntimeModel};
pub(crate) use vm::price_mapped_reads;

use crate::bill::Bill;
use crate::class::Class;
use crate::heap::Heap;
use crate::modes::choices;
use crate::{Files, Settings};

/// Dispatches by `match`, not through pointers, so that each model is inlined where it is priced.
macro_rules! runtimes {
    ($($variant:ident $name:literal $model:ty,)*) => {
        choices! {
            /// The rules that turn a syscall into exits, copies and crypto.
            Runtime { $($variant $name,)* }
        }

        impl Runtime {
            #[inline]
            pub const fn capabilities(self) -> &'static Capabilities {
                match self {
                    $(Self::$variant => &<$model>::CAPABILITIES,)*
                }
            }

            /// For a syscall as a whole. `Price::unsupported` also knows single operations.
            pub fn support(self, number: u16) -> Support {
                match self {
                    $(Self::$variant => <$model>::support(number),)*
                }
            }
        }

        impl Settings {
            /// One exit and the re-entry after it.
            #[inline]
            pub fn exit_ns(&self) -> f64 {
                match self.runtime {
                    $(Runtime::$variant => <$model>::exit_ns(self),)*
                }
            }
        }

        /// An [`Enclave`] under any runtime.
        #[derive(Clone, Debug)]
        #[repr(u8)]
        pub(crate) enum State {
            $($variant(Enclave<$model>),)*
        }

        impl State {
            pub fn new(runtime: Runtime) -> Self {
                match runtime {
                    $(Runtime::$variant => Self::$variant(Enclave::default()),)*
                }
            }

            pub fn fork(&self) -> Self {
                match self {
                    $(Self::$variant(enclave) => Self::$variant(enclave.fork()),)*
                }
            }

            pub fn heap(&mut self) -> &mut Heap {
                match self {
                    $(Self::$variant(enclave) => &mut enclave.heap,)*
                }
            }

            #[inline]
            pub fn price(&mut self, bill: &mut Bill<'_>, class: Class, call: &Call, files: &Files) {
                match self {
                    $(Self::$variant(enclave) => <$model>::price(enclave, bill, class, call, files),)*
                }
            }
        }
    };
}

/// The runtimes that users have, and any that are given.
macro_rules! shipped_and {
    ($($more:tt)*) => {
        runtimes! {
            Gramine "gramine" gramine::Gramine,
            Scone "scone" scone::Scone,
            SdkPort "sdk-port" sdk_port::SdkPort,
            Vm "vm" vm::Vm,
            Occlum "occlum" occlum::Occlum,
            $($more)*
        }
    };
}

#[cfg(not(feature = "toy-runtime"))]
shipped_and!();
#[cfg(feature = "toy-runtime")]
shipped_and!(Toy "toy" toy::Toy,);
