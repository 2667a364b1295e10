//! Tables indexed by small numbers, such as handles, paths and syscalls.

use alloc::vec::Vec;

/// The entry at `index`, with the table grown to hold it.
#[inline]
pub fn slot<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
