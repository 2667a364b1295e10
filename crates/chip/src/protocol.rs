//! How a step becomes tasks for a worker, and a call becomes tasks for its responder.
//!
//! With no enclave, a call runs on the worker's core with no copy. With exits, it is copied to an
//! untrusted buffer, pays for its transitions, and runs on the worker's core.
//!
//! With a responder, the worker copies the arguments to a shared buffer, raises a flag and spins.
//! It never yields while it waits. The responder runs the kernel's steps, which read and write that
//! buffer directly, and lowers the flag. The worker then copies the results in.

use std::collections::VecDeque;

use crate::program::{Address, Call, Op, REGION_SHIFT, Span, Step, private};
use crate::split::Cause;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Task {
    Execute(Op, Cause),
    /// Waits for the accesses under way.
    Drain(Cause),
    Transition,
    Lock(Address),
    Unlock(Address),
    /// The worker raises its flag.
    Post,
    /// The worker spins until the flag is lowered.
    Await,
    /// The responder lowers the flag.
    Answer,
    /// Names the call that follows, for the timeline.
    Name(&'static str),
    Served,
}

/// What a design does with a call that crosses the boundary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Crossing {
    Free,
    Exit,
    Responder,
}

/// One worker's way out of the enclave.
pub(crate) struct Protocol {
    crossing: Crossing,
    line_bytes: u64,
    /// The line with the flag, the call's number and its register arguments.
    pub flag: Address,
}

/// Where a call's arguments and results are.
type Places = [Span; 2];

impl Protocol {
    pub fn new(crossing: Crossing, line_bytes: u64, worker: usize) -> Self {
        Protocol {
            crossing,
            line_bytes,
            flag: private(worker, line_bytes) + (1 << (REGION_SHIFT - 1)),
        }
    }

    /// Adds the worker's tasks for `step` to `tasks`, and the responder's to `service`.
    pub fn plan(&self, step: Step, tasks: &mut VecDeque<Task>, service: &mut VecDeque<Task>) {
        match step {
            Step::Op(op) => tasks.push_back(Task::Execute(op, Cause::Work)),
            Step::Lock(at) => tasks.extend([Task::Drain(Cause::Work), Task::Lock(at)]),
            Step::Unlock(at) => tasks.extend([Task::Drain(Cause::Work), Task::Unlock(at)]),
            Step::Served => tasks.push_back(Task::Served),
            Step::Call(call) => self.call(&call, tasks, service),
        }
    }

    fn call(&self, call: &Call, tasks: &mut VecDeque<Task>, service: &mut VecDeque<Task>) {
        let own = [call.arguments, call.results];
        tasks.extend([Task::Drain(Cause::Work), Task::Name(call.name)]);
        if !call.crosses || self.crossing == Crossing::Free {
            return kernel(call, own, Cause::Syscall, tasks);
        }
        let shared = self.lay_out(own);
        pack(own[0], shared[0], tasks);
        if self.crossing == Crossing::Exit {
            tasks.push_back(Task::Transition);
            kernel(call, shared, Cause::Syscall, tasks);
        } else {
            tasks.extend([Task::Post, Task::Await]);
            kernel(call, shared, Cause::Communication, service);
            service.push_back(Task::Answer);
        }
        pack(shared[1], own[1], tasks);
    }

    /// Copies of `spans` one after the other behind the flag, each at its old place within a line.
    fn lay_out(&self, spans: Places) -> Places {
        let mut free = self.flag + self.line_bytes;
        spans.map(|span| {
            let copy = Span::new(free + span.start % self.line_bytes, span.bytes);
            if span.bytes > 0 {
                free = copy.end().next_multiple_of(self.line_bytes);
            }
            copy
        })
    }
}

fn pack(from: Span, to: Span, tasks: &mut VecDeque<Task>) {
    if from.bytes > 0 {
        let op = Op::Copy { from, to: to.start };
        tasks.extend([Task::Execute(op, Cause::Pack), Task::Drain(Cause::Pack)]);
    }
}

/// The kernel's steps, with the call's arguments and results at `places`. Those that move them
/// are put down to `moving`.
fn kernel(call: &Call, places: Places, moving: Cause, tasks: &mut VecDeque<Task>) {
    let redirect = |at: Address, order: [usize; 2]| {
        let own = [call.arguments, call.results];
        let inside = |&index: &usize| (own[index].start..own[index].end()).contains(&at);
        let found = order.into_iter().find(inside);
        found.map_or(at, |index| places[index].start + (at - own[index].start))
    };
    // Where one buffer is both, the kernel reads the arguments' copy and writes the results'.
    let source = |span: Span| Span::new(redirect(span.start, [0, 1]), span.bytes);
    let target = |at| redirect(at, [1, 0]);
    let mut cause = Cause::Syscall;
    for &own in &call.kernel {
        let op = match own {
            Op::Run { .. } | Op::Pass { .. } => own,
            Op::Read(span) => Op::Read(source(span)),
            Op::Write(span) => Op::Write(Span::new(target(span.start), span.bytes)),
            Op::Copy { from, to } => Op::Copy {
                from: source(from),
                to: target(to),
            },
        };
        cause = if op == own { Cause::Syscall } else { moving };
        tasks.push_back(Task::Execute(op, cause));
    }
    tasks.push_back(Task::Drain(cause));
}
