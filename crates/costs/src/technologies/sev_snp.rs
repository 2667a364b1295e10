//! AMD SEV-SNP, a confidential VM.

use super::{Protection, confidential_vm};

pub(super) const PROTECTION: Protection = Protection {
    title: "SEV-SNP",
    ..confidential_vm::PROTECTION
};
