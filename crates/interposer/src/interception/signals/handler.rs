//! The one real signal handler.

use core::sync::atomic::Ordering;

use enclavelab_interposer_logic::bpf::AUDIT_ARCH_X86_64;
use linux_raw_sys::errno::EINTR;
use linux_raw_sys::general::{
    __NR_futex, FUTEX_CMD_MASK, FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_WAIT_REQUEUE_PI, SA_RESTART,
    SEGV_ACCERR, SI_TIMER, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SYS_USER_DISPATCH,
};

use super::actions::{self, Action, IGNORE};
use super::frame::{Info, UserContext};
use super::{RESERVED, TICK_VALUE, bit, raise};
use crate::base::context::Registers;
use crate::base::os::{self, error, user};
use crate::base::thread::Thread;
use crate::base::untrapped::{self, RESTART, SYSCALL_BYTES};
use crate::interception::{ecalls, hook, sites};
use crate::observer::{Event, Fault, Observer, Observers, Whereabouts};

/// A signal that came during the hook.
pub struct Deferred {
    info: Info,
    /// The mask that a `sigsuspend` or the like was waiting with.
    waited_with: Option<u64>,
}

/// What the thread was running.
#[derive(PartialEq)]
enum Place {
    Target,
    Hook,
    /// The hook's last instructions, which only restore registers.
    Leaving,
    /// This handler, which only `SIGSEGV` can interrupt.
    Handler,
}

fn place(thread: &Thread, context: &UserContext) -> Place {
    let Registers { rip, rsp, .. } = context.registers;
    if thread.signal_stack().contains(&rsp.wrapping_sub(1)) {
        Place::Handler
    } else if hook::leaving().contains(&rip) {
        Place::Leaving
    } else if thread.hook_stack().contains(&rsp.wrapping_sub(1))
        || hook::code().contains(&rip)
        || untrapped::code().contains(&rip)
        || sites::is_stub(rip)
    {
        Place::Hook
    } else {
        Place::Target
    }
}

pub extern "C" fn handle(signal: u32, info: &Info, context: &mut UserContext) {
    let (start, thread) = (os::ticks(), Thread::current());
    if let Some(handler) = thread.own_handler.get() {
        return handler(thread, info.code, &mut context.registers);
    }
    let place = place(thread, context);
    match (signal, info.code) {
        (SIGSYS, code) if code == SYS_USER_DISPATCH as i32 => trap(thread, info, context, start),
        (SIGSYS, SI_TIMER) if info.value == TICK_VALUE => tick(thread, context, place),
        (SIGSEGV, code) if code == SEGV_ACCERR as i32 => {
            let fault = Fault {
                address: info.address,
                error_code: context.error_code,
                start,
                in_target: place == Place::Target,
                at: Whereabouts {
                    ip: context.registers.rip,
                    sp: context.registers.rsp,
                    bp: context.registers.rbp,
                },
            };
            if !Observers::claim_fault(thread, fault) {
                for_target(thread, info, context, place);
            }
        }
        _ => for_target(thread, info, context, place),
    }
}

/// A syscall from a site that is not rewritten. It is served outside the handler.
fn trap(thread: &Thread, info: &Info, context: &mut UserContext, start: u64) {
    if info.value >> 32 != AUDIT_ARCH_X86_64.into() {
        os::fail(enclavelab_session::Failure::Conflict);
    }
    let registers = &mut context.registers;
    registers.r11 = sites::rewrite(registers.rip, registers.rax as u32).0;
    registers.rcx = registers.rip;
    registers.rip = &raw const hook::hook_enter as u64;
    thread.overhead.count_trap();
    thread.overhead.book_since(start);
}

fn tick(thread: &Thread, context: &mut UserContext, place: Place) {
    thread.overhead.count_trap();
    if place == Place::Target {
        ecalls::close_if_left(thread, context.registers.rsp);
        Observers::notify(thread, Event::Tick);
    } else if ended_masked_wait(thread, context).is_some() {
        // The tick went ahead of the signal that ended the wait, and returning from here will
        // block that signal again. Waiting once more lets it in.
        context.registers.rax = thread.registers().rax;
        context.registers.rip -= SYSCALL_BYTES;
    }
}

/// The mask of the wait that this signal has just ended, if the wait had one.
fn ended_masked_wait(thread: &Thread, context: &UserContext) -> Option<u64> {
    let after_call = &raw const untrapped::target_instruction as u64 + SYSCALL_BYTES;
    let ended = context.registers.rip == after_call && context.registers.rax == error(EINTR) as u64;
    thread.waiting_with.get().filter(|_| ended)
}

fn for_target(thread: &Thread, info: &Info, context: &mut UserContext, place: Place) {
    let signal = info.signal;
    let is_fault = info.code > 0
        && matches!(
            signal,
            SIGSEGV | SIGBUS | SIGFPE | SIGILL | SIGTRAP | SIGSYS
        );
    if is_fault && let Some(recovery) = user::recovery(context.registers.rip) {
        context.registers.rip = recovery;
        return;
    }
    let busy = place == Place::Handler || thread.context.deferred.load(Ordering::Relaxed);
    let waiting_with = ended_masked_wait(thread, context).unwrap_or(!0);
    let blocked = thread.signals().blocked.get() & waiting_with & bit(signal) != 0;
    // A seccomp filter's SIGSYS is the one fault that the hook takes on the target's behalf.
    if is_fault && (blocked || busy || (place != Place::Target && signal != SIGSYS)) {
        die(signal);
    }
    if bit(signal) & RESERVED != 0 && (blocked || busy) {
        return thread.signals().held[usize::from(signal == SIGSYS)].set(*info);
    }
    if place == Place::Hook {
        return defer(thread, info, context);
    }
    if place == Place::Leaving {
        context.become_target(thread);
    }
    deliver(thread, info, context, None);
}

/// Keeps the signal, with all others blocked, until the hook leaves.
fn defer(thread: &Thread, info: &Info, context: &mut UserContext) {
    let registers = context.registers;
    let rewound = untrapped::was_rewound(&registers);
    // SAFETY: nothing else uses these until `deferred` is set, and then only `deliver_deferred`.
    let (deferred, frame) = unsafe {
        (
            &mut *thread.signals().deferred.get(),
            &mut *thread.signals().frame.get(),
        )
    };
    *deferred = Deferred {
        info: *info,
        waited_with: ended_masked_wait(thread, context),
    };
    thread.interrupted.set(rewound.then(|| thread.registers()));
    let _ = frame.load(context);
    frame.context.mask &= !RESERVED;
    if untrapped::before_target_syscall().contains(&registers.rip) {
        context.registers.rip = &raw const untrapped::target_restart as u64;
    }
    context.mask = !RESERVED;
    thread.context.deferred.store(true, Ordering::Relaxed);
}

#[unsafe(export_name = "hook_deliver")]
extern "C" fn deliver_deferred(thread: &Thread) -> ! {
    // A reserved signal that is sent from here on must wait for the kernel to load the new context.
    os::set_mask(!bit(SIGSEGV));
    // SAFETY: while `deferred` is set, the handler leaves these alone.
    let (deferred, frame) = unsafe {
        (
            &*thread.signals().deferred.get(),
            &mut *thread.signals().frame.get(),
        )
    };
    // The real action always has SA_RESTART, so whether the target's has it is applied here.
    if let Some(call) = thread.interrupted.get() {
        let action = thread.actions().lock().get(deferred.info.signal);
        if action.is_handled() && !action.has(SA_RESTART) && !always_restarts(&call) {
            hook::complete(thread, error(EINTR));
        } else {
            hook::complete(thread, RESTART);
        }
    }
    frame.context.become_target(thread);
    deliver(
        thread,
        &deferred.info,
        &mut frame.context,
        deferred.waited_with,
    );
    os::set_mask(!0);
    thread.context.deferred.store(false, Ordering::Relaxed);
    // SAFETY: the context is the target's, or enters its handler.
    unsafe { untrapped::sigreturn(&raw const frame.context as u64) }
}

fn always_restarts(call: &Registers) -> bool {
    let operation = call.rsi as u32 & FUTEX_CMD_MASK as u32;
    call.rax as u32 == __NR_futex
        && matches!(
            operation,
            FUTEX_LOCK_PI | FUTEX_LOCK_PI2 | FUTEX_WAIT_REQUEUE_PI
        )
}

/// Does what the target's action says, given the target's own context.
fn deliver(thread: &Thread, info: &Info, context: &mut UserContext, waited_with: Option<u64>) {
    let action = thread.actions().lock().take(info.signal);
    if action.is_handled() {
        let mask = waited_with.unwrap_or(thread.signals().target_mask(context.mask));
        if context.enter(thread, info, &action, mask).is_err() {
            die(SIGSEGV);
        }
    } else if bit(info.signal) & RESERVED == 0 {
        // The target dropped its handler after the signal came, so the kernel decides.
        raise(info);
    } else if action.handler != IGNORE || info.code > 0 {
        die(info.signal);
    }
}

/// Ends the process as the signal's default action does.
pub fn die(signal: u32) -> ! {
    let _ = actions::set_real(signal, Some(&Action::default()));
    os::set_mask(!bit(signal));
    let mut info: Info = user::zeroed();
    info.signal = signal;
    raise(&info);
    // The first process of a PID namespace outlives signals that it sends itself.
    os::sys!(exit_group, 128 + signal);
    unreachable!()
}
