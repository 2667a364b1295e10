//! The kernel's side of the synthetic workloads' calls.

use super::layout::Layout;
use crate::program::{Call, Op, Span, Step};

/// What a call reads and updates of an open file or a socket: an offset, a count, a queue's ends.
pub const STATE_BYTES: u64 = 64;

/// One syscall's code, which all workers share.
#[derive(Clone, Copy)]
pub struct Syscall {
    name: &'static str,
    run: Op,
}

impl Syscall {
    pub fn new(name: &'static str, layout: &mut Layout, bytes: u64, instructions: u64) -> Self {
        let code = layout.take(bytes);
        let run = Op::Run { code, instructions };
        Syscall { name, run }
    }

    /// A call that only updates a descriptor's `state`.
    pub fn on(self, state: Span, crosses: bool) -> Call {
        Call {
            name: self.name,
            crosses,
            kernel: vec![self.run, Op::Read(state), Op::Write(state)],
            ..Call::default()
        }
    }
}

/// The call also copies the kernel's `from` into the worker's `to`.
pub fn fetching(mut call: Call, from: Span, to: Span) -> Step {
    call.results = Span::new(to.start, from.bytes);
    call.kernel.push(Op::Copy { from, to: to.start });
    Step::Call(call)
}

/// The call also copies the worker's `from` into the kernel's `to`.
pub fn passing(mut call: Call, from: Span, to: Span) -> Step {
    call.arguments = from;
    call.kernel.push(Op::Copy { from, to: to.start });
    Step::Call(call)
}

/// A request's instructions: those of each of `parts` of the application, and of each of `calls`.
pub fn split(instructions: u64, syscall_share: f64, parts: u64, calls: u64) -> (u64, u64) {
    let in_calls = (instructions as f64 * syscall_share) as u64;
    ((instructions - in_calls) / parts, in_calls / calls)
}
