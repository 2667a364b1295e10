//! Starting a program under the interposer.
//!
//! The recorder runs `enclavelab-interposer SESSION_FD PATH ARGV...`. That only hides the two
//! descriptors and does an `exec` like any later one, so that every program starts the same way:
//! with its own arguments, and a [`Handoff`] waiting in the session.

mod startup;

mod vdso;

use alloc::boxed::Box;
use alloc::ffi::CString;
use core::arch::asm;
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_session::{Failure, MAX_TEXT_BYTES, Record, note};
use linux_raw_sys::auxvec::{AT_BASE, AT_ENTRY, AT_EXECFN, AT_PHDR, AT_PHNUM, AT_SYSINFO_EHDR};
use linux_raw_sys::elf::PT_LOAD;
use linux_raw_sys::general::{AT_FDCWD, O_PATH, PROT_EXEC, PROT_GROWSDOWN, PROT_READ, PROT_WRITE};
use linux_raw_sys::prctl::PR_SET_NAME;

use startup::Startup;

use crate::base::context::{DEFAULT_MXCSR, Registers};
use crate::base::os::lock::Mutex;
use crate::base::os::{self, Descriptor, sys};
use crate::base::session;
use crate::base::thread::Thread;
use crate::interception::elf::{self, Elf, Image};
use crate::interception::exec::Handoff;
use crate::interception::hidden::{self, Hidden};
use crate::interception::process::Process;
use crate::interception::program::Program;
use crate::interception::restrictions::address_space;
use crate::interception::signals::{self, Actions, ThreadSignals};
use crate::interception::{ecalls, hook, mappings, spawn};
use crate::observer::{Event, Observer, Observers};

/// Empty calls of each kind that time the interposer, once in a job.
const CALIBRATION_CALLS: usize = 64;
/// Interrupts enabled, and the bit that is always set.
const INITIAL_FLAGS: u64 = 0x202;

static CALIBRATING: AtomicBool = AtomicBool::new(false);

pub fn is_calibrating() -> bool {
    CALIBRATING.load(Ordering::Relaxed)
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn main(startup: Startup) -> ! {
    let run_as = startup
        .get(AT_EXECFN)
        .map(|name| startup.string(name).to_bytes());
    match run_as.and_then(|name| number(name.strip_prefix(b"/dev/fd/")?)) {
        Some(interposer) => load(startup, interposer),
        None => launch(startup),
    }
}

fn launch(startup: Startup) -> ! {
    let given = match startup.arguments {
        [_, session, path, _, ..] => {
            number(startup.string(*session).to_bytes()).map(|fd| (fd, *path))
        }
        _ => None,
    };
    let Some((session, path)) = given else {
        panic!("this program is started by enclavelab, not by hand");
    };
    let allowance = address_space::make_room();
    session::attach(session);
    (session::session().address_allowance).store(allowance, Ordering::Relaxed);
    let itself = sys!(openat, AT_FDCWD, c"/proc/self/exe".as_ptr(), O_PATH);
    let Ok(interposer) =
        os::checked(itself).and_then(|itself| hidden::place([itself, session], u64::MAX))
    else {
        panic!("it needs /proc, and two free descriptors");
    };
    if let Some(program) = Program::open(AT_FDCWD as u64, path, 0) {
        let name = startup.string(path).to_bytes_with_nul();
        let arguments = &startup.arguments[3..];
        let script = program.script_arguments(name, arguments);
        let argv = script.as_deref().unwrap_or(arguments).as_ptr() as u64;
        let mut handoff = Handoff::new(&program, name);
        handoff.mask = os::set_mask(!0);
        handoff.execute(interposer, argv, startup.environment);
    }
    os::fail(Failure::Unloadable)
}

/// Every signal is blocked until the target is ready to run.
fn load(mut startup: Startup, interposer: u64) -> ! {
    let began = os::ticks();
    session::attach(interposer + 1);
    let handoff = Handoff::take();
    let name: &CStr = Box::leak(
        CStr::from_bytes_until_nul(&handoff.name)
            .unwrap_or_default()
            .into(),
    );
    let executable = Descriptor(handoff.executable);
    let mut buffer = [0; MAX_TEXT_BYTES];
    let real_path = match os::path_of(executable.0, &mut buffer) {
        [] => name.to_bytes(),
        path => path,
    };
    let process = Box::leak(Box::new(Process {
        actions: Mutex::new(Actions::after_exec(
            handoff.ignored | signals::install_reserved(),
        )),
        hidden: Hidden::at(interposer),
        executable: CString::new(real_path).unwrap_or_default(),
        stack_start: startup.stack_pointer,
        stack_lowest: AtomicU64::new(startup.stack_pointer),
    }));
    let thread = process.allocate_thread();
    spawn::attach(thread);
    Observers::notify(thread, Event::ProgramStarts(handoff.position));
    ecalls::start_program();
    record_exec(thread, &handoff, name, began);

    let elf = elf::read(executable.0).unwrap_or_else(|| os::fail(Failure::Unloadable));
    let image = map(thread, &elf, real_path);
    let linker = handoff.linker.map(Descriptor).map(|file| {
        let path = elf.linker_path().unwrap_or_default();
        let path = CStr::from_bytes_until_nul(&path)
            .unwrap_or_default()
            .to_bytes();
        let linker = elf::read(file.0).unwrap_or_else(|| os::fail(Failure::Unloadable));
        let image = map(thread, &linker, path);
        ecalls::libraries::linker_loaded(thread, &linker, &image);
        image
    });
    if elf.wants_executable_stack() {
        let protection = PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN;
        sys!(
            mprotect,
            os::page_down(startup.stack_pointer),
            PAGE_BYTES,
            protection
        );
    }
    drop(executable);

    startup.set(AT_PHDR, image.program_headers);
    startup.set(AT_PHNUM, image.header_count);
    startup.set(AT_ENTRY, image.entry);
    startup.set(AT_BASE, linker.as_ref().map_or(0, |linker| linker.bias));
    startup.set(AT_EXECFN, name.as_ptr() as u64);
    if let Some(real) = startup.get(AT_SYSINFO_EHDR) {
        // SAFETY: the kernel says that its vDSO is there.
        startup.set(AT_SYSINFO_EHDR, unsafe { vdso::counting_copy(real) });
    }
    let base_name = name.to_bytes_with_nul().rsplit(|&byte| byte == b'/').next();
    sys!(prctl, PR_SET_NAME, base_name.unwrap_or(&[0]).as_ptr());

    thread.context.registers.set(Registers {
        rip: linker.unwrap_or(image).entry,
        rsp: startup.stack_pointer,
        flags: INITIAL_FLAGS,
        ..Registers::default()
    });
    thread.part::<ThreadSignals>().start_with(handoff.mask);
    thread.overhead.book_since(began);
    // SAFETY: the hook's stack is free, and on it a signal waits for `resume`.
    unsafe {
        asm!("mov rsp, {}", "call {}", in(reg) thread.context.stack_top, sym begin, in("rdi") thread, options(noreturn))
    }
}

extern "C" fn begin(thread: &Thread) -> ! {
    Observers::notify(thread, Event::ProgramLoaded);
    signals::finish_start(thread);
    hook::resume(thread)
}

/// Reports the call that led here.
fn record_exec(thread: &Thread, handoff: &Handoff, name: &CStr, began: u64) {
    let text = [name.to_bytes(), &[]];
    let record = Record {
        number: Sysno::execve.id() as u32,
        args: [0; 6],
        end: began,
        text,
        ..handoff.record
    };
    let first = handoff.position.is_none();
    if first {
        calibrate(thread);
    }
    Observers::notify(thread, Event::Executed { record, first });
}

/// Makes empty calls, by jump and by trap, whose records show what the interposer adds to each.
fn calibrate(thread: &Thread) {
    CALIBRATING.store(true, Ordering::Relaxed);
    os::set_mask(!signals::RESERVED);
    for trapped in [0u64, 1]
        .into_iter()
        .flat_map(|trapped| [trapped; CALIBRATION_CALLS])
    {
        // SAFETY: the hook changes only the registers that a syscall does.
        unsafe {
            asm!(
                "lea rcx, [rip + 2f]",
                "xor r11d, r11d",
                "test rdi, rdi",
                "jz hook_enter",
                "syscall",
                "2:",
                in("rdi") trapped,
                in("rsi") &raw const trapped,
                in("rdx") 1u64,
                inout("rax") u64::from(note::CALIBRATE) => _,
                out("rcx") _,
                out("r11") _,
            );
        }
    }
    ecalls::calibrate(CALIBRATION_CALLS);
    os::set_mask(!0);
    thread.context.vectors.set([0; 32]);
    thread.context.mxcsr.set(DEFAULT_MXCSR);
    CALIBRATING.store(false, Ordering::Relaxed);
}

fn map(thread: &Thread, elf: &Elf, path: &[u8]) -> Image {
    let image = elf::map(elf);
    for ((range, protection), load) in image.parts.iter().zip(elf.of_type(PT_LOAD)) {
        let args = [
            range.start,
            range.end - range.start,
            (*protection).into(),
            os::page_down(load.p_offset as u64),
            0,
            0,
        ];
        Observers::notify(
            thread,
            Event::Mapped(Record {
                number: note::LOADED,
                args,
                text: [path, &[]],
                ..Record::default()
            }),
        );
        mappings::loaded(range.clone(), *protection);
    }
    let bias = image.bias;
    Observers::notify(thread, Event::FileLoaded { elf, bias });
    image
}
