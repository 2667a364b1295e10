//! Events to and from a block's two byte streams.
//!
//! Shapes (which call, on what) repeat, and times do not, so they compress best apart.

use enclavelab_events::varint::{self, unzigzag, zigzag};
use enclavelab_events::{
    Call, CallFlags, Event, Kind, Object, Pages, Reuse, Route, Timing, Wait, Work,
};

use crate::additions;
use crate::times::{self, Rounder};

const THREAD_START: u64 = 0;
const THREAD_END: u64 = 1;
const COMPUTE: u64 = 2;
const PAGES: u64 = 3;
const WINDOW_START: u64 = 4;
const WINDOW_END: u64 = 5;
/// Later events belong to this thread.
const SWITCH: u64 = 6;
/// A number, a count, and that many integers, which belong to the next event.
const ADDITION: u64 = 7;
/// A call's tag is its number plus this. The tags between are spare.
const FIRST_CALL: u64 = 16;

/// A call's fields, commonest first. A bit mask says which are not zero, and only those follow.
const FIELDS: usize = 17;
/// The last field has the route in these bits, and the bytes for the disk above them.
const ROUTE_BITS: u32 = 4;

#[derive(Default)]
pub struct Encoder {
    pub shapes: Vec<u8>,
    pub times: Vec<u8>,
    thread: u32,
    /// Where the previous file access ended: most begin there.
    position: u64,
    rounders: [Rounder; 4],
}

impl Encoder {
    pub fn start_block(&mut self) {
        self.shapes.clear();
        self.times.clear();
        (self.thread, self.position) = (0, 0);
    }

    pub fn push(&mut self, event: &Event) {
        additions::write(event, |number, values| {
            for &value in [ADDITION, number, values.len() as u64].iter().chain(values) {
                self.shape(value);
            }
        });
        match event {
            Event::ThreadStart {
                thread,
                process,
                after,
            } => {
                self.tag(*thread, THREAD_START);
                self.shape((*process).into());
                self.shape(*after);
            }
            Event::ThreadEnd { thread } => self.tag(*thread, THREAD_END),
            Event::Call {
                thread,
                call,
                timing,
            } => {
                self.tag(*thread, FIRST_CALL + u64::from(call.number));
                self.call(call, timing);
            }
            Event::Compute { thread, work } => {
                self.tag(*thread, COMPUTE);
                self.shape(work.clock_reads.into());
                self.time(0, work.user_ns);
                self.time(1, work.preempted_ns);
            }
            Event::Pages { thread, pages } => {
                self.tag(*thread, PAGES);
                self.shape(pages.first_touches);
                self.shape(pages.reuses.len() as u64);
                for reuse in &pages.reuses {
                    self.shape(reuse.from_pages);
                    self.shape(reuse.to_pages);
                    self.shape(reuse.count);
                }
            }
            Event::WindowStart => self.shape(WINDOW_START),
            Event::WindowEnd => self.shape(WINDOW_END),
        }
    }

    fn call(&mut self, call: &Call, timing: &Timing) {
        let off_processor = timing.work.preempted_ns > 0 || timing.blocked_ns > 0;
        let mut jump = 0;
        if call.offset != 0 {
            jump = zigzag(call.offset.wrapping_sub(self.position) as i64).wrapping_add(1);
            self.position = call.offset.wrapping_add(call.bytes);
        }
        let fields: [u64; FIELDS] = [
            call.object.kind as u64 | (call.other.kind as u64) << 4,
            call.object.handle.into(),
            call.bytes,
            call.flags.bits().into(),
            timing.work.clock_reads.into(),
            call.object.path.into(),
            jump,
            call.count.into(),
            call.ready.into(),
            call.detail.into(),
            call.errno.into(),
            timing.wait as u64,
            off_processor.into(),
            timing.after,
            call.other.handle.into(),
            call.other.path.into(),
            u64::from(call.disk_bytes) << ROUTE_BITS | call.route as u64,
        ];
        self.shape(
            fields
                .iter()
                .rfold(0, |mask, &field| mask << 1 | u64::from(field != 0)),
        );
        for field in fields.into_iter().filter(|&field| field != 0) {
            self.shape(field);
        }
        self.time(0, timing.work.user_ns);
        self.time(2, timing.kernel_ns);
        if off_processor {
            self.time(1, timing.work.preempted_ns);
            self.time(3, timing.blocked_ns);
        }
    }

    fn tag(&mut self, thread: u32, tag: u64) {
        if thread != self.thread {
            self.thread = thread;
            self.shape(SWITCH);
            self.shape(thread.into());
        }
        self.shape(tag);
    }

    fn shape(&mut self, value: u64) {
        varint::write(value, |byte| self.shapes.push(byte));
    }

    fn time(&mut self, series: usize, ns: u64) {
        varint::write(self.rounders[series].encode(ns), |byte| {
            self.times.push(byte)
        });
    }
}

#[derive(Default)]
pub struct Decoder {
    shapes: Vec<u8>,
    times: Vec<u8>,
    shapes_read: usize,
    times_read: usize,
    thread: u32,
    position: u64,
}

impl Decoder {
    pub fn new(shapes: Vec<u8>, times: Vec<u8>) -> Self {
        Self {
            shapes,
            times,
            ..Self::default()
        }
    }

    /// `None` if the bytes are not an event.
    #[inline]
    pub fn event(&mut self) -> Option<Event> {
        match self.shapes.get(self.shapes_read) {
            Some(&tag) if u64::from(tag) == ADDITION => self.event_with_additions(),
            _ => self.plain_event(),
        }
    }

    /// The next event if it is a plain call that `accept` takes. Otherwise nothing is consumed.
    #[inline(always)]
    pub fn call(
        &mut self,
        accept: impl FnOnce(u32, &Call, &Timing) -> bool,
    ) -> Option<(u32, Call, Timing)> {
        let mut input = Input {
            shapes: &self.shapes[self.shapes_read..],
            times: &self.times[self.times_read..],
        };
        let (mut thread, mut position, mut tag) = (self.thread, self.position, input.shape()?);
        if tag == SWITCH {
            (thread, tag) = (input.shape()? as u32, input.shape()?);
        }
        let (call, timing) = input.call(tag.checked_sub(FIRST_CALL)? as u16, &mut position)?;
        if !accept(thread, &call, &timing) {
            return None;
        }
        (self.thread, self.position) = (thread, position);
        self.shapes_read = self.shapes.len() - input.shapes.len();
        self.times_read = self.times.len() - input.times.len();
        Some((thread, call, timing))
    }

    #[cold]
    fn event_with_additions(&mut self) -> Option<Event> {
        let mut found = Vec::new();
        let mut shapes = &self.shapes[self.shapes_read..];
        while u64::from(*shapes.first()?) == ADDITION {
            let mut next = || varint::read(&mut shapes);
            let (_, number, count) = (next()?, next()?, next()?);
            let values: Option<Vec<u64>> = (0..count).map(|_| next()).collect();
            found.push((number, values?));
        }
        self.shapes_read = self.shapes.len() - shapes.len();
        let mut event = self.plain_event()?;
        for (number, values) in found {
            additions::apply(&mut event, number, &values)?;
        }
        Some(event)
    }

    #[inline(always)]
    fn plain_event(&mut self) -> Option<Event> {
        let mut input = Input {
            shapes: &self.shapes[self.shapes_read..],
            times: &self.times[self.times_read..],
        };
        let mut tag = input.shape()?;
        if tag == SWITCH {
            self.thread = input.shape()? as u32;
            tag = input.shape()?;
        }
        let thread = self.thread;
        let event = match tag {
            FIRST_CALL.. => {
                let (call, timing) = input.call((tag - FIRST_CALL) as u16, &mut self.position)?;
                Event::Call {
                    thread,
                    call,
                    timing,
                }
            }
            THREAD_START => Event::ThreadStart {
                thread,
                process: input.shape()? as u32,
                after: input.shape()?,
            },
            THREAD_END => Event::ThreadEnd { thread },
            COMPUTE => Event::Compute {
                thread,
                work: Work {
                    clock_reads: input.shape()? as u32,
                    user_ns: input.time()?,
                    preempted_ns: input.time()?,
                },
            },
            PAGES => Event::Pages {
                thread,
                pages: input.pages()?,
            },
            WINDOW_START => Event::WindowStart,
            WINDOW_END => Event::WindowEnd,
            _ => return None,
        };
        self.shapes_read = self.shapes.len() - input.shapes.len();
        self.times_read = self.times.len() - input.times.len();
        Some(event)
    }
}

struct Input<'a> {
    shapes: &'a [u8],
    times: &'a [u8],
}

impl Input<'_> {
    #[inline(always)]
    fn shape(&mut self) -> Option<u64> {
        varint::read(&mut self.shapes)
    }

    #[inline(always)]
    fn time(&mut self) -> Option<u64> {
        varint::read(&mut self.times).map(times::decode)
    }

    #[inline(always)]
    fn call(&mut self, number: u16, position: &mut u64) -> Option<(Call, Timing)> {
        let mut fields = [0; FIELDS];
        let mut mask = self.shape()? as u32 & ((1 << FIELDS) - 1);
        while mask != 0 {
            fields[mask.trailing_zeros() as usize] = self.shape()?;
            mask &= mask - 1;
        }
        #[rustfmt::skip]
        let [
            kinds, handle, bytes, flags, clock_reads, path, jump, count, ready, detail, errno,
            wait, off_processor, after, other_handle, other_path, device,
        ] = fields;
        let mut offset = 0;
        if jump != 0 {
            offset = position.wrapping_add_signed(unzigzag(jump - 1));
            *position = offset.wrapping_add(bytes);
        }
        let object = |kind: u64, handle: u64, path: u64| {
            let kind = *Kind::ALL.get(kind as usize)?;
            Some(Object {
                kind,
                handle: handle as u32,
                path: path as u32,
            })
        };
        let call = Call {
            number,
            flags: CallFlags::from_bits_retain(flags as u8),
            object: object(kinds & 0xf, handle, path)?,
            other: object(kinds >> 4, other_handle, other_path)?,
            errno: errno as u16,
            bytes,
            offset,
            count: count as u32,
            ready: ready as u32,
            detail: detail as u32,
            route: *Route::ALL.get(device as usize % (1 << ROUTE_BITS))?,
            disk_bytes: (device >> ROUTE_BITS) as u32,
        };
        let (user_ns, kernel_ns) = (self.time()?, self.time()?);
        let (preempted_ns, blocked_ns) = match off_processor {
            0 => (0, 0),
            _ => (self.time()?, self.time()?),
        };
        let timing = Timing {
            work: Work {
                user_ns,
                preempted_ns,
                clock_reads: clock_reads as u32,
            },
            kernel_ns,
            blocked_ns,
            wait: *Wait::ALL.get(wait as usize)?,
            after,
        };
        Some((call, timing))
    }

    fn pages(&mut self) -> Option<Pages> {
        let first_touches = self.shape()?;
        let reuses = (0..self.shape()?).map(|_| {
            Some(Reuse {
                from_pages: self.shape()?,
                to_pages: self.shape()?,
                count: self.shape()?,
            })
        });
        Some(Pages {
            first_touches,
            reuses: reuses.collect::<Option<_>>()?,
            ..Pages::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use enclavelab_events::Visits;

    use super::*;

    fn decode(additions: &[u8]) -> Option<Event> {
        let event = [SWITCH as u8, 2, PAGES as u8, 5, 0];
        Decoder::new([additions, &event].concat(), Vec::new()).event()
    }

    #[test]
    fn additions_of_later_releases_are_passed_over() {
        let with = |visits| {
            let mut pages = Pages::default();
            (pages.first_touches, pages.visits) = (5, visits);
            Some(Event::Pages { thread: 2, pages })
        };
        let visits = Visits {
            at_edge: 1,
            edge_writes: 2,
            scattered_writes: 3,
        };
        assert_eq!(decode(&[]), with(None));
        assert_eq!(decode(&[7, 99, 2, 7, 7]), with(None));
        assert_eq!(decode(&[7, 99, 0, 7, 0, 4, 1, 2, 3, 4]), with(Some(visits)));
        assert_eq!(decode(&[7, 0, 2, 1, 2]), None);
        assert_eq!(decode(&[7, 99, 100]), None);
    }
}
