//! Noticing that the target has a CPython interpreter, and copying its frames for a sample.

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_interposer_logic::python::{self, Interpreter, Memory};
use enclavelab_interposer_logic::symbols::Symbols;
use linux_raw_sys::elf::{PF_X, PT_LOAD};
use linux_raw_sys::general::{MAP_ANONYMOUS, PROT_EXEC};

use crate::base::elf::{self, Elf};
use crate::base::os::{self, user};
use crate::base::thread::Thread;
use crate::observer::Request;
use crate::observers::{pages, stacks};

/// The addresses of [`Interpreter::SYMBOLS`], or 0.
static ADDRESSES: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// Where the thread's state in the interpreter was last found.
pub struct ThreadPython(Cell<u64>);

struct Target;

impl Memory for Target {
    fn read(&self, to: &mut [u8], from: u64) -> Option<()> {
        pages::peek(to, from).then_some(())
    }
}

/// Looks in a program or a library. As for the linker, a symbol's first definition is the one in use.
pub fn loaded(elf: &Elf, bias: u64) -> Option<()> {
    stacks::is_on().then_some(())?;
    let symbols = Symbols::of(elf)?;
    // The evaluator comes last, since it tells other threads that the rest are known.
    for (name, address) in Interpreter::SYMBOLS.iter().zip(&ADDRESSES).rev() {
        if address.load(Ordering::Relaxed) == 0
            && let Some((_, symbol)) = symbols.definitions(name).first()
        {
            address.store(bias.wrapping_add(symbol.st_value as u64), Ordering::Release);
        }
    }
    Some(())
}

/// Looks in the library whose code this `mmap` has put at `address`.
pub fn mapped(request: &Request, address: u64) -> Option<()> {
    let [_, _, protection, flags, fd, offset] = request.args;
    let is_code = protection as u32 & PROT_EXEC != 0 && flags as u32 & MAP_ANONYMOUS == 0;
    (is_code && stacks::is_on() && ADDRESSES[0].load(Ordering::Relaxed) == 0).then_some(())?;
    request.thread.overhead.slow(|| {
        let elf = elf::read(fd)?;
        Symbols::of(&elf)?
            .definitions(Interpreter::SYMBOLS[0])
            .pop()?;
        let code = (elf.of_type(PT_LOAD)).find(|load| {
            load.p_flags & PF_X != 0 && os::page_down(load.p_offset as u64) == offset
        })?;
        loaded(
            &elf,
            address.wrapping_sub(os::page_down(code.p_vaddr as u64)),
        )
    })
}

/// Writes the calling thread's Python frames, and says how many bytes they took.
pub fn frames(thread: &Thread, buffer: &mut [u8]) -> usize {
    let [evaluator @ (1..), code_type, runtime, version] =
        (ADDRESSES.each_ref()).map(|address| address.load(Ordering::Acquire))
    else {
        return 0;
    };
    let Some(id) = user::pthread_self() else {
        return 0;
    };
    let interpreter = Interpreter {
        evaluator,
        code_type,
        runtime,
        version,
    };
    let state = &thread.part::<ThreadPython>().0;
    python::copy(&Target, &interpreter, id, state, buffer)
}
