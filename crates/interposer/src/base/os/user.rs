//! The target's memory. A bad address gives `EFAULT`, as it would in the kernel.
//!
//! A copy may fault on a sampled page, so no lock may be held around one.

use core::arch::global_asm;

use enclavelab_events::PAGE_BYTES;
pub use enclavelab_interposer_logic::plain::{Plain, zeroed};
use linux_raw_sys::errno::EFAULT;
use linux_raw_sys::general::FUTEX_WAIT_PRIVATE;

use super::{Raw, error};

global_asm!(
    r"
    .globl user_copy, user_copy_access, user_copy_failed
user_copy:
    mov rcx, rdx
user_copy_access:
    rep movsb
    mov eax, 1
    ret
user_copy_failed:
    xor eax, eax
    ret

    .globl user_pthread_self
user_pthread_self:
    mov rax, fs:[0]
    ret
    "
);

unsafe extern "C" {
    fn user_copy(to: u64, from: u64, bytes: usize) -> bool;
    safe fn user_pthread_self() -> u64;
    safe static user_copy_access: u8;
    safe static user_copy_failed: u8;
}

/// Where to go on from a fault at `rip`, if it is one of these reads.
pub fn recovery(rip: u64) -> Option<u64> {
    (rip == &raw const user_copy_access as u64 || rip == user_pthread_self as *const () as u64)
        .then_some(&raw const user_copy_failed as u64)
}

/// What the target's C library calls this thread, once it has set the thread up.
pub fn pthread_self() -> Option<u64> {
    Some(user_pthread_self()).filter(|&id| id != 0)
}

/// Asks the kernel, so that no signal is raised, with a call that the target's filter must allow.
pub fn is_readable(address: u64) -> bool {
    /// The wait ends at once if the word holds anything else, and has no time if it does not.
    const UNLIKELY: u32 = 0x9e37_79b9;
    let (word, wait, no_time) = (address & !3, FUTEX_WAIT_PRIVATE, [0u64; 2]);
    super::sys!(futex, word, wait, UNLIKELY, &raw const no_time) != error(EFAULT)
}

/// Copies between two addresses. The caller answers for what is overwritten.
pub fn copy(to: u64, from: u64, bytes: usize) -> Result<(), Raw> {
    // SAFETY: a fault resumes at `user_copy_failed`.
    unsafe { user_copy(to, from, bytes) }
        .then_some(())
        .ok_or(error(EFAULT))
}

pub fn read<T: Plain>(address: u64) -> Result<T, Raw> {
    let mut value = zeroed();
    copy(&raw mut value as u64, address, size_of::<T>()).map(|()| value)
}

pub fn write<T: Plain>(address: u64, value: &T) -> Result<(), Raw> {
    copy(address, value as *const T as u64, size_of::<T>())
}

/// The C string at `address`, without its terminator, as far as it is readable and fits.
pub fn string(address: u64, buffer: &mut [u8]) -> &[u8] {
    const STEP: usize = 128;
    let mut length = 0;
    while length < buffer.len() {
        let from = address.wrapping_add(length as u64);
        let in_page = (PAGE_BYTES - from % PAGE_BYTES) as usize;
        let end = buffer.len().min(length + STEP.min(in_page));
        let part = &mut buffer[length..end];
        if copy(part.as_mut_ptr() as u64, from, part.len()).is_err() {
            break;
        }
        if let Some(terminator) = part.iter().position(|&byte| byte == 0) {
            return &buffer[..length + terminator];
        }
        length = end;
    }
    &buffer[..length]
}
