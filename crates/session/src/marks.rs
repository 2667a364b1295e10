//! How a ported program tells the emulator where its enclave begins and ends.
//!
//! A mark is a syscall whose first argument is one of the kinds here. Anything but an emulation of
//! a ported program answers `ENOSYS`. The workloads include this file, so it depends on nothing.

/// No syscall has this number, and no note.
pub const NUMBER: u32 = 2048;

/// Gives 1 if calls are switchless, and otherwise 0.
pub const ASK: u64 = 0;
/// Opens a reserved range as more of the enclave's heap. Then come its address and length.
pub const GROW: u64 = 1;
/// Then comes 1 if it may be switchless.
pub const ECALL: u64 = 2;
pub const ECALL_RETURN: u64 = 3;
pub const OCALL: u64 = 4;
pub const OCALL_RETURN: u64 = 5;
