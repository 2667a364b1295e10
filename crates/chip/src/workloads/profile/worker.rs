//! Turns stretches of a recording into instructions, addresses and calls.

use std::rc::Rc;

use enclavelab_costs::{Transfer, transfer};
use enclavelab_events::{self as events, Kind, PAGE_BYTES};
use fastrand::Rng;

use super::Profile;
use super::sample::{Item, Sample};
use crate::program::{Call, Op, Program, Setup, Span, Step};
use crate::workloads::kernel::STATE_BYTES;
use crate::workloads::layout::{Layout, Table, head};

/// User time runs in bursts of this many instructions, each in one function and with one read and
/// one write of hot data.
const BURST: u64 = 256;
const FUNCTION_BYTES: u64 = 512;
/// More than the highest syscall number.
const SYSCALLS: u64 = 512;
/// Descriptors and files are folded onto this many.
const OBJECTS: u64 = 256;
/// The most that one call moves, and the part of a file after which its offsets wrap.
const BUFFER_BYTES: u64 = 1 << 26;
/// A larger working set misses in every cache just as this one does.
const HEAP_BYTES: u64 = 1 << 30;

/// What all workers use.
pub struct Shared {
    settings: Profile,
    sample: Sample,
    workers: usize,
    word_bytes: u64,
    code: Span,
    syscalls: Table,
    /// Files are folded onto one page cache for all.
    page_cache: Table,
}

impl Shared {
    pub fn new(settings: &Profile, sample: Sample, setup: &Setup, layout: &mut Layout) -> Self {
        Shared {
            settings: settings.clone(),
            sample,
            workers: setup.workers,
            word_bytes: setup.word_bytes,
            code: layout.take(settings.code_bytes),
            syscalls: layout.table(SYSCALLS, settings.syscall_code_bytes),
            page_cache: layout.table(OBJECTS, 2 * BUFFER_BYTES + PAGE_BYTES),
        }
    }

    fn instructions(&self, ns: u64) -> u64 {
        (ns as f64 * self.settings.instructions_per_ns).round() as u64
    }
}

/// Pages that are visited in turn, so that each comes again after all the others.
struct Ring {
    /// Visits for each instruction, and those that are due.
    rate: f64,
    due: f64,
    pages: u64,
    next: u64,
}

pub struct Worker {
    shared: Rc<Shared>,
    number: usize,
    random: Rng,
    /// The stretch and the item that come next, and what remains of the work that came last.
    stretch: usize,
    item: usize,
    instructions: u64,
    rings: Vec<Ring>,
    heap: Span,
    hot: Span,
    buffer: Span,
    // The kernel's memory for this worker.
    states: Table,
    received: Span,
    sent: Span,
}

impl Worker {
    pub fn new(shared: &Rc<Shared>, number: usize, mut random: Rng, mut layout: Layout) -> Self {
        let Shared {
            settings, sample, ..
        } = &**shared;
        let heap_pages = (sample.working_set_bytes.min(HEAP_BYTES) / PAGE_BYTES).max(1);
        let rings = sample.visits.iter().map(|(&log, &per_ns)| {
            let pages = (3 << log.min(40) >> 1).min(heap_pages);
            Ring {
                rate: per_ns / settings.instructions_per_ns,
                due: random.f64(),
                pages,
                next: random.u64(..pages),
            }
        });
        // An odd size keeps the buffers from all starting in one cache set.
        let buffer_bytes = BUFFER_BYTES - 5 * PAGE_BYTES;
        Worker {
            shared: shared.clone(),
            number,
            stretch: number,
            item: 0,
            instructions: 0,
            rings: rings.collect(),
            random,
            heap: layout.take(heap_pages * PAGE_BYTES),
            hot: layout.take(settings.hot_bytes),
            buffer: layout.take(buffer_bytes),
            states: layout.table(OBJECTS, STATE_BYTES),
            received: layout.take(buffer_bytes),
            sent: layout.take(buffer_bytes),
        }
    }

    /// One of the parts of this size that make up `span`.
    fn pick(&mut self, span: Span, bytes: u64) -> Span {
        let bytes = bytes.min(span.bytes);
        let index = self.random.u64(..span.bytes / bytes);
        Span::new(span.start + index * bytes, bytes)
    }

    /// The loads and stores are among the burst's instructions, not on top of them.
    fn burst(&mut self, steps: &mut Vec<Step>) {
        let all = self.instructions.min(BURST);
        self.instructions -= all;
        let visit_bytes = self.shared.settings.visit_bytes;
        let mut accesses = 2;
        for ring in &mut self.rings {
            ring.due += ring.rate * all as f64;
            while ring.due >= 1.0 {
                ring.due -= 1.0;
                ring.next = (ring.next + 1) % ring.pages;
                // Each page has its own part that is visited, so that they fall in many sets.
                let part = Rng::with_seed(ring.next).u64(..PAGE_BYTES / visit_bytes);
                let start = self.heap.start + ring.next * PAGE_BYTES + part * visit_bytes;
                steps.push(Step::Op(Op::Read(Span::new(start, visit_bytes))));
                accesses += visit_bytes.div_ceil(self.shared.word_bytes);
            }
        }
        let run = Op::Run {
            code: self.pick(self.shared.code, FUNCTION_BYTES),
            instructions: all.saturating_sub(accesses),
        };
        let read = Op::Read(self.pick(self.hot, self.shared.word_bytes));
        let write = Op::Write(self.pick(self.hot, self.shared.word_bytes));
        steps.extend([read, run, write].map(Step::Op));
    }

    /// Where the kernel keeps the bytes of a call on this object.
    fn kernel_buffer(&self, object: events::Object, offset: u64, otherwise: Span) -> u64 {
        if object.kind != Kind::File {
            return otherwise.start;
        }
        let file = u64::from(object.path) % OBJECTS;
        self.shared.page_cache.entry(file).start + offset % BUFFER_BYTES
    }

    fn call(&self, recorded: &events::Call, kernel_ns: u64, ocalls: u32, steps: &mut Vec<Step>) {
        let mut call = Call {
            name: recorded.sysno().map_or("syscall", |sysno| sysno.name()),
            crosses: ocalls > 0,
            ..Call::default()
        };
        let own = head(self.buffer, recorded.bytes);
        let source = self.kernel_buffer(recorded.object, recorded.offset, self.received);
        let source = Span::new(source, own.bytes);
        let sink = |object| self.kernel_buffer(object, recorded.offset, self.sent);
        let copy = transfer(recorded).map(|transfer| match transfer {
            Transfer::In => {
                call.results = own;
                (source, own.start)
            }
            Transfer::Out => {
                call.arguments = own;
                (own, sink(recorded.object))
            }
            Transfer::Between => (source, sink(recorded.other)),
        });
        let copying = copy.map_or(0, |_| 2 * own.bytes.div_ceil(self.shared.word_bytes));
        let code = (self.shared.syscalls).entry(u64::from(recorded.number) % SYSCALLS);
        let instructions = self.shared.instructions(kernel_ns).saturating_sub(copying);
        let state = (self.states).entry(u64::from(recorded.object.handle) % OBJECTS);
        call.kernel = vec![
            Op::Run { code, instructions },
            Op::Read(state),
            Op::Write(state),
        ];
        let copy = copy.filter(|_| own.bytes > 0);
        (call.kernel).extend(copy.map(|(from, to)| Op::Copy { from, to }));
        // The runtime's own OCALLs for this call cross, but carry nothing.
        let extra = Call {
            name: call.name,
            crosses: true,
            ..Call::default()
        };
        steps.extend((1..ocalls).map(|_| Step::Call(extra.clone())));
        steps.push(Step::Call(call));
    }
}

impl Program for Worker {
    fn refill(&mut self, steps: &mut Vec<Step>) {
        while self.instructions == 0 {
            let Some(stretch) = self.shared.sample.stretches.get(self.stretch) else {
                return;
            };
            let item = stretch.get(self.item).copied();
            self.item += 1;
            match item {
                Some(Item::Work { user_ns }) => {
                    self.instructions = self.shared.instructions(user_ns);
                }
                Some(Item::Call {
                    call,
                    kernel_ns,
                    ocalls,
                }) => return self.call(&call, kernel_ns, ocalls, steps),
                None => {
                    (self.stretch, self.item) = (self.stretch + self.shared.workers, 0);
                    return steps.push(Step::Served);
                }
            }
        }
        self.burst(steps);
    }

    fn requests(&self) -> u64 {
        let stretches = self.number..self.shared.sample.stretches.len();
        stretches.step_by(self.shared.workers).len() as u64
    }
}
