//! What protects a program. To add a technology, write its file and give it a line below.

use crate::modes::choices;
use crate::{Cause, Settings};

/// What is true of a technology, whatever runs on it. Its figures are in the platform files.
#[derive(Clone, Copy, Debug)]
pub struct Protection {
    /// Its name in a sentence.
    pub title: &'static str,
    /// What the program runs in, in one word, and in full with its article.
    pub place: &'static str,
    pub a_place: &'static str,
    /// The program runs in an enclave, which has a size, takes time to build, and has no kernel.
    pub has_enclave: bool,
    /// Protected memory is a limited cache, beyond which pages are evicted.
    pub has_epc: bool,
    /// The processor disables speculative store bypass, whatever the program asks for.
    pub disables_store_bypass: bool,
    /// What an interrupt of the program takes beyond a native one.
    pub(crate) interrupt_ns: fn(&Settings) -> f64,
    /// Its own words for a cause, where [`Cause::label`] does not fit.
    pub(crate) labels: &'static [(Cause, &'static str)],
}

macro_rules! technologies {
    ($($variant:ident $name:literal $module:ident,)*) => {
        choices! {
            /// The hardware's protection.
            Technology { $($variant $name,)* }
        }

        impl Technology {
            #[inline]
            pub const fn protection(self) -> &'static Protection {
                match self {
                    $(Self::$variant => &$module::PROTECTION,)*
                }
            }
        }
    };
}

mod confidential_vm;
mod sev_snp;
mod sgx;
mod tdx;

technologies! {
    Sgx "sgx" sgx,
    SevSnp "sev-snp" sev_snp,
    Tdx "tdx" tdx,
}

impl Technology {
    /// A few words for a person about a cause.
    pub fn label(self, cause: Cause) -> &'static str {
        let own = self.protection().labels.iter().find(|own| own.0 == cause);
        own.map_or(cause.label(), |own| own.1)
    }
}

impl Settings {
    /// The platform's technology if the runtime can run on it, and otherwise the runtime's own.
    #[inline]
    pub fn technology(&self) -> Technology {
        let own = self.runtime.capabilities().technology;
        if own.protection().has_enclave == self.platform_technology.protection().has_enclave {
            self.platform_technology
        } else {
            own
        }
    }

    #[inline]
    pub fn protection(&self) -> &'static Protection {
        self.technology().protection()
    }
}
