//! One intercepted syscall, from the target's registers and back to them.

use enclavelab_events::Sysno;
use enclavelab_session::{Failure, Record, marks, note, signature};
use linux_raw_sys::errno::{EBADF, EFAULT, EINVAL, ENOSYS};
use linux_raw_sys::prctl::{
    PR_SET_SECCOMP, PR_SET_SYSCALL_USER_DISPATCH, PR_SET_TSC, PR_TSC_SIGSEGV,
};

use crate::hook::{self, RESTART, SYSCALL_BYTES};
use crate::os::{self, Raw, error};
use crate::restrictions::{self, address_space};
use crate::sites::Tail;
use crate::thread::{ARCH_SET_GS, Thread};
use crate::{
    ecalls, emulator, exec, facts, hidden, mappings, observer, own_executable, pages, signals,
    spawn,
};

/// A shadow stack would reject the interposer's signal frames.
const ARCH_SHSTK_ENABLE: u32 = 0x5001;

/// A syscall in progress.
pub struct Request<'a> {
    pub thread: &'a Thread,
    pub number: u32,
    pub sysno: Option<Sysno>,
    /// What the kernel will be given.
    pub args: [u64; 6],
    pub record: Record<'a>,
}

impl Request<'_> {
    /// Makes the call, and times it.
    #[inline(always)]
    pub fn call(&mut self) -> Raw {
        if emulator::is_on() {
            return emulator::call(self);
        }
        self.call_here()
    }

    /// Makes the call on this thread.
    #[inline(always)]
    pub fn call_here(&mut self) -> Raw {
        self.timed(|request| hook::target_syscall(request.number.into(), &request.args))
    }

    /// Times `work` as the call itself. A call that never does this takes no time.
    #[inline(always)]
    pub fn timed(&mut self, work: impl FnOnce(&Self) -> Raw) -> Raw {
        if self.record.start == 0 {
            crate::observer::begin(self.thread, &mut self.record);
        }
        let result = work(self);
        self.record.end = os::ticks();
        result
    }

    /// Records the call. One that does not return does this itself, beforehand.
    #[inline(always)]
    pub fn finish(&mut self, result: Raw) {
        if self.record.start == 0 {
            self.timed(|_| result);
        }
        self.record.result = result;
        observer::finish(self);
    }
}

pub extern "C" fn dispatch(thread: &Thread) -> ! {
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
    if emulator::is_on() {
        emulator::begin(thread, &mut request.record);
    }
    thread.process().note_stack(registers.rsp);
    if thread.ecall.is_open() && number != note::ECALL {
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
    if emulator::is_on() {
        emulator::leave(thread);
    }
    complete(thread, result);
    hook::resume(thread)
}

/// Sets the saved registers to what they are once the syscall has given `result`.
#[inline(always)]
pub fn complete(thread: &Thread, result: Raw) {
    thread.change_registers(
        #[inline(always)]
        |registers| {
            if result == RESTART {
                registers.rip = registers.rcx - SYSCALL_BYTES;
            } else {
                let tail = Tail(registers.r11);
                (registers.rax, registers.rip) = (result as u64, registers.rcx);
                registers.r11 = registers.flags;
                tail.run(registers);
            }
        },
    );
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
    let thread = request.thread;
    let letters = signature::of(sysno);
    facts::before(request, sysno, letters);
    pages::pin_arguments(request, sysno, letters);
    if emulator::is_on() {
        emulator::prepay(request, sysno);
    }
    let mut result = perform(request, sysno, letters);
    if result == error(EFAULT) && pages::may_have_caused_fault(request) {
        result = perform_again(request, letters);
    }
    if result >= 0 {
        facts::after(request, sysno, result as u64);
    }
    thread.pages.unpin();
    // A call that slept until a signal came is worth a record, as its time shows.
    if result != RESTART || request.record.start != 0 {
        request.finish(result);
    }
    if result > 0 && sysno == Some(Sysno::recvmsg) {
        facts::received_descriptors(request);
    }
    if request.record.cpu_ns != 0 {
        pages::tick(thread);
    }
    result
}

#[cold]
fn perform_again(request: &mut Request, letters: &[u8]) -> Raw {
    perform(request, request.sysno, letters)
}

#[inline(always)]
fn perform(request: &mut Request, sysno: Option<Sysno>, letters: &[u8]) -> Raw {
    use Sysno::*;
    let Some(sysno) = sysno else {
        return request.call();
    };
    let first = request.args[0];
    if hidden::is_named(request, letters) {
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
        process_vm_readv | process_vm_writev => pages::move_between_processes(request),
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
        dup2 | dup3 => hidden::duplicate_onto(request),
        getdents64 => hidden::list_directory(request),
        close_range => hidden::close_range(request),
        rseq | set_tid_address | set_robust_list | io_setup | io_uring_setup | userfaultfd => {
            pages::expose_to_kernel(request);
            request.call()
        }
        arch_prctl if first as u32 == ARCH_SHSTK_ENABLE => error(EINVAL),
        arch_prctl if first as u32 == ARCH_SET_GS => os::fail(Failure::Conflict),
        prctl if first as u32 == PR_SET_SYSCALL_USER_DISPATCH => os::fail(Failure::Conflict),
        _ => request.call(),
    }
}

/// The interposer's own calls. No syscall has such a number: the x32 interface is not supported.
#[cold]
fn out_of_range(request: &mut Request) -> Raw {
    if request.number == note::CALIBRATE && crate::loader::is_calibrating() {
        let letters = signature::of(Some(Sysno::read));
        facts::before(request, None, letters);
        pages::pin_arguments(request, None, letters);
        request.finish(0);
    } else if request.number == note::CLOCK && emulator::is_on() {
        request.finish(0);
    } else if request.number == marks::NUMBER && emulator::is_on() && emulator::is_ported() {
        return emulator::mark(request);
    } else if request.number == note::ECALL && ecalls::is_crossing(request) {
        return ecalls::cross(request.thread);
    }
    error(ENOSYS)
}
