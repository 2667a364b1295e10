//! What a C library would provide.

pub mod heap;
pub mod lock;
mod runtime;
pub mod user;

use core::arch::asm;
use core::ops::Range;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_session::{Failure, Session};
use linux_raw_sys::general::{
    CLOCK_THREAD_CPUTIME_ID, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE, MAP_ANONYMOUS, MAP_NORESERVE,
    MAP_PRIVATE, PROT_READ, PROT_WRITE, RUSAGE_THREAD, SIG_SETMASK, rusage, stat,
};

pub use super::untrapped::Raw;

use crate::base::untrapped;

/// Where a failure is reported, once it is mapped.
pub static SESSION: AtomicPtr<Session> = AtomicPtr::new(core::ptr::null_mut());
/// What [`map`] has given out.
pub static MAPPED: AtomicU64 = AtomicU64::new(0);

/// Makes a syscall for the interposer itself, which nothing intercepts. Pointers are passed as
/// `&raw` expressions, and the caller answers for what the call does to memory.
macro_rules! sys {
    ($name:ident $(, $argument:expr)* $(,)?) => {
        $crate::base::os::syscall(enclavelab_events::Sysno::$name, &[$($argument as u64),*])
    };
}
pub(crate) use sys;

#[inline]
pub fn syscall(sysno: Sysno, given: &[u64]) -> Raw {
    let mut args = [0; 6];
    args[..given.len()].copy_from_slice(given);
    untrapped::own_syscall(sysno.id() as u64, &args)
}

pub const fn error(errno: u32) -> Raw {
    -(errno as Raw)
}

pub fn checked(result: Raw) -> Result<u64, Raw> {
    match result {
        -4095..0 => Err(result),
        _ => Ok(result as u64),
    }
}

#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: reading the time-stamp counter has no effect.
    unsafe { core::arch::x86_64::_rdtsc() }
}

pub fn thread_cpu_ns() -> u64 {
    let mut time = [0u64; 2];
    sys!(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &raw mut time);
    time[0] * 1_000_000_000 + time[1]
}

pub fn thread_usage() -> rusage {
    let mut usage = user::zeroed();
    sys!(getrusage, RUSAGE_THREAD, &raw mut usage);
    usage
}

pub fn timespec(ns: u64) -> [u64; 2] {
    [ns / 1_000_000_000, ns % 1_000_000_000]
}

/// Sleeps while `word` holds `value`, for at most `ns`. Any signal ends the sleep.
pub fn wait_on(word: &AtomicU32, value: u32, ns: u64) {
    let time = timespec(ns);
    sys!(
        futex,
        word.as_ptr(),
        FUTEX_WAIT_PRIVATE,
        value,
        &raw const time
    );
}

pub fn wake_all(word: &AtomicU32) {
    sys!(futex, word.as_ptr(), FUTEX_WAKE_PRIVATE, i32::MAX);
}

pub fn sleep_ns(ns: u64) {
    let time = timespec(ns);
    sys!(nanosleep, &raw const time, 0);
}

/// Sets the thread's real signal mask, and gives the old one.
pub fn set_mask(mask: u64) -> u64 {
    let mut old = 0u64;
    sys!(
        rt_sigprocmask,
        SIG_SETMASK,
        &raw const mask,
        &raw mut old,
        size_of_val(&mask)
    );
    old
}

/// Closes its descriptor when dropped.
pub struct Descriptor(pub u64);

impl Drop for Descriptor {
    fn drop(&mut self) {
        sys!(close, self.0);
    }
}

pub fn working_directory(buffer: &mut [u8]) -> &[u8] {
    let length = sys!(getcwd, buffer.as_mut_ptr(), buffer.len()).max(1) as usize - 1;
    &buffer[..length]
}

pub fn status(fd: u64) -> Result<stat, Raw> {
    let mut status = user::zeroed();
    checked(sys!(fstat, fd, &raw mut status)).map(|_| status)
}

/// The path that `fd` was opened by, or nothing if `/proc` is not there.
pub fn path_of(fd: u64, buffer: &mut [u8]) -> &[u8] {
    let link = alloc::format!("/proc/thread-self/fd/{fd}\0");
    let length = sys!(readlink, link.as_ptr(), buffer.as_mut_ptr(), buffer.len());
    &buffer[..length.max(0) as usize]
}

/// Fresh zeroed memory for the interposer.
pub fn map(bytes: usize) -> *mut u8 {
    MAPPED.fetch_add(bytes as u64, Ordering::Relaxed);
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    match checked(sys!(
        mmap,
        0,
        bytes,
        PROT_READ | PROT_WRITE,
        flags,
        -1i64,
        0
    )) {
        Ok(address) => address as *mut u8,
        Err(_) => fail(Failure::OutOfMemory),
    }
}

pub const fn page_down(address: u64) -> u64 {
    address & !(PAGE_BYTES - 1)
}

pub const fn page_up(address: u64) -> u64 {
    page_down(address.saturating_add(PAGE_BYTES - 1))
}

/// The whole pages that these bytes are in.
pub fn span(start: u64, bytes: u64) -> Range<u64> {
    page_down(start)..page_up(start.saturating_add(bytes))
}

/// Tells the recorder why, and ends the process.
pub fn fail(failure: Failure) -> ! {
    // SAFETY: the session is never unmapped.
    if let Some(session) = unsafe { SESSION.load(Ordering::Relaxed).as_ref() } {
        session.fail(failure);
    }
    sys!(exit_group, 127);
    // SAFETY: not reached.
    unsafe { asm!("ud2", options(noreturn)) }
}
