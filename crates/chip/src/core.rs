//! The interval model of a core: it dispatches at its full width until a fetch misses, or the
//! reorder buffer or the store queue fills behind an access that is still under way.
//!
//! A flag, a lock, a context switch and the end of a phase of a call each wait for every access
//! under way. If a miss takes 106 cycles, reading four lines of 8 words takes 24 + 106 cycles with
//! a reorder buffer of 192, 114 + 106 with one of 16, and 4 × (106 + 7) in order.
//!
//! There are no branch mispredictions, dependent loads, prefetchers or TLBs. Neither an exit nor a
//! context switch flushes a cache, but threads on one core evict each other's lines.

use std::collections::VecDeque;

use enclavelab_tiles::{Kind, Memory, period};

use crate::program::{Address, INSTRUCTION_BYTES, Op, Span};
use crate::{Chip, Pipeline, Time};

/// The most instructions that are dispatched in one stride, so that time cannot overflow.
const STRIDE: u64 = 1 << 24;

/// When a core is to stop. It always makes some progress first.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// For accesses, which other cores can notice.
    pub accesses: Time,
    /// For instructions that hit in the cache, which only an interrupt can stop.
    pub interrupt: Time,
}

pub(crate) struct Core {
    /// When the next instruction is dispatched.
    pub now: Time,
    agent: usize,
    /// The time to dispatch one instruction.
    slot: Time,
    hit: Time,
    window: u64,
    store_queue: u64,
    l1i_bytes: u64,
    line_shift: u32,
    word_bytes: u64,
    line_words: u64,
    pub dispatched: u64,
    /// For each load under way: the first instruction that must wait for it, and until when.
    loads: VecDeque<(u64, Time)>,
    /// Runs of stores to one line: how many, and when they leave the queue.
    stores: VecDeque<(u64, Time)>,
    queued: u64,
    last_load: Time,
    last_store: Time,
}

impl Core {
    pub fn new(chip: &Chip, pipeline: &Pipeline, agent: usize, now: Time) -> Self {
        let cycle = period(pipeline.clock_hz);
        let width = pipeline.width.min(pipeline.reorder_buffer);
        Core {
            now,
            agent,
            slot: cycle.div_ceil(width.into()),
            hit: cycle * u64::from(pipeline.l1_cycles),
            window: pipeline.reorder_buffer.into(),
            store_queue: pipeline.store_queue.into(),
            l1i_bytes: pipeline.l1i_bytes,
            line_shift: chip.line_bytes.ilog2(),
            word_bytes: chip.word_bytes.into(),
            line_words: chip.line_bytes.div_ceil(chip.word_bytes).into(),
            dispatched: 0,
            loads: VecDeque::new(),
            stores: VecDeque::new(),
            queued: 0,
            last_load: 0,
            last_store: 0,
        }
    }

    /// Carries on with `op`, of which `done` instructions or bytes lie behind. True at its end.
    #[inline]
    pub fn execute(&mut self, memory: &mut Memory, op: Op, done: &mut u64, limits: Limits) -> bool {
        let (from, to, bytes) = match op {
            Op::Run { code, instructions } => {
                return self.run(memory, code, instructions, done, limits);
            }
            Op::Pass { code, instructions } => {
                return self.pass(memory, code, instructions, done, limits);
            }
            Op::Read(span) => (Some(span.start), None, span.bytes),
            Op::Write(span) => (None, Some(span.start), span.bytes),
            Op::Copy { from, to } => (Some(from.start), Some(to), from.bytes),
        };
        while *done < bytes {
            let (from, to) = (from.map(|at| at + *done), to.map(|at| at + *done));
            let room = |at: Option<Address>| at.map_or(u64::MAX, |at| self.rest_of_line(at));
            let piece = (bytes - *done).min(room(from)).min(room(to));
            let words = match piece >> self.line_shift {
                0 => piece.div_ceil(self.word_bytes),
                _ => self.line_words,
            };
            let loaded = from.map_or(0, |at| self.load(memory, at, words));
            if let Some(at) = to {
                self.store(memory, at, words, loaded);
            }
            *done += piece;
            if self.now > limits.accesses {
                break;
            }
        }
        *done == bytes
    }

    /// Waits for every load and store under way.
    pub fn drain(&mut self) {
        self.now = self.now.max(self.last_load).max(self.last_store);
        self.loads.clear();
        self.stores.clear();
        self.queued = 0;
    }

    /// One access to a flag or a lock, which nothing overlaps.
    pub fn synchronize(&mut self, memory: &mut Memory, kind: Kind, at: Address) {
        self.drain();
        let done = memory.access(self.agent, kind, at >> self.line_shift, self.now);
        self.dispatch(1);
        self.now = self.now.max(done);
    }

    fn run(
        &mut self,
        memory: &mut Memory,
        code: Span,
        instructions: u64,
        done: &mut u64,
        limits: Limits,
    ) -> bool {
        let round = code.bytes.div_ceil(INSTRUCTION_BYTES);
        // Once a loop that fits the cache has been round, its fetches hit and need no simulating.
        let fits = code.bytes + (code.start & ((1 << self.line_shift) - 1)) <= self.l1i_bytes;
        let fetched = match fits || round == 0 {
            true => instructions.min(round),
            false => instructions,
        };
        let mut place = done.checked_rem(round).unwrap_or(0);
        while *done < fetched {
            let at = code.start + place * INSTRUCTION_BYTES;
            let in_line = self.rest_of_line(at).div_ceil(INSTRUCTION_BYTES);
            let piece = in_line.min(round - place).min(fetched - *done);
            self.fetch(memory, at);
            self.dispatch(piece);
            *done += piece;
            place += piece;
            if place == round {
                place = 0;
            }
            if self.now > limits.accesses {
                return *done == instructions;
            }
        }
        if *done < instructions {
            let room = limits
                .interrupt
                .saturating_sub(self.now)
                .div_ceil(self.slot);
            let piece = (instructions - *done).min(room.clamp(1, STRIDE));
            self.dispatch(piece);
            *done += piece;
        }
        *done == instructions
    }

    /// `done` is in bytes of `code`.
    fn pass(
        &mut self,
        memory: &mut Memory,
        code: Span,
        instructions: u64,
        done: &mut u64,
        limits: Limits,
    ) -> bool {
        let until = |bytes: u64| (instructions * bytes).checked_div(code.bytes);
        let Some(mut dispatched) = until(*done) else {
            self.dispatch(instructions);
            return true;
        };
        while *done < code.bytes {
            let at = code.start + *done;
            self.fetch(memory, at);
            *done = code.bytes.min(*done + self.rest_of_line(at));
            let due = instructions * *done / code.bytes;
            self.dispatch(due - dispatched);
            dispatched = due;
            if self.now > limits.accesses {
                break;
            }
        }
        *done == code.bytes
    }

    #[inline(always)]
    fn fetch(&mut self, memory: &mut Memory, at: Address) {
        let arrives = memory.access(self.agent, Kind::Fetch, at >> self.line_shift, self.now);
        // The pipeline hides the time of a hit.
        self.now = self.now.max(arrives.saturating_sub(self.hit));
    }

    #[inline(always)]
    fn rest_of_line(&self, at: Address) -> u64 {
        let line = 1 << self.line_shift;
        line - (at & (line - 1))
    }

    #[inline(always)]
    fn dispatch(&mut self, instructions: u64) {
        let end = self.dispatched + instructions;
        while let Some(&(first, until)) = self.loads.front()
            && first <= end
        {
            self.now = until.max(self.now + (first - self.dispatched) * self.slot);
            self.dispatched = first;
            self.loads.pop_front();
        }
        self.now += (end - self.dispatched) * self.slot;
        self.dispatched = end;
    }

    /// The first of the loads brings the line in, and the others hit. Returns when it arrives.
    #[inline(always)]
    fn load(&mut self, memory: &mut Memory, at: Address, words: u64) -> Time {
        let arrives = memory.access(self.agent, Kind::Read, at >> self.line_shift, self.now);
        self.last_load = self.last_load.max(arrives);
        if arrives > self.now + self.window * self.slot {
            let first = self.dispatched + self.window;
            self.loads.push_back((first, arrives));
        }
        self.dispatch(words);
        arrives
    }

    /// Stores leave the queue in order, and not before their data is there at `ready`.
    #[inline(always)]
    fn store(&mut self, memory: &mut Memory, at: Address, mut words: u64, ready: Time) {
        self.make_room();
        let owned = memory.access(self.agent, Kind::Write, at >> self.line_shift, self.now);
        self.last_store = self.last_store.max(owned).max(ready);
        while words > 0 && self.last_store > self.now + self.slot {
            if self.queued == self.store_queue {
                self.make_room();
                continue;
            }
            let piece = words.min(self.store_queue - self.queued);
            self.stores.push_back((piece, self.last_store));
            self.queued += piece;
            self.dispatch(piece);
            words -= piece;
        }
        self.dispatch(words);
    }

    /// Retires the stores that are complete, and waits for the oldest if the queue is still full.
    #[inline(always)]
    fn make_room(&mut self) {
        while let Some(&(words, leaves)) = self.stores.front()
            && (leaves <= self.now || self.queued == self.store_queue)
        {
            self.now = self.now.max(leaves);
            self.queued -= words;
            self.stores.pop_front();
        }
    }
}
