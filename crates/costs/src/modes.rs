//! Named choices, and the calling modes. A choice's number is its value as a setting.

macro_rules! choices {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $type {
            /// Every choice, indexed by its number.
            pub const ALL: &[$type] = &[$($type::$variant),*];
            pub const NAMES: &[&str] = &[$($name),*];

            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.name() == name)
            }
        }
    };
}
pub(crate) use choices;

choices! {
    /// How an OCALL leaves the enclave.
    Calling {
        /// The worker exits and makes the syscall itself.
        Exit "exit",
        /// Gramine's RPC threads.
        Exitless "exitless",
        /// The SDK's worker threads, with a fallback to an exit.
        Switchless "switchless",
        /// SCONE's and SGX-LKL's user-level threads over enclave and syscall threads.
        Mn "mn",
        /// Responders on cores of their own, each serving a fixed group of workers.
        SseSoftware "sse-software",
        /// Eleos's RPC threads.
        Rpc "rpc",
    }
}
