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
        /// The thread leaves the enclave, makes the call itself, and comes back.
        Exit "exit",
        /// Gramine's mode without exits. The thread hands the call to an RPC thread outside, and
        /// polls for the answer.
        Exitless "exitless",
        /// The SDK's mode without exits. The thread hands the call to a thread outside, and exits
        /// after all if none takes it in time.
        Switchless "switchless",
        /// The mode of SCONE and SGX-LKL. A few enclave threads take turns running the program's
        /// threads, while threads outside make the calls.
        Mn "mn",
        /// Each thread outside has a core of its own, and makes the calls of a fixed group of the
        /// program's threads. It needs at least two hardware threads.
        SseSoftware "sse-software",
        /// The mode of the Eleos paper. Threads outside poll a queue, and make the calls in it.
        Rpc "rpc",
    }
}
