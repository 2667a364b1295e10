//! One intercepted syscall, from the target's registers and back to them.

use enclavelab_events::Sysno;
use enclavelab_session::{Failure, Record, note, signature};
use linux_raw_sys::errno::{EBADF, EINVAL, ENOSYS};
use linux_raw_sys::prctl::{
    PR_SET_SECCOMP, PR_SET_SYSCALL_USER_DISPATCH, PR_SET_TSC, PR_TSC_SIGSEGV,
};

use crate::base::os::{self, Raw, error};
use crate::base::thread::{ARCH_SET_GS, Thread};
use crate::base::untrapped::RESTART;
use crate::interception::process::Process;
use crate::interception::restrictions::{self, address_space};
use crate::interception::{
    ecalls, exec, facts, hook, loader, mappings, own_executable, signals, spawn,
};
use crate::observer::{Observer, Observers, Request};

/// A shadow stack would reject the interposer's signal frames.
const ARCH_SHSTK_ENABLE: u32 = 0x5001;

#[unsafe(export_name = "hook_dispatch")]
extern "C" fn dispatch(thread: &Thread) -> ! {
    let registers = thread.registers();
    let number = registers.rax as u32;
    let sysno = Sysno::new(number as usize);
    let mut request = Request {
        thread,
        number,
        sysno,
        args: registers.args(),
        record: Record {
            number,
            site: registers.rcx,
            ..Record::default()
        },
    };
    Observers::enter(&mut request);
    Process::of(thread).note_stack(registers.rsp);
    if ecalls::is_open(thread) && number != note::ECALL {
        ecalls::close_if_left(thread, registers.rsp);
    }
    // The commonest calls each get a copy of the path with its lookups done at compile time.
    macro_rules! serve_with_copies_for {
        ($($name:ident)*) => {
            match sysno {
                $(Some(Sysno::$name) => serve(&mut request, Some(Sysno::$name)),)*
                _ => serve_any(&mut request),
            }
        };
    }
    let result = serve_with_copies_for!(read write recvfrom sendto epoll_wait pread64 pwrite64);
    Observers::leave(&request);
    hook::complete(thread, result);
    hook::resume(thread)
}

#[inline(never)]
fn serve_any(request: &mut Request) -> Raw {
    match request.number {
        ..note::FIRST => serve(request, request.sysno),
        _ => out_of_range(request),
    }
}

#[inline(always)]
fn serve(request: &mut Request, sysno: Option<Sysno>) -> Raw {
    let letters = signature::of(sysno);
    facts::before(request, sysno, letters);
    let result = match Observers::answer(request, sysno) {
        Some(answer) => answer,
        None => {
            Observers::before(request, sysno, letters);
            let result = perform(request, sysno, letters);
            Observers::review(request, sysno, result, perform_again)
        }
    };
    if result >= 0 {
        facts::after(request, sysno, result as u64);
    }

    // A call that slept until a signal came is worth a record, as its time shows.
    if result != RESTART || request.record.start != 0 {
        request.finish(result);
    }
    if result > 0 && sysno == Some(Sysno::recvmsg) {
        facts::received_descriptors(request);
    }

    result
}

#[cold]
fn perform_again(request: &mut Request) -> Raw {
    perform(request, request.sysno, signature::of(request.sysno))
}

#[inline(always)]
fn perform(request: &mut Request, sysno: Option<Sysno>, letters: &[u8]) -> Raw {
    use Sysno::*;
    let Some(sysno) = sysno else {
        return request.call();
    };
    let (first, hidden) = (request.args[0], &Process::of(request.thread).hidden);
    if hidden.is_named(request, letters) {
        return error(EBADF);
    }
    if letters.contains(&signature::PATH)
        && let Some(result) = own_executable::redirect(request, letters)
    {
        return result;
    }
    match sysno {
        rt_sigaction => signals::action(request),
        rt_sigprocmask => signals::change_mask(request),
        sigaltstack => signals::alternate_stack(request),
        rt_sigreturn => signals::return_from_handler(request),
        rt_sigsuspend | ppoll | pselect6 | epoll_pwait | epoll_pwait2 => {
            signals::wait_with_mask(request)
        }
        rt_sigtimedwait => signals::wait_for_signal(request),
        rt_sigpending => signals::pending(request),
        clone | clone3 | fork | vfork => spawn::spawn(request),
        exit | exit_group => spawn::exit(request),
        execve | execveat => exec::execute(request),
        mmap | munmap | mprotect | pkey_mprotect | mremap | brk => {
            let result = mappings::change(request);
            address_space::check(request, result);
            result
        }
        getrlimit | setrlimit | prlimit64 => address_space::limit(request),

        ptrace => restrictions::trace(request),
        seccomp => restrictions::seccomp::restrict(request),
        prctl if first as u32 == PR_SET_SECCOMP => restrictions::seccomp::restrict(request),
        prctl if first as u32 == PR_SET_TSC && request.args[1] as u32 == PR_TSC_SIGSEGV => {
            os::fail(Failure::Conflict)
        }
        close => {
            ecalls::libraries::closing(request.thread, first as u32);
            request.call()
        }
        dup2 | dup3 => hidden.duplicate_onto(request),
        getdents64 => hidden.list_directory(request),
        close_range => hidden.close_range(request),
        arch_prctl if first as u32 == ARCH_SHSTK_ENABLE => error(EINVAL),
        arch_prctl if first as u32 == ARCH_SET_GS => os::fail(Failure::Conflict),
        prctl if first as u32 == PR_SET_SYSCALL_USER_DISPATCH => os::fail(Failure::Conflict),
        _ => request.call(),
    }
}

/// The interposer's own calls. No syscall has such a number: the x32 interface is not supported.
#[cold]
fn out_of_range(request: &mut Request) -> Raw {
    if request.number == note::CALIBRATE && loader::is_calibrating() {
        let letters = signature::of(Some(Sysno::read));
        facts::before(request, None, letters);
        Observers::before(request, None, letters);
        request.finish(0);
    } else if request.number == note::ECALL && ecalls::is_crossing(request) {
        return ecalls::cross(request.thread);
    } else if let Some(answer) = Observers::answer(request, None) {
        return answer;
    }
    error(ENOSYS)
}
