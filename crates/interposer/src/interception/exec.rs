//! `execve`: the kernel runs the interposer again, which then loads the new program.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::sync::atomic::Ordering;

use enclavelab_events::Sysno;
use enclavelab_session::{MAX_TEXT_BYTES, Record, State, note};
use linux_raw_sys::general::{
    AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, F_GETFD, FD_CLOEXEC, O_NOFOLLOW,
};

use crate::base::os::{self, Raw, sys, user};
use crate::base::session::{self, Position};
use crate::base::untrapped::{self, RESTART};
use crate::interception::hook;
use crate::interception::process::Process;
use crate::interception::program::Program;
use crate::interception::restrictions::seccomp;
use crate::interception::signals::{self, ThreadSignals};
use crate::observer::{Event, Exposure, Observer, Observers, Request};

/// The longest argument or environment string that the kernel takes.
const MOST_STRING_BYTES: u64 = 32 * 4096;

/// Memory that an `exec` from a `vfork` child would otherwise leak into the parent.
pub struct Scratch(Cell<Option<Box<[u64]>>>);

impl Scratch {
    pub fn free(&self) {
        self.0.take();
    }
}

/// What crosses an `exec`, in a chunk of the session.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handoff {
    /// Open descriptors of the executable and of its dynamic linker.
    pub executable: u64,
    pub linker: Option<u64>,
    /// The signal mask, and the ignored reserved signals, as the target sees them.
    pub mask: u64,
    pub ignored: u64,
    /// `None` for the job's first program.
    pub position: Option<Position>,
    /// The call's record, without its text.
    pub record: Record<'static>,
    /// The name that the program was run by, ending in a zero byte.
    pub name: [u8; MAX_TEXT_BYTES],
}

impl Handoff {
    pub fn new(program: &Program, name: &[u8]) -> Self {
        let mut handoff = Self {
            executable: program.executable.0,
            linker: program.linker.as_ref().map(|linker| linker.0),
            mask: 0,
            ignored: 0,
            position: None,
            record: Record::default(),
            name: [0; MAX_TEXT_BYTES],
        };
        let length = name.len().min(MAX_TEXT_BYTES - 1);
        handoff.name[..length].copy_from_slice(&name[..length]);
        handoff
    }

    /// Runs the interposer's file. It returns only if the kernel refuses.
    pub fn execute(&self, interposer: u64, argv: u64, envp: u64) -> Raw {
        let session = session::session();
        let index = session::claim_chunk(sys!(getpid) as u32);
        // SAFETY: the chunk is claimed, and is larger and more aligned than a handoff.
        unsafe { session.data(index).cast::<Self>().write(*self) };
        session.chunk(index).set(State::Handoff);
        let result = sys!(
            execveat,
            interposer,
            c"".as_ptr(),
            argv,
            envp,
            AT_EMPTY_PATH
        );
        session.chunk(index).set(State::Free);
        result
    }

    /// What this process left for itself.
    pub fn take() -> Self {
        let (session, process) = (session::session(), sys!(getpid) as u32);
        let is_ours = |chunk: &enclavelab_session::Chunk| {
            chunk.is(State::Handoff) && chunk.owner.load(Ordering::Relaxed) == process
        };
        let index = session
            .chunks()
            .iter()
            .position(is_ours)
            .expect("exec leaves a handoff");
        // SAFETY: `execute` wrote it, in the same build.
        let handoff = unsafe { session.data(index).cast::<Self>().read() };
        session.chunk(index).set(State::Free);
        handoff
    }
}

pub fn execute(request: &mut Request) -> Raw {
    seccomp::EXECUTING.check();
    let thread = request.thread;
    let [directory, path, argv, envp, flags] = match (request.sysno, request.args) {
        (Some(Sysno::execve), [path, argv, envp, ..]) => [AT_FDCWD as u64, path, argv, envp, 0],
        (_, [directory, path, argv, envp, flags, _]) => [directory, path, argv, envp, flags],
    };
    let name = kernel_name(directory, request.record.text[0]);
    let (arguments, program) = thread.overhead.slow(|| {
        pin_strings(request, envp);
        let arguments = pin_strings(request, argv);
        let program = match flags as u32 {
            flags if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 => None,
            flags if flags & AT_EMPTY_PATH != 0 && request.record.text[0].is_empty() => {
                Program::open(AT_FDCWD as u64, name.as_ptr() as u64, 0)
            }
            flags if flags & AT_SYMLINK_NOFOLLOW != 0 => Program::open(directory, path, O_NOFOLLOW),
            _ => Program::open(directory, path, 0),
        };
        // The kernel refuses a script whose name would be gone by the time its interpreter ran.
        let name_is_lost = || {
            name.len() > request.record.text[0].len() + 1
                && sys!(fcntl, directory, F_GETFD) == FD_CLOEXEC.into()
        };
        (
            arguments,
            program.filter(|program| !(program.is_script() && name_is_lost())),
        )
    });
    let Some(mask) = signals::block_all(thread) else {
        return RESTART;
    };
    let result = match program {
        Some(program) => {
            let mut handoff = Handoff::new(&program, &name);
            let argv = program
                .script_arguments(&name, &arguments)
                .map_or(argv, |block| keep(request, block));
            // A `vfork` child that succeeds never frees anything, so it must hold nothing now.
            let _descriptors = program.into_descriptors();
            drop((name, arguments));
            handoff.mask = thread.part::<ThreadSignals>().target_mask(mask);
            handoff.ignored = Process::of(thread).actions.lock().ignored_reserved();
            Observers::start_clock(thread, &mut request.record);
            handoff.record = Record {
                text: [&[]; 2],
                ..request.record
            };
            handoff.position = Some(Observers::before_exec(thread));
            let interposer = Process::of(thread).hidden.interposer();
            request.timed(|_| handoff.execute(interposer, argv, envp))
        }
        None => escape(request, mask),
    };
    os::set_mask(mask);
    result
}

/// Leaves the call to the kernel, which either gives the right error or runs a program that the
/// interposer cannot load.
fn escape(request: &mut Request, mask: u64) -> Raw {
    let thread = request.thread;
    Observers::notify(
        thread,
        Event::Note(Record {
            number: note::ESCAPE,
            text: request.record.text,
            ..Record::default()
        }),
    );
    Process::of(thread).hidden.set_inherited(false);
    os::set_mask(mask);
    let result =
        request.timed(|request| untrapped::target_syscall(request.number.into(), &request.args));
    Process::of(thread).hidden.set_inherited(true);
    Observers::notify(thread, Event::EscapeFailed);
    // A signal that came meanwhile has changed the mask, and will put it back itself.
    if signals::block_all(thread).is_none() {
        request.finish(result);
        Observers::leave(request);
        hook::complete(thread, result);
        hook::resume(thread);
    }
    result
}

/// The name that the kernel gives a script's interpreter and `AT_EXECFN`, ending in a zero byte.
fn kernel_name(directory: u64, path: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    if directory as i32 != AT_FDCWD && !path.starts_with(b"/") {
        let separator = if path.is_empty() { "" } else { "/" };
        name = alloc::format!("/dev/fd/{}{separator}", directory as i32).into_bytes();
    }
    name.extend(path);
    name.push(0);
    name
}

fn keep(request: &Request, block: Box<[u64]>) -> u64 {
    let address = block.as_ptr() as u64;
    request.thread.part::<Scratch>().0.set(Some(block));
    address
}

/// Pins a list of strings, and gives their addresses.
fn pin_strings(request: &Request, list: u64) -> Vec<u64> {
    let pin =
        |address, bytes| Observers::expose(request.thread, address, bytes, Exposure::UntilReturn);
    let entries = (0..).map_while(|index| user::read::<u64>(list.wrapping_add(8 * index)).ok());
    let strings: Vec<u64> = entries.take_while(|&string| string != 0).collect();
    pin(list, 8 * (strings.len() as u64 + 1));
    let mut part = [0; 256];
    for &string in &strings {
        let mut length = 0;
        while length < MOST_STRING_BYTES
            && user::string(string.wrapping_add(length), &mut part).len() == part.len()
        {
            length += part.len() as u64;
        }
        pin(string, length + part.len() as u64);
    }
    strings
}
