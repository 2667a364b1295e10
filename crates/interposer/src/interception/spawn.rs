//! Threads and processes starting and ending.

use alloc::boxed::Box;
use core::sync::atomic::Ordering;

use enclavelab_events::Sysno;
use enclavelab_session::Failure;
use linux_raw_sys::errno::{E2BIG, EINVAL};
use linux_raw_sys::general::{
    CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, CLONE_CLEAR_SIGHAND, CLONE_PARENT_SETTID,
    CLONE_PIDFD, CLONE_SIGHAND, CLONE_THREAD, CLONE_VFORK, CLONE_VM, SIGCHLD, clone_args,
};
use linux_raw_sys::prctl::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};

use crate::base::os::heap::HEAP;
use crate::base::os::{self, Raw, error, sys, user};
use crate::base::session::Position;
use crate::base::thread::{THREADS, Thread};
use crate::base::untrapped::{self, RESTART};
use crate::interception::exec::Scratch;
use crate::interception::process::Process;
use crate::interception::restrictions::seccomp;
use crate::interception::signals::{self, ThreadSignals};
use crate::interception::{ecalls, hook, sites};
use crate::observer::{Event, Exposure, Observer, Observers, Request};

/// The size of the first version of `clone_args`.
const SMALLEST_CLONE3_BYTES: u64 = 64;

/// Any of the four calls, in `clone3`'s terms.
struct Spawn {
    args: clone_args,
    /// Where the child's stack pointer starts, or 0 for where the parent's is.
    stack_pointer: u64,
}

impl Spawn {
    fn read(request: &Request) -> Result<Self, Raw> {
        let mut args: clone_args = user::zeroed();
        let mut stack_pointer = 0;
        let [first, second, parent_tid, child_tid, tls, _] = request.args;
        match request.sysno {
            Some(Sysno::clone3) => {
                if second < SMALLEST_CLONE3_BYTES {
                    return Err(error(EINVAL));
                }
                let known = second.min(size_of::<clone_args>() as u64);
                user::copy(&raw mut args as u64, first, known as usize)?;
                if (known..second).any(|offset| user::read::<u8>(first + offset) != Ok(0)) {
                    return Err(error(E2BIG));
                }
                stack_pointer = args.stack.wrapping_add(args.stack_size);
            }
            Some(Sysno::clone) => {
                (args.flags, args.tls, stack_pointer) = (first & 0xffff_ffff, tls, second);
                (args.pidfd, args.parent_tid, args.child_tid) = (parent_tid, parent_tid, child_tid);
            }
            Some(Sysno::vfork) => args.flags = (CLONE_VM | CLONE_VFORK | SIGCHLD).into(),
            _ => args.flags = SIGCHLD.into(),
        }
        Ok(Self {
            args,
            stack_pointer,
        })
    }

    fn has(&self, flags: u32) -> bool {
        self.args.flags & u64::from(flags) != 0
    }

    /// The syscall that starts the child on `stack`, which is empty to keep the caller's.
    fn syscall(&mut self, request: &Request, stack: core::ops::Range<u64>) -> (u64, [u64; 6]) {
        let args = &mut self.args;
        if request.sysno == Some(Sysno::clone3) {
            (args.stack, args.stack_size) = (stack.start, stack.end - stack.start);
            let size = request.args[1].min(size_of::<clone_args>() as u64);
            (
                request.number.into(),
                [&raw const *args as u64, size, 0, 0, 0, 0],
            )
        } else {
            let number = Sysno::clone.id() as u64;
            (
                number,
                [
                    args.flags,
                    stack.end,
                    args.parent_tid,
                    args.child_tid,
                    args.tls,
                    0,
                ],
            )
        }
    }

    /// Gives `child` the registers and signal handlers that it would have natively.
    fn set_up(&self, child: &Thread) {
        if self.stack_pointer != 0 {
            child.change_registers(|registers| registers.rsp = self.stack_pointer);
        }
        if self.args.flags & CLONE_CLEAR_SIGHAND != 0 {
            child.part::<ThreadSignals>().clear_handlers_at_start();
        }
    }
}

pub fn spawn(request: &mut Request) -> Raw {
    let thread = request.thread;
    seccomp::SPAWNING.check();
    let mut spawn = match Spawn::read(request) {
        Ok(spawn) => spawn,
        Err(error) => return error,
    };
    for (flags, address) in [
        (
            CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID,
            spawn.args.child_tid,
        ),
        (CLONE_PARENT_SETTID, spawn.args.parent_tid),
        (CLONE_PIDFD, spawn.args.pidfd),
    ] {
        if spawn.has(flags) {
            Observers::expose(thread, address, size_of::<u32>() as u64, Exposure::Lasting);
        }
    }
    let Some(mask) = signals::block_all(thread) else {
        return RESTART;
    };
    let position = Position::of_new_stream();
    request.record.facts = [position.stream.into(), spawn.args.flags, 0];
    if spawn.has(CLONE_VM) {
        let result = share_memory(request, &mut spawn, position, mask);
        os::set_mask(mask);
        return result;
    }
    let result = copy_memory(request, &mut spawn);
    if result != 0 {
        os::set_mask(mask);
        return result;
    }
    spawn.set_up(thread);
    thread.part::<ThreadSignals>().start_with(mask);
    Observers::notify(thread, Event::Forked(position));
    start_child(thread)
}

/// A thread, or a `vfork` child, which needs state of its own in this address space.
fn share_memory(request: &mut Request, spawn: &mut Spawn, position: Position, mask: u64) -> Raw {
    let parent = request.thread;
    let own_process =
        (!spawn.has(CLONE_SIGHAND)).then(|| Box::new(Process::of(parent).duplicate()));
    let process: &Process = own_process.as_deref().unwrap_or(Process::of(parent));
    let child = parent.overhead.slow(|| process.allocate_thread());
    child.context.registers.set(parent.registers());
    child.context.vectors.set(parent.context.vectors.get());
    child.context.mxcsr.set(parent.context.mxcsr.get());
    child
        .guest
        .set(!spawn.has(CLONE_THREAD) || parent.guest.get());
    let flags = spawn.args.flags;
    Observers::notify(
        child,
        Event::Cloning {
            parent,
            flags,
            position,
        },
    );
    child
        .part::<ThreadSignals>()
        .inherit(parent.part::<ThreadSignals>(), spawn.has(CLONE_VFORK));
    child.part::<ThreadSignals>().start_with(mask);
    spawn.set_up(child);
    let (number, args) = spawn.syscall(request, child.hook_stack());

    // SAFETY: the call names the child's hook stack, and signals are blocked.
    let result = request.timed(|_| unsafe { child.start(number, args, start_child) });
    if result < 0 || spawn.has(CLONE_VFORK) {
        child.part::<Scratch>().free();
        child.in_use.store(false, Ordering::Release);
    } else {
        // The child goes on using it, and nothing says when it stops.
        core::mem::forget(own_process);
    }
    result
}

/// A `fork`. No other thread may be in the middle of changing the interposer's state.
fn copy_memory(request: &mut Request, spawn: &mut Spawn) -> Raw {
    let thread = request.thread;
    let (number, args) = spawn.syscall(request, 0..0);
    let fork = || {
        let _actions = Process::of(thread).actions.lock();
        let (threads, _heap) = (THREADS.lock(), HEAP.0.lock());
        let result = untrapped::own_syscall(number, &args);
        if result == 0 {
            for other in threads
                .iter()
                .filter(|other| !core::ptr::eq(**other, thread))
            {
                other.in_use.store(false, Ordering::Relaxed);
            }
        }
        result
    };
    request.timed(|_| {
        let _sites = sites::SITES.lock();
        Observers::while_still(fork)
    })
}

/// The first thing that any child runs, with every signal blocked.
extern "C" fn start_child(thread: &Thread) -> ! {
    attach(thread);
    ecalls::reset(thread);
    Observers::notify(thread, Event::Starts);
    hook::complete(thread, 0);
    signals::finish_start(thread);
    hook::resume(thread)
}

/// Adopts `thread`, and starts trapping the thread's syscalls. The kernel does
/// not carry dispatch or timers over `clone`, `fork` or `exec`.
pub fn attach(thread: &Thread) {
    thread.adopt();
    signals::start_ticks(thread);
    let code = untrapped::code();
    let (start, length) = (code.start, code.end - code.start);
    if sys!(
        prctl,
        PR_SET_SYSCALL_USER_DISPATCH,
        PR_SYS_DISPATCH_ON,
        start,
        length,
        0
    ) != 0
    {
        os::fail(Failure::Kernel);
    }
}

pub fn exit(request: &mut Request) -> Raw {
    let thread = request.thread;

    if signals::block_all(thread).is_none() {
        return RESTART;
    }
    request.finish(0);
    Observers::notify(
        thread,
        Event::Ends {
            status: request.args[0],
        },
    );
    if request.sysno == Some(Sysno::exit_group) {
        return os::syscall(Sysno::exit_group, &request.args);
    }
    signals::stop_ticks(thread);

    // A `vfork` parent frees its child's state itself, and may not have woken yet.
    let mut unused = true;
    let in_use = if thread.part::<ThreadSignals>().is_vfork_child() {
        &raw mut unused
    } else {
        thread.in_use.as_ptr()
    };
    // SAFETY: signals are blocked, so nothing uses the thread's stacks again.
    unsafe { untrapped::exit_thread(request.args[0], in_use) }
}
