//! A seccomp filter binds the interposer too. It is installed as it is, never weakened, and the job
//! is stopped if it forbids a call that the interposer needs.

use core::sync::atomic::{AtomicU32, Ordering};

use enclavelab_events::Sysno::{self, *};
use enclavelab_interposer_logic::bpf::{self, Instruction};
use enclavelab_session::Failure;
use linux_raw_sys::general::{
    AT_EMPTY_PATH, AT_FDCWD, CLOCK_THREAD_CPUTIME_ID, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE,
    MAP_ANONYMOUS, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE,
    RUSAGE_THREAD, SIG_SETMASK,
};
use linux_raw_sys::prctl::{PR_GET_SECCOMP, PR_SET_NAME, PR_SET_SYSCALL_USER_DISPATCH};

use crate::base::os::{self, Raw, sys, user};
use crate::base::session;
use crate::base::thread::{ARCH_SET_GS, THREAD_FLAGS};
use crate::observer::{Calls, Exposure, Observer, Observers, Request};

const ACTION: u32 = 0xffff_0000;
const ALLOW: u32 = 0x7fff_0000;
const LOG: u32 = 0x7ffc_0000;
const ERRNO: u32 = 0x0005_0000;

const DATA: u64 = (PROT_READ | PROT_WRITE) as u64;
const FRESH: u64 = (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) as u64;

const ALWAYS: Calls = &[
    (rt_sigreturn, &[]),
    (rt_sigprocmask, &[SIG_SETMASK as u64]),
    (mprotect, &[0, 0, PROT_NONE as u64]),
    (mprotect, &[0, 0, DATA]),
    (mmap, &[0, 0, DATA, FRESH]),
    (clock_gettime, &[CLOCK_THREAD_CPUTIME_ID as u64]),
    (getrusage, &[RUSAGE_THREAD as u64]),
    (gettid, &[]),
    (getpid, &[]),
    (futex, &[0, FUTEX_WAIT_PRIVATE as u64]),
    (futex, &[0, FUTEX_WAKE_PRIVATE as u64]),
];
/// These may be refused with an error.
const OPTIONAL: Calls = &[
    (mprotect, &[0, 0, DATA | PROT_EXEC as u64]),
    (get_robust_list, &[]),
    (munmap, &[]),
    (madvise, &[]),
];
const TO_OPEN: Calls = &[(fstat, &[])];
const TO_SPAWN: Calls = &[
    (arch_prctl, &[ARCH_SET_GS as u64]),
    (sigaltstack, &[]),
    (prctl, &[PR_SET_SYSCALL_USER_DISPATCH as u64, 1]),
    (timer_create, &[CLOCK_THREAD_CPUTIME_ID as u64]),
    (timer_settime, &[]),
    (timer_delete, &[]),
];
const TO_EXECUTE: Calls = &[
    (execveat, &[0, 0, 0, 0, AT_EMPTY_PATH as u64]),
    (openat, &[AT_FDCWD as u64]),
    (newfstatat, &[]),
    (faccessat2, &[]),
    (fgetxattr, &[]),
    (geteuid, &[]),
    (getegid, &[]),
    (pread64, &[]),
    (readlink, &[]),
    (close, &[]),
    (rt_sigaction, &[]),
    (prctl, &[PR_SET_NAME as u64]),
];

/// A forbidden call that the interposer would need only if the target did something more: its
/// number plus 1, or 0.
pub struct Obstacle(AtomicU32);

pub static SPAWNING: Obstacle = Obstacle(AtomicU32::new(0));
pub static EXECUTING: Obstacle = Obstacle(AtomicU32::new(0));

impl Obstacle {
    pub fn check(&self) {
        if let Some(number) = self.0.load(Ordering::Relaxed).checked_sub(1) {
            refuse(number);
        }
    }

    fn set(&self, forbidden: Option<Sysno>) {
        if let Some(sysno) = forbidden {
            self.0.store(sysno.id() as u32 + 1, Ordering::Relaxed);
        }
    }
}

fn refuse(number: u32) -> ! {
    (session::session().forbidden_call).store(number, Ordering::Relaxed);
    os::fail(Failure::Filtered)
}

/// Instructions in the target's memory.
struct Filter {
    address: u64,
    length: u16,
}

impl Filter {
    fn action(&self, sysno: Sysno, args: &[u64]) -> u32 {
        let address = |index| {
            self.address
                .wrapping_add(index * size_of::<Instruction>() as u64)
        };
        let fetch = |index| user::read(address(index)).ok();
        bpf::answer(self.length, fetch, sysno, args).unwrap_or(0) & ACTION
    }

    fn allows_any(&self, calls: Calls) -> bool {
        (calls.iter()).any(|&(sysno, args)| matches!(self.action(sysno, args), ALLOW | LOG))
    }

    /// The first of the calls whose action is none of those `accepted`.
    fn forbids(&self, calls: Calls, accepted: &[u32]) -> Option<Sysno> {
        let is_forbidden =
            |call: &&(Sysno, &[u64])| !accepted.contains(&self.action(call.0, call.1));
        calls.iter().find(is_forbidden).map(|call| call.0)
    }

    /// What it forbids of `calls`, if they are `needed`.
    fn obstacle(&self, needed: bool, calls: Calls) -> Option<Sysno> {
        self.forbids(calls, &[ALLOW, LOG]).filter(|_| needed)
    }
}

/// `seccomp`, and `prctl(PR_SET_SECCOMP)`.
#[cold]
pub fn restrict(request: &mut Request) -> Raw {
    let [first, second, program, ..] = request.args;
    let (strict, filtered) = match request.sysno {
        Some(seccomp) => (
            (first as u32, second as u32, program) == (0, 0, 0),
            first as u32 == 1,
        ),
        _ => (second == 1, second == 2),
    };
    // Under a filter, such as a container's, the kernel refuses strict mode itself.
    if strict && sys!(prctl, PR_GET_SECCOMP) == 0 {
        os::fail(Failure::StrictSeccomp);
    }
    let Some([length, address]) = user::read::<[u64; 2]>(program).ok().filter(|_| filtered) else {
        return request.call();
    };
    let length = length as u16;
    let bytes = u64::from(length) * size_of::<Instruction>() as u64;
    Observers::expose(request.thread, address, bytes, Exposure::UntilReturn);
    let filter = Filter { address, length };
    let needs = Observers::needs();
    let forbidden = (filter.obstacle(true, ALWAYS))
        .or(filter.forbids(OPTIONAL, &[ALLOW, LOG, ERRNO]))
        .or(filter.obstacle(filter.allows_any(&[(open, &[]), (openat, &[])]), TO_OPEN))
        .or((needs.calls.iter()).find_map(|calls| filter.obstacle(true, calls)))
        .or(filter.obstacle(needs.starts_threads, TO_SPAWN));
    let spawns = filter.allows_any(&[
        (clone, &[THREAD_FLAGS]),
        (clone, &[]),
        (clone3, &[]),
        (vfork, &[]),
    ]);
    let executes = filter.allows_any(&[(execve, &[]), (execveat, &[])]);
    let spawning = filter.obstacle(spawns, TO_SPAWN);
    let executing = (filter.obstacle(executes, TO_EXECUTE)).or(filter.obstacle(executes, TO_SPAWN));

    let result = match forbidden {
        // Nothing else may run between the filter and the refusal.
        Some(_) => os::syscall(request.sysno.unwrap_or(seccomp), &request.args),
        None => request.call(),
    };
    if result >= 0 {
        if let Some(sysno) = forbidden {
            refuse(sysno.id() as u32);
        }
        SPAWNING.set(spawning);
        EXECUTING.set(executing);
    }
    result
}
