//! Intel TDX, a confidential VM.

use super::{Protection, confidential_vm};

pub(super) const PROTECTION: Protection = Protection {
    title: "TDX",
    ..confidential_vm::PROTECTION
};
