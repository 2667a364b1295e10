//! What is done with the target's calls. They are recorded or emulated, and its pages sampled,
//! or else they are put on trial. This file says which observer hears of what, and in which order.

pub mod emulator;
pub mod pages;
pub mod recording;
pub mod stacks;
pub mod trial;

use enclavelab_events::Sysno;
use enclavelab_session::{MAX_TEXT_BYTES, Record, note};

use crate::base::os::{self, Raw};
use crate::base::session::Position;
use crate::base::thread::Thread;
use crate::observer::{Event, Exposure, Fault, Needs, Observer, Observers, Request};

impl Observer for Observers {
    #[inline(always)]
    fn enter(request: &mut Request) {
        if emulator::is_on() {
            emulator::begin(request.thread, &mut request.record);
        }
    }

    #[inline(always)]
    fn answer(request: &mut Request, sysno: Option<Sysno>) -> Option<Raw> {
        match sysno {
            None if emulator::is_on() => emulator::answer(request),
            None if request.number == note::CLOCK => {
                stacks::clock_read(request.thread);
                None
            }
            Some(_) if trial::is_on() => trial::answer(request),
            _ => None,
        }
    }

    #[inline(always)]
    fn before(request: &mut Request, sysno: Option<Sysno>, letters: &[u8]) {
        stacks::before_call(request, sysno);
        pages::pin_arguments(request, sysno, letters);
        if emulator::is_on() {
            emulator::prepay(request, sysno);
        }
        pages::expose_to_kernel(request, sysno);
    }

    #[inline(always)]
    fn call(request: &mut Request) -> Raw {
        if emulator::is_on() {
            return emulator::call(request);
        }
        request.call_here()
    }

    fn change_mappings(request: &mut Request) -> Raw {
        let result = pages::mappings::change(request);
        if let (Some(Sysno::mmap), Ok(address)) = (request.sysno, os::checked(result)) {
            stacks::python::mapped(request, address);
        }
        result
    }

    #[inline(always)]
    fn review(
        request: &mut Request,
        sysno: Option<Sysno>,
        result: Raw,
        again: fn(&mut Request) -> Raw,
    ) -> Raw {
        if trial::is_on() {
            return trial::review(request, result, again);
        }
        pages::make_good(request, sysno, result, again)
    }

    #[inline(always)]
    fn finish(request: &mut Request) {
        use Sysno::*;
        if emulator::is_on() {
            return emulator::finish(request);
        } else if trial::is_on() {
            return;
        }
        let sends = matches!(
            request.sysno,
            Some(write | writev | sendto | sendmsg | sendfile | close)
        );
        recording::read_clocks(request.thread, &mut request.record, !sends);
        stacks::after_call(request);
        recording::append(request.thread, &request.record);
    }

    #[inline(always)]
    fn leave(request: &Request) {
        pages::unpin(request.thread);
        if emulator::is_on() {
            emulator::leave(request.thread);
        } else if request.record.cpu_ns != 0 {
            resume_sampling(request.thread);
        }
    }

    /// The emulator's clock starts at `enter`, to count all that the hook does.
    #[inline(always)]
    fn start_clock(thread: &Thread, record: &mut Record) {
        if !emulator::is_on() && !trial::is_on() {
            recording::begin(thread, record);
        }
    }

    fn expose(thread: &Thread, address: u64, bytes: u64, exposure: Exposure) {
        match exposure {
            Exposure::UntilReturn => pages::pin(thread, address, bytes),
            Exposure::Lasting => pages::exempt(thread, address, bytes),
        }
    }

    fn claim_fault(thread: &Thread, fault: Fault) -> bool {
        let claimed = pages::fault(thread, fault.address, fault.error_code, fault.start);
        match claimed && fault.in_target {
            true if emulator::is_on() => emulator::faulted(thread),
            true => {
                stacks::faulted(thread, fault.at);
                recording::mark_as(thread, note::FAULTED);
            }
            false => {}
        }
        claimed
    }

    #[inline(always)]
    fn notify(thread: &Thread, event: Event) {
        if let Event::ProgramStarts(position) = event {
            trial::start_program(position.is_none());
        }
        if trial::is_on() {
            return trial::notify(thread, event);
        }
        let emulating = emulator::is_on();
        match event {
            Event::Note(record) => take_note(thread, record),
            Event::Crossing(mut record) => {
                recording::begin(thread, &mut record);
                record.end = record.start;
                recording::finish(thread, &mut record, false);
                if record.cpu_ns != 0 {
                    resume_sampling(thread);
                }
            }
            Event::Tick => {
                match emulating {
                    true => emulator::tick(thread),
                    false => recording::mark_as(thread, note::TICK),
                }
                resume_sampling(thread);
            }
            Event::ProgramStarts(position) => {
                emulator::start_program(thread, position.is_none());
                recording::reset(thread, position.unwrap_or_else(Position::of_new_stream));
                recording::start_program(thread);
                stacks::start_program();
            }
            Event::Executed { .. } if emulating => {}
            Event::Executed {
                record,
                first: true,
            } => {
                recording::start(thread, os::working_directory(&mut [0; MAX_TEXT_BYTES]));
                recording::mark(thread, record);
            }
            Event::Executed { mut record, .. } => recording::finish(thread, &mut record, true),
            Event::Mapped(record) => {
                take_note(thread, record);
                stacks::mapped(&record);
                pages::mappings::loaded(&record);
            }
            Event::FileLoaded { elf, bias } => _ = stacks::python::loaded(elf, bias),
            Event::ProgramLoaded if emulating => emulator::finish_loading(thread),
            Event::EscapeFailed if emulating => emulator::note_failed_escape(),
            Event::ProgramLoaded => stacks::start_thread(thread),
            Event::EscapeFailed => {}
            Event::Cloning {
                parent,
                flags,
                position,
            } => {
                recording::reset(thread, position);
                pages::reset(thread);
                stacks::inherit(thread, parent);
                emulator::before_clone(thread, parent, flags);
            }
            Event::Forked(position) => {
                recording::reset(thread, position);
                pages::unpin(thread);
                stacks::inherit(thread, thread);
                if emulating {
                    emulator::after_fork(thread);
                }
            }
            Event::Starts if emulating => emulator::start_thread(thread),
            Event::Starts => {
                recording::start(thread, &[]);
                stacks::start_thread(thread);
            }
            Event::Ends { status } if emulating => emulator::end_thread(thread, status),
            Event::Ends { .. } => _ = recording::close(thread),
        }
    }

    fn while_still(fork: impl FnOnce() -> Raw) -> Raw {
        let _held = (
            emulator::PRICING.lock(),
            emulator::SCHEDULER.lock(),
            pages::SAMPLER.lock(),
            trial::KNOWN.lock(),
        );
        fork()
    }

    fn before_exec(thread: &Thread) -> Position {
        emulator::before_exec(thread);
        recording::close(thread)
    }

    fn needs() -> Needs {
        match emulator::is_on() {
            true => emulator::needs(),
            false => Needs::default(),
        }
    }
}

fn take_note(thread: &Thread, mut record: Record) {
    if record.number == note::FAULT && stacks::is_on() {
        stacks::page_access(thread, &mut record);
    }
    match emulator::is_on() {
        true => emulator::note(thread, &record),
        false => recording::untimed(thread, record),
    }
}

fn resume_sampling(thread: &Thread) {
    if pages::end_rest(thread) && !emulator::is_on() {
        recording::mark_as(thread, note::RESUME);
    }
}
