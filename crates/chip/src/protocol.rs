//! How a step becomes tasks for a worker, and a call becomes tasks for its responder.

use std::collections::VecDeque;

use crate::program::{Address, Call, Op, RESERVED, Span, Step};
use crate::split::Cause;

/// Each thread's buffers start at a multiple of this, so that none reaches the next.
const REGION: u64 = 1 << 26;
/// Each is also moved on by this many lines from the last, so that they do not all use the same
/// sets and slices. Any odd number that is longer than most buffers would do.
const STAGGER: u64 = 1237;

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
    /// The responder's own buffer.
    private: Address,
}

/// Where a call's arguments and results are.
type Places = [Span; 2];

impl Protocol {
    /// `responder` is any number that the workers of one responder have in common.
    pub fn new(crossing: Crossing, line_bytes: u64, worker: usize, responder: usize) -> Self {
        let region = |index: usize| RESERVED + index as u64 * (REGION + STAGGER * line_bytes);
        Protocol {
            crossing,
            line_bytes,
            flag: region(worker),
            private: region(responder + enclavelab_tiles::MAX_CORES as usize * 3 / 2 + 17),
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
            return kernel(call, own, tasks);
        }
        let shared = self.lay_out(own, self.flag + self.line_bytes);
        copy(own[0], shared[0], Cause::Pack, tasks);
        if self.crossing == Crossing::Exit {
            tasks.push_back(Task::Transition);
            kernel(call, shared, tasks);
        } else {
            tasks.extend([Task::Post, Task::Await]);
            let private = self.lay_out(own, self.private);
            copy(shared[0], private[0], Cause::Communication, service);
            kernel(call, private, service);
            copy(private[1], shared[1], Cause::Communication, service);
            service.push_back(Task::Answer);
        }
        copy(shared[1], own[1], Cause::Pack, tasks);
    }

    /// Copies of `spans` one after the other, each at its old place within a line.
    fn lay_out(&self, spans: Places, mut free: Address) -> Places {
        spans.map(|span| {
            let copy = Span::new(free + span.start % self.line_bytes, span.bytes);
            if span.bytes > 0 {
                free = copy.end().next_multiple_of(self.line_bytes);
            }
            copy
        })
    }
}

fn copy(from: Span, to: Span, cause: Cause, tasks: &mut VecDeque<Task>) {
    if from.bytes > 0 {
        let op = Op::Copy { from, to: to.start };
        tasks.extend([Task::Execute(op, cause), Task::Drain(cause)]);
    }
}

/// The kernel's steps, with the call's arguments and results at `places`.
fn kernel(call: &Call, places: Places, tasks: &mut VecDeque<Task>) {
    let redirect = |at: Address, order: [usize; 2]| {
        let own = [call.arguments, call.results];
        let inside = |&index: &usize| (own[index].start..own[index].end()).contains(&at);
        let found = order.into_iter().find(inside);
        found.map_or(at, |index| places[index].start + (at - own[index].start))
    };
    // Where one buffer is both, the kernel reads the arguments' copy and writes the results'.
    let source = |span: Span| Span::new(redirect(span.start, [0, 1]), span.bytes);
    let target = |at| redirect(at, [1, 0]);
    tasks.extend(call.kernel.iter().map(|&op| {
        let op = match op {
            Op::Run { .. } => op,
            Op::Read(span) => Op::Read(source(span)),
            Op::Write(span) => Op::Write(Span::new(target(span.start), span.bytes)),
            Op::Copy { from, to } => Op::Copy {
                from: source(from),
                to: target(to),
            },
        };
        Task::Execute(op, Cause::Syscall)
    }));
    tasks.push_back(Task::Drain(Cause::Syscall));
}
