//! The one interface between interception and what observes it.
//!
//! Interception calls [`Observers`], whose one implementation of [`Observer`] is in the `observers`
//! module. So neither imports the other, and every call is resolved at compile time.

use core::sync::atomic::AtomicBool;

use enclavelab_events::Sysno;
use enclavelab_session::Record;

use crate::base::elf::Elf;
use crate::base::os::{self, Raw};
use crate::base::session::Position;
use crate::base::thread::Thread;
use crate::base::untrapped;

/// All the observers, as one.
pub struct Observers;

/// An observer sets this to have each clock read of the vDSO enter the hook, as `note::CLOCK`.
pub static CLOCK_ENTERS_HOOK: AtomicBool = AtomicBool::new(false);

/// A syscall passes through these in order: `enter`, `answer`, `before`, `call`, `review`,
/// `finish` and `leave`. Interception serves some calls itself, such as `sigaction` and `clone`,
/// and those skip `call`. One that does not return, such as `exit`, skips `review` and `leave`.
///
/// `sysno` repeats the request's. For the commonest calls it is a constant, so a match on it costs
/// them nothing.
pub trait Observer {
    /// The target has stopped running. The record has only the call's number and site so far.
    fn enter(request: &mut Request);

    /// Gives the call's result in the kernel's place: a value, or an error number negated. The call
    /// is then not made, and goes straight to `finish`. The arguments and paths are in `request`.
    ///
    /// A number that no syscall can have is offered here too, but has no paths and no `finish`.
    fn answer(request: &mut Request, sysno: Option<Sysno>) -> Option<Raw>;

    /// The call will be made. `letters` is its signature.
    fn before(request: &mut Request, sysno: Option<Sysno>, letters: &[u8]);

    /// Has the kernel make the call, by [`Request::call_here`] or on another thread.
    fn call(request: &mut Request) -> Raw;

    /// Stands for `call` when the call changes the address space.
    fn change_mappings(request: &mut Request) -> Raw;

    /// Gives the result that the target will see. `again` makes the call once more. [`RESTART`]
    /// means that the call is still to be made, and must be passed on.
    fn review(
        request: &mut Request,
        sysno: Option<Sysno>,
        result: Raw,
        again: fn(&mut Request) -> Raw,
    ) -> Raw;

    /// The record is complete.
    fn finish(request: &mut Request);

    /// The last thing before the target runs again.
    fn leave(request: &Request);

    /// Sets the record's `start`, just before the call, unless `enter` has.
    fn start_clock(thread: &Thread, record: &mut Record);

    /// The kernel will touch these bytes of the target's, which the signature does not show.
    fn expose(thread: &Thread, address: u64, bytes: u64, exposure: Exposure);

    /// Says whether an observer caused this fault, and the access should be tried again.
    fn claim_fault(thread: &Thread, fault: Fault) -> bool;

    fn notify(thread: &Thread, event: Event);

    /// Runs `fork` while no other thread is changing an observer's state.
    fn while_still(fork: impl FnOnce() -> Raw) -> Raw;

    /// Gives up what the thread holds in the session, and says where the next program goes on.
    fn before_exec(thread: &Thread) -> Position;

    /// What a seccomp filter must allow, beyond what every recording needs.
    fn needs() -> Needs;
}

/// What happens to a thread, other than a syscall.
pub enum Event<'a> {
    /// Something that has no time of its own.
    Note(Record<'a>),
    /// It has entered or left a named library function.
    Crossing(Record<'a>),
    /// The target's own code has run for another tick.
    Tick,
    /// A program is about to be loaded. The job's first has no position.
    ProgramStarts(Option<Position>),
    /// The `exec` that led to this program. For the job's first, it has no times.
    Executed {
        record: Record<'a>,
        first: bool,
    },
    /// A `note::LOADED`: the loader has mapped a part of the program.
    Mapped(Record<'a>),
    /// The loader has mapped all of this file, with its addresses moved by `bias`.
    FileLoaded {
        elf: &'a Elf,
        bias: u64,
    },
    ProgramLoaded,
    /// An `exec` that was noted as a `note::ESCAPE` has failed.
    EscapeFailed,
    /// In the parent: it will be made by a `clone` with these flags, which shares memory.
    Cloning {
        parent: &'a Thread,
        flags: u64,
        position: Position,
    },
    /// It is now the one thread of the child of a `fork`.
    Forked(Position),
    /// Follows `Cloning` or `Forked`, in the child.
    Starts,
    /// Follows the `finish` of its `exit` or `exit_group`.
    Ends {
        status: u64,
    },
}

pub enum Exposure {
    UntilReturn,
    Lasting,
}

/// An access that a page's protection forbids.
pub struct Fault {
    pub address: u64,
    pub error_code: u64,
    /// When the signal handler began.
    pub start: u64,
    /// It was the target's own code, and not the interposer's.
    pub in_target: bool,
    pub at: Whereabouts,
}

/// The registers that a stack is unwound from.
#[derive(Clone, Copy)]
pub struct Whereabouts {
    /// Within the instruction.
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

/// Calls of the interposer's own, with the arguments that a filter is likely to look at.
pub type Calls = &'static [(Sysno, &'static [u64])];

#[derive(Default)]
pub struct Needs {
    pub calls: &'static [Calls],
    pub starts_threads: bool,
}

/// A syscall in progress.
pub struct Request<'a> {
    pub thread: &'a Thread,
    pub number: u32,
    pub sysno: Option<Sysno>,
    /// What the kernel will be given.
    pub args: [u64; 6],
    /// The call as the target made it. Its `text` holds the paths.
    pub record: Record<'a>,
}

impl Request<'_> {
    /// Makes the call, and times it.
    #[inline(always)]
    pub fn call(&mut self) -> Raw {
        Observers::call(self)
    }

    /// Makes the call on this thread.
    #[inline(always)]
    pub fn call_here(&mut self) -> Raw {
        self.timed(|request| untrapped::target_syscall(request.number.into(), &request.args))
    }

    /// Times `work` as the call itself. A call that never does this takes no time.
    #[inline(always)]
    pub fn timed(&mut self, work: impl FnOnce(&Self) -> Raw) -> Raw {
        if self.record.start == 0 {
            Observers::start_clock(self.thread, &mut self.record);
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
        Observers::finish(self);
    }
}
