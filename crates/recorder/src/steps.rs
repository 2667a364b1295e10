//! Reading one thread's records, and splitting their time into running, waiting and recording.
//!
//! Records give elapsed time exactly, but the CPU clock only now and then. Whatever the clock did
//! not advance between two readings was spent off the processor. The interposer reads it after
//! anything long, so that time belongs to the longest stretches in between.

use std::collections::VecDeque;

use enclavelab_session::{Cursor, Record, crossing, note};

use crate::Error;
use crate::shared::Clock;
use crate::spool::{Extent, Spool};

/// Smaller differences between the two clocks are noise.
const LEAST_OFF_NS: u64 = 1500;
/// No stretch is taken to have run for less than this.
const LEAST_RUN_NS: u64 = 1000;
/// The most of the recorder's cost that is carried over to later work, when a gap is too short.
const MOST_DEBT_NS: u64 = 50_000;

/// What the interposer adds and cannot time as it goes.
#[derive(Clone, Copy, Default)]
pub struct Overheads {
    call_ns: u64,
    trap_ns: u64,
    /// Before a thread enters a named function, and before it leaves.
    enter_ns: u64,
    leave_ns: u64,
}

impl Overheads {
    /// From the empty calls that begin the first thread's first chunk.
    pub fn measure(mut chunk: &[u8], clock: &Clock) -> Self {
        let (mut cursor, mut previous) = (Cursor::default(), 0);
        let mut gaps: [Vec<u64>; 4] = Default::default();
        while let Some(record) = cursor
            .decode(&mut chunk)
            .filter(|record| record.number != note::START)
        {
            if matches!(record.number, note::CALIBRATE | note::ECALL) && previous != 0 {
                let gap = record.end.saturating_sub(previous + record.overhead);
                let pair = 2 * usize::from(record.number == note::ECALL);
                gaps[pair + usize::from(record.args[0] != 0)].push(clock.ns(gap));
            }
            previous = record.end;
        }
        let [call_ns, trapped_ns, leave_ns, enter_ns] = gaps.map(|mut gaps| {
            gaps.sort_unstable();
            gaps.get(gaps.len() / 2).copied().unwrap_or(0)
        });
        Self {
            call_ns,
            trap_ns: trapped_ns.saturating_sub(call_ns),
            enter_ns,
            leave_ns,
        }
    }

    fn of(&self, record: &Record) -> u64 {
        let hook_ns = match record.number {
            ..note::FIRST => self.call_ns,
            // The way to a sample and back, which the interposer cannot time, is about as long.
            note::STACK => self.call_ns,
            note::ECALL if record.args[0] == crossing::LEAVE => self.leave_ns,
            note::ECALL => self.enter_ns,
            _ => 0,
        };
        record.traps * self.trap_ns + hook_ns
    }
}

/// A stretch of a thread's time.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub running_ns: u64,
    pub off_ns: u64,
}

pub struct Step {
    record: Record<'static>,
    text: Option<Box<[Vec<u8>; 2]>>,
    /// Since the previous record, without `recorder_ns`.
    pub before: Stretch,
    pub during: Stretch,
    pub recorder_ns: u64,
}

impl Step {
    pub fn record(&self) -> Record<'_> {
        match &self.text {
            Some(text) => Record {
                text: [&text[0], &text[1]],
                ..self.record
            },
            None => self.record,
        }
    }

    /// The record without its text.
    pub fn bare(&self) -> &Record<'static> {
        &self.record
    }
}

/// What a thread did before its steps, summed since its last event.
#[derive(Default)]
pub struct Carried {
    pub before: Stretch,
    pub recorder_ns: u64,
    pub clock_reads: u64,
}

impl Carried {
    #[inline]
    pub fn add(&mut self, step: &Step) {
        self.before.running_ns += step.before.running_ns;
        self.before.off_ns += step.before.off_ns;
        self.recorder_ns += step.recorder_ns;
        self.clock_reads += step.record.clock_reads;
    }
}

pub struct Source<'a> {
    pub spool: &'a Spool,
    pub clock: Clock,
    pub overheads: Overheads,
}

#[derive(Default)]
pub struct Steps {
    extents: Vec<Extent>,
    chunk: Vec<u8>,
    read: usize,
    cursor: Cursor,
    ready: VecDeque<Step>,
    /// The end of the last record, and the CPU clock at the last reading. 0 before the start.
    time: u64,
    cpu_ns: u64,
    debt_ns: u64,
    pub bytes_read: u64,
}

impl Steps {
    pub fn new(extents: Vec<Extent>) -> Self {
        Self {
            extents,
            ..Self::default()
        }
    }

    pub fn peek(&mut self, source: &Source) -> Result<Option<&Step>, Error> {
        if self.ready.is_empty() {
            self.read_to_next_reading(source)?;
        }
        Ok(self.ready.front())
    }

    /// The step that `peek` showed.
    pub fn pop(&mut self) -> Option<Step> {
        self.ready.pop_front()
    }

    fn read_to_next_reading(&mut self, source: &Source) -> Result<(), Error> {
        let mut elapsed_ns = 0;
        while let Some(step) = self.read_step(source)? {
            elapsed_ns += step.before.running_ns + step.during.running_ns;
            let reading = step.record.cpu_ns;
            self.ready.push_back(step);
            if reading != 0 {
                let ran_ns = reading.saturating_sub(std::mem::replace(&mut self.cpu_ns, reading));
                self.take_off(elapsed_ns.saturating_sub(ran_ns));
                break;
            }
        }
        self.take_out_recorder(source);
        Ok(())
    }

    fn read_step(&mut self, source: &Source) -> Result<Option<Step>, Error> {
        loop {
            if self.read == self.chunk.len() {
                let Some(extent) = self.extents.pop() else {
                    return Ok(None);
                };
                source.spool.read(extent, &mut self.chunk)?;
                (self.read, self.cursor) = (0, Cursor::default());
                self.bytes_read += self.chunk.len() as u64;
            }
            let mut rest = &self.chunk[self.read..];
            let record = self.cursor.decode(&mut rest).ok_or(Error::Garbled)?;
            self.read = self.chunk.len() - rest.len();
            if record.number == note::START {
                self.time = record.start;
            } else if self.time == 0 {
                continue;
            }
            let running = |from: u64, to: u64| Stretch {
                running_ns: source.clock.ns(to.saturating_sub(from)),
                off_ns: 0,
            };
            let step = Step {
                record: Record {
                    text: [&[]; 2],
                    ..record
                },
                text: record
                    .text
                    .iter()
                    .any(|text| !text.is_empty())
                    .then(|| Box::new(record.text.map(<[u8]>::to_vec))),
                before: running(self.time, record.start),
                during: running(record.start, record.end),
                recorder_ns: 0,
            };
            self.time = self.time.max(record.end);
            return Ok(Some(step));
        }
    }

    fn take_off(&mut self, mut off_ns: u64) {
        while off_ns >= LEAST_OFF_NS {
            let stretches = self
                .ready
                .iter_mut()
                .flat_map(|step| [&mut step.before, &mut step.during]);
            let longest = stretches.max_by_key(|stretch| stretch.running_ns);
            let Some(longest) =
                longest.filter(|stretch| stretch.running_ns >= LEAST_RUN_NS + LEAST_OFF_NS)
            else {
                return;
            };
            longest.off_ns = off_ns.min(longest.running_ns - LEAST_RUN_NS);
            longest.running_ns -= longest.off_ns;
            off_ns -= longest.off_ns;
        }
    }

    fn take_out_recorder(&mut self, source: &Source) {
        for Step {
            record,
            before,
            recorder_ns,
            ..
        } in &mut self.ready
        {
            if record.number == note::START {
                continue;
            }
            let mut timed_ns = source.clock.ns(record.overhead);
            // The interposer timed itself by the wall clock, so it shares in any preemption.
            if timed_ns >= before.off_ns {
                timed_ns -= before.off_ns;
            } else {
                let running = before.running_ns as f64 / (before.running_ns + before.off_ns) as f64;
                timed_ns = (timed_ns as f64 * running) as u64;
            }
            let owed_ns = self.debt_ns + timed_ns + source.overheads.of(record);
            *recorder_ns = owed_ns.min(before.running_ns);
            before.running_ns -= *recorder_ns;
            self.debt_ns = MOST_DEBT_NS.min(owed_ns - *recorder_ns);
        }
    }
}
