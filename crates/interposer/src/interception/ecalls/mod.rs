//! Intercepting the calls of named library functions, which a port would make ECALLs.
//!
//! The library's dynamic symbol is given the address of a [gate](gates), so every way of binding
//! finds that. The gate swaps the return address for another gate, and leaves the registers and
//! the rest of the stack as they were.
//!
//! Every version of the symbol is recorded, in every library, thread and child. Only the outermost
//! call counts, so recursion and callbacks are part of it. A thread or process that is started
//! inside a call starts outside it. These are the limits:
//! - A call that is inlined, made through an alias or bound inside the library is not seen.
//! - Each call takes two records and a few hundred nanoseconds, which are taken out only to about
//!   100 ns. Calls from more than about 15,000 places in a process are counted, but not timed.
//! - After `longjmp` or a switch of stacks, the call ends at the next syscall, named call or 20 ms
//!   tick that finds its frame left. A coroutine on a lower stack counts as inside.
//! - A function that acts on its return address finds the vDSO as its caller, so `dlopen`,
//!   `dlmopen`, `dlsym` and `dlvsym` are refused. `dladdr` does not know the function's new
//!   address, and a backtrace has one more frame.

pub mod gates;
pub mod libraries;

use core::cell::Cell;

use enclavelab_session::{Record, crossing, note};

use gates::{AFTER_GATE, Gate, Role, SAVED_RAX, STACK_TOP};

use crate::base::os::{Raw, user};
use crate::base::session;
use crate::base::thread::Thread;
use crate::observer::{Event, Observer, Observers, Request};

pub struct ThreadEcall {
    /// Where the outermost call's return address is, or 0, and the gate that was put there.
    open: Cell<[u64; 2]>,
    /// The address of the library that is being mapped, or 0, and its descriptor.
    loading: Cell<[u64; 2]>,
}

impl Thread {
    #[inline(always)]
    fn ecall(&self) -> &ThreadEcall {
        self.part()
    }
}

/// A child starts outside, even if it was made inside a call.
pub fn reset(thread: &Thread) {
    thread.ecall().open.take();
    thread.ecall().loading.take();
}

#[inline(always)]
pub fn is_open(thread: &Thread) -> bool {
    thread.ecall().open.get()[0] != 0
}

pub fn start_program() {
    if session::session().ecalls.count() != 0 {
        gates::map();
    }
}

/// Calls an empty function through a gate, so that the records show what that costs.
pub fn calibrate(calls: usize) {
    extern "C" fn empty() {}
    let gate = gates::exist().then_some(Gate {
        role: Role::Function,
        symbol: 0,
        destination: empty as *const () as u64,
    });
    if let Some(address) = gate.and_then(Gate::address) {
        // SAFETY: a gate acts as the function that it leads to.
        let function: extern "C" fn() = unsafe { core::mem::transmute(address) };
        (0..calls).for_each(|_| function());
    }
}

pub fn is_crossing(request: &Request) -> bool {
    request.record.site == &raw const gates::ecall_gate_site as u64
}

/// The thread has come through a gate. Gives the address to go on to.
pub fn cross(thread: &Thread) -> Raw {
    let rsp = thread.registers().rsp;
    let (after, top) = (*word(rsp + AFTER_GATE), rsp + STACK_TOP);
    let Some(gate) = Gate::at(after) else {
        // An unwinder is passing the return gate.
        close(thread);
        return after as Raw;
    };
    let divert = |address: u64, role| {
        let (symbol, destination) = (gate.symbol, *word(address));
        *word(address) = Gate::address(Gate {
            role,
            symbol,
            destination,
        })?;
        Some([address, *word(address)])
    };
    match gate.role {
        Role::Function => {
            close_if_left(thread, top);
            if is_open(thread) {
                record(thread, crossing::NESTED, None);
            } else {
                let open = divert(top, Role::Return);
                thread.ecall().open.set(open.unwrap_or_default());
                record(thread, crossing::ENTER, Some(gate));
                if open.is_none() {
                    record(thread, crossing::LEAVE, None);
                }
            }
        }
        Role::Return if thread.ecall().open.get()[0] == rsp + AFTER_GATE => close(thread),
        Role::Return => {}
        Role::Resolver => _ = divert(top, Role::ResolverReturn),
        Role::ResolverReturn if *word(rsp + SAVED_RAX) == 0 => {}
        Role::ResolverReturn => _ = divert(rsp + SAVED_RAX, Role::Function),
    }
    gate.destination as Raw
}

fn word<'a>(address: u64) -> &'a mut u64 {
    // SAFETY: it is given only words of the thread's stack that the way here has just written.
    unsafe { &mut *(address as *mut u64) }
}

/// Ends a call that was left without a return, as by `longjmp`. `rsp` is the target's.
pub fn close_if_left(thread: &Thread, rsp: u64) {
    let [address, gate] = thread.ecall().open.get();
    if address != 0 && (rsp > address || user::read(address) != Ok(gate)) {
        close(thread);
    }
}

fn close(thread: &Thread) {
    if thread.ecall().open.take()[0] != 0 {
        record(thread, crossing::LEAVE, None);
    }
}

fn record(thread: &Thread, crossing: u64, entered: Option<Gate>) {
    let (symbol, site) = entered.map_or((0, 0), |gate| (gate.symbol as u64, gate.destination));
    let record = Record {
        number: note::ECALL,
        args: [crossing, symbol, site, 0, 0, 0],
        ..Record::default()
    };
    Observers::notify(thread, Event::Crossing(record));
}
