//! Types that may be filled with bytes from a file or from the target's memory.

use core::mem::MaybeUninit;

use linux_raw_sys::{elf, general};

/// # Safety
/// Every pattern of bits must be a value of the type.
pub unsafe trait Plain {}

/// Implements [`Plain`]. The caller says why that is safe.
#[macro_export]
macro_rules! plain {
    ($($type:ty),*) => { $(unsafe impl $crate::plain::Plain for $type {})* };
}

// SAFETY: these are integers, and C structures of integers.
plain!(
    u8,
    u16,
    u32,
    u64,
    i32,
    general::stat,
    general::rusage,
    general::clone_args,
    elf::Elf_Ehdr,
    elf::Elf_Phdr,
    elf::Elf_Sym
);
// SAFETY: an array has no bytes but those of its items.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

pub fn zeroed<T: Plain>() -> T {
    // SAFETY: `Plain` allows zeros.
    unsafe { MaybeUninit::zeroed().assume_init() }
}
