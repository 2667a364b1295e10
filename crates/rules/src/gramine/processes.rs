//! Processes, signals, limits and time: `sys/libos_{clone,wait,getpid,sigaction,sched,getrlimit,
//! alarm,sleep,time}.c`.

use alloc::format;

use enclavelab_events::Sysno::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;

use crate::case::{Case, Ruled};
use crate::host::Key;

const VFORK: u32 = CLONE_VM | CLONE_VFORK;
const KNOWN_CLONE_FLAGS: u32 = CLONE_CHILD_CLEARTID
    | CLONE_CHILD_SETTID
    | CLONE_DETACHED
    | CLONE_PARENT_SETTID
    | CLONE_PTRACE
    | CLONE_SETTLS
    | CLONE_SIGHAND
    | CLONE_THREAD
    | CLONE_UNTRACED
    | CSIGNAL
    | VFORK;
/// Only a thread may have these.
const SHARING: u32 = CLONE_FILES | CLONE_FS | CLONE_SYSVSEM;
const MAX_CLOCKS: u32 = 16;

pub(super) fn answer(case: &mut Case) -> Ruled {
    let (first, second) = (case.int(0), case.int(1));
    let is_another = |process| process != 0 && process != case.host.process();
    match case.sysno {
        clone | clone3 | fork | vfork => spawn(case),
        wait4 if first == 0 || (first as i32) < -1 => case.refuse("process-group", ECHILD, ""),
        wait4 if case.args[3] != 0 && case.differs("child-usage", "") => {
            case.args[3] = 0;
            Ok(())
        }
        waitid if first == P_PGID => case.refuse("process-group", ECHILD, ""),
        waitid if first == P_PIDFD || case.int(3) & WEXITED == 0 => {
            case.refuse("stop-signal", EINVAL, "")
        }
        setpgid | getpgid | getsid if is_another(first) => case.refuse("process-group", ESRCH, ""),
        kill => signal(case),
        rt_sigaction if matches!(first, SIGKILL | SIGSTOP) && case.args[1] == 0 => {
            case.refuse("signal-query", EINVAL, "")
        }
        sigaltstack if case.args[0] != 0 => match case.number::<4>(case.args[0].wrapping_add(8)) {
            Some(flags) if flags as u32 & !SS_DISABLE != 0 => {
                case.refuse("signal-stack-flag", EINVAL, format!("{flags:#x}"))
            }
            _ => Ok(()),
        },

        setitimer | getitimer if matches!(first, ITIMER_VIRTUAL | ITIMER_PROF) => {
            case.refuse("cpu-timer", ENOSYS, "")
        }
        clock_gettime | clock_getres if first >= MAX_CLOCKS => case.refuse("cpu-clock", EINVAL, ""),
        clock_gettime if matches!(first, CLOCK_PROCESS_CPUTIME_ID | CLOCK_THREAD_CPUTIME_ID) => {
            if case.differs("cpu-clock", "") {
                case.args[0] = CLOCK_REALTIME.into();
            }
            Ok(())
        }
        clock_nanosleep if (CLOCK_MONOTONIC_RAW..MAX_CLOCKS).contains(&first) => {
            case.refuse("sleep-clock", EOPNOTSUPP, format!("clock {first}"))
        }

        prlimit64 if is_another(first) => case.refuse("other-process", ENOSYS, ""),
        prlimit64 => limit(case, second, case.args[2]),
        setrlimit => limit(case, first, case.args[1]),
        sched_setaffinity | sched_getaffinity if first != 0 && !case.host.has_thread(first) => {
            case.refuse("other-process", ESRCH, "")
        }
        // It compares the value as given with the range that the kernel returns.
        setpriority if first <= PRIO_USER && !(1..=40).contains(&case.int(2)) => {
            case.refuse("scheduling", EACCES, "")
        }
        setpriority if first <= PRIO_USER => case.stub("scheduling", 0),
        sched_setscheduler if is_valid_policy(case, second) => case.stub("scheduling", 0),
        sched_setparam if (first as i32) >= 0 => case.stub("scheduling", 0),
        _ => Ok(()),
    }
}

/// It keeps these limits, and never sends the signals that enforce them.
fn limit(case: &Case, resource: u32, address: u64) -> Ruled {
    let is_finite = || {
        case.number::<8>(address)
            .is_some_and(|soft| soft != u64::MAX)
    };
    if matches!(resource, RLIMIT_CPU | RLIMIT_FSIZE) && address != 0 && is_finite() {
        case.note("resource-limit", format!("resource {resource}"));
    }
    Ok(())
}

fn is_valid_policy(case: &Case, policy: u32) -> bool {
    let valid = match policy & !SCHED_RESET_ON_FORK {
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE => 0..=0,
        SCHED_FIFO | SCHED_RR => 1..=99,
        _ => return false,
    };
    let priority = case.number::<4>(case.args[2]);
    case.int(0) as i32 >= 0 && priority.is_some_and(|priority| valid.contains(&priority))
}

fn spawn(case: &mut Case) -> Ruled {
    let flags = match case.sysno {
        clone => case.int(0),
        clone3 => case.number::<4>(case.args[0]).unwrap_or(0) as u32,
        vfork => VFORK,
        _ => 0,
    };
    let is_thread = flags & CLONE_THREAD != 0;
    let known = KNOWN_CLONE_FLAGS | if is_thread { SHARING } else { 0 };
    if flags & !known != 0 || (!is_thread && flags & VFORK == CLONE_VM) {
        case.refuse("clone-flag", EINVAL, format!("{flags:#x}"))?;
    }
    if flags & CLONE_VFORK != 0 && case.differs("vfork-copies", "") {
        match case.sysno {
            clone => case.args[0] &= !u64::from(VFORK),
            // It gets here only if its absence is waived. The caller falls back on `clone`.
            clone3 => return Err(-i64::from(ENOSYS)),
            _ => case.sysno = fork,
        }
    }
    if !is_thread && case.host.recall(Key::SharesMemory(case.host.process())) != 0 {
        case.differs("shared-anonymous-memory", "");
    }
    Ok(())
}

fn signal(case: &mut Case) -> Ruled {
    let group = (case.int(0) as i32).wrapping_neg();
    if group == 0 || (group > 1 && group as u32 == case.host.process_group()) {
        if case.differs("process-group", "") {
            case.args[0] = case.host.process().into();
        }
    } else if group > 1 {
        case.refuse("process-group", ENOSYS, "")?;
    }
    match case.int(1) {
        SIGSTOP => case.stub("stop-signal", 0),
        _ => Ok(()),
    }
}
