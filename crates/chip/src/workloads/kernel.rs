//! The kernel's side of the synthetic workloads' calls.

use super::layout::{Layout, head};
use super::linux::{LINE_BYTES, Path};
use crate::program::{Call, Op, Span, Step};

/// What a call reads and updates of an open file or a socket: an offset, a count, a queue's ends.
pub const STATE_BYTES: u64 = 64;

/// A workload's syscalls: `scale` times what Linux does in each. All workers share the code.
#[derive(Clone, Copy)]
pub struct Kernel<const CALLS: usize> {
    paths: [Path; CALLS],
    scale: f64,
    code: [Span; CALLS],
}

impl<const CALLS: usize> Kernel<CALLS> {
    pub fn new(paths: [Path; CALLS], scale: f64, layout: &mut Layout) -> Self {
        let code = overlapping(paths.map(|path| path.code), scale, layout);
        Kernel { paths, scale, code }
    }

    /// With their data in one worker's `layout`.
    pub fn syscalls(&self, layout: &mut Layout) -> [Syscall; CALLS] {
        let data = overlapping(self.paths.map(|path| path.data), self.scale, layout);
        std::array::from_fn(|index| {
            let path = self.paths[index];
            let written = head(data[index], scaled(path.written, self.scale) * LINE_BYTES);
            Syscall {
                name: path.name,
                pass: Op::Pass {
                    code: self.code[index],
                    instructions: scaled(path.instructions, self.scale),
                },
                read: Span::new(written.end(), data[index].bytes - written.bytes),
                written,
            }
        })
    }
}

fn scaled(count: u64, scale: f64) -> u64 {
    (count as f64 * scale).round() as u64
}

/// Each footprint ends with its new lines, and starts with the latest of the earlier calls'.
fn overlapping<const CALLS: usize>(
    footprints: [[u64; 2]; CALLS],
    scale: f64,
    layout: &mut Layout,
) -> [Span; CALLS] {
    let bytes = |lines| scaled(lines, scale) * LINE_BYTES;
    let start = layout
        .take(bytes(footprints.iter().map(|[_, new]| new).sum()))
        .start;
    let mut used = 0;
    footprints.map(|[lines, new]| {
        used += new;
        Span::new(start + bytes(used) - bytes(lines), bytes(lines))
    })
}

/// One syscall, as one worker makes it.
#[derive(Clone, Copy)]
pub struct Syscall {
    name: &'static str,
    pass: Op,
    read: Span,
    written: Span,
}

impl Syscall {
    /// A call that has no payload, and updates a descriptor's `state`.
    pub fn on(self, state: Span, crosses: bool) -> Call {
        Call {
            name: self.name,
            crosses,
            kernel: vec![
                Op::Read(state),
                Op::Read(self.read),
                self.pass,
                Op::Write(self.written),
                Op::Write(state),
            ],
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
