//! Takes evenly spaced stretches from a recording, in two passes and bounded memory.
//!
//! The events of all threads are laid end to end by their CPU time, so waiting takes no room.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use enclavelab_costs::{Runtime, Settings, transfer};
use enclavelab_events::{Call, CallFlags, Event, Pages};
use enclavelab_profile::Reader;
use enclavelab_sim::{Error, Ledger, Model};

use crate::program::{Boundary, Setup};

/// A call takes this much more room than its CPU time, and its bytes take some too. So a stretch
/// is bounded in calls and bytes, whatever times the recording gives them.
const CALL_ROOM_NS: u64 = 100;
const BYTES_PER_ROOM_NS: u64 = 64;
/// No event is taken to last more than an hour, which keeps sums in range.
const LONGEST_NS: u64 = 3_600_000_000_000;
/// The most OCALLs that one call in a stretch becomes.
const MOST_OCALLS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Work {
        user_ns: u64,
    },
    Call {
        call: Call,
        kernel_ns: u64,
        ocalls: u32,
    },
}

#[derive(Default)]
pub struct Sample {
    pub stretches: Vec<Vec<Item>>,
    /// How much of the recording they are.
    pub share: f64,
    /// Visits to pages for each nanosecond of user time, by the logarithm of how many other pages
    /// were used since the last visit. First touches are under `u32::MAX`.
    pub visits: BTreeMap<u32, f64>,
    pub working_set_bytes: u64,
}

/// Follows whether events are in the load's window. Without a load, all are.
struct Window(bool);

impl Window {
    fn new<R: Read + Seek>(reader: &Reader<R>) -> Self {
        Window(reader.summary().window.is_none())
    }

    fn holds(&mut self, event: &Event) -> bool {
        match event {
            Event::WindowStart => self.0 = true,
            Event::WindowEnd => self.0 = false,
            _ => {}
        }
        self.0
    }
}

/// The room that an event's user time takes, and its call.
fn room(event: &Event) -> (u64, u64) {
    let (user_ns, call_ns) = match event {
        Event::Compute { work, .. } => (work.user_ns, 0),
        Event::Call { call, timing, .. } if call.flags.contains(CallFlags::IMPLICIT) => {
            (timing.work.user_ns, 0)
        }
        Event::Call { call, timing, .. } => {
            let bytes = transfer(call).map_or(0, |_| call.bytes);
            let extra_ns = CALL_ROOM_NS + bytes / BYTES_PER_ROOM_NS;
            let call_ns = timing.kernel_ns.saturating_add(extra_ns);
            (timing.work.user_ns, call_ns)
        }
        _ => (0, 0),
    };
    (user_ns.min(LONGEST_NS), call_ns.min(LONGEST_NS))
}

/// Stretch `i` covers `length` from `i * period + offset`.
struct Cutter {
    period: f64,
    length: f64,
    offset: f64,
    position: f64,
    stretches: Vec<Vec<Item>>,
}

impl Cutter {
    /// Moves on by `room`, and gives each stretch on the way an item for its part of that.
    fn spread(&mut self, room: u64, item: impl Fn(f64) -> Item) {
        let from = self.position - self.offset;
        let to = from + room as f64;
        self.position += room as f64;
        let first = (from / self.period) as usize;
        for (index, stretch) in self.stretches.iter_mut().enumerate().skip(first) {
            let start = index as f64 * self.period;
            if start >= to {
                break;
            }
            let overlap = to.min(start + self.length) - from.max(start);
            if overlap > 0.0 {
                stretch.push(item(overlap / room as f64));
            }
        }
    }

    /// Moves on by `room`, and gives the whole item to the stretch in which it starts, if any.
    fn place(&mut self, room: u64, item: Item) {
        let from = self.position - self.offset;
        self.position += room as f64;
        let index = (from / self.period) as usize;
        if from >= 0.0
            && from - index as f64 * self.period <= self.length
            && let Some(stretch) = self.stretches.get_mut(index)
        {
            stretch.push(item);
        }
    }

    /// A call is cut only if it is longer than a stretch and some of it would be left out.
    fn add_call(&mut self, room: u64, call: Call, kernel_ns: u64, ocalls: u32) {
        let part = |share: f64| Item::Call {
            call: Call {
                bytes: (call.bytes.min(room * BYTES_PER_ROOM_NS) as f64 * share) as u64,
                ..call
            },
            kernel_ns: (kernel_ns.min(room) as f64 * share) as u64,
            ocalls: ((f64::from(ocalls) * share).ceil() as u32).min(MOST_OCALLS),
        };
        if room as f64 > self.length && self.length < self.period {
            self.spread(room, part);
        } else {
            self.place(room, part(1.0));
        }
    }
}

impl Sample {
    pub fn take<R: Read + Seek>(
        mut reader: Reader<R>,
        setup: &Setup,
        sample_ns: u64,
        stretches: u64,
    ) -> Result<Self, Error> {
        let mut sample = Sample {
            working_set_bytes: reader.summary().sizing.working_set_bytes,
            ..Sample::default()
        };
        let total = sample.survey(&mut reader)?.max(1.0);
        sample.share = (sample_ns as f64 / total).min(1.0);
        let period = total / stretches as f64;
        let length = period * sample.share;
        let mut cutter = Cutter {
            period,
            length,
            offset: (period - length) * fastrand::Rng::with_seed(setup.seed).f64(),
            position: 0.0,
            stretches: vec![Vec::new(); stretches as usize],
        };
        reader.rewind()?;
        cut(&mut reader, setup.boundary, &mut cutter)?;
        sample.stretches = cutter.stretches;
        Ok(sample)
    }

    /// Finds the rates of visits, and returns the room that the window takes.
    fn survey<R: Read + Seek>(&mut self, reader: &mut Reader<R>) -> Result<f64, Error> {
        let mut window = Window::new(reader);
        let (mut all_user_ns, mut all_calls_ns) = (0.0, 0.0);
        while let Some(event) = reader.next_event()? {
            if !window.holds(&event) {
                continue;
            }
            let (user_ns, call_ns) = room(&event);
            all_user_ns += user_ns as f64;
            all_calls_ns += call_ns as f64;
            if let Event::Pages { pages, .. } = &event {
                self.add_visits(pages);
            }
        }
        // No program visits more than a page a nanosecond.
        let all_visits: f64 = self.visits.values().sum();
        for visits in self.visits.values_mut() {
            *visits /= f64::max(all_user_ns, all_visits).max(1.0);
        }
        Ok(all_user_ns + all_calls_ns)
    }

    fn add_visits(&mut self, pages: &Pages) {
        *self.visits.entry(u32::MAX).or_default() += pages.first_touches as f64;
        for reuse in &pages.reuses {
            let distance = reuse.from_pages.midpoint(reuse.to_pages).max(1);
            *self.visits.entry(distance.ilog2()).or_default() += reuse.count as f64;
        }
    }
}

/// The cost model says which calls leave: Gramine's for SGX, and a confidential VM's for SEV.
fn cut<R: Read + Seek>(
    reader: &mut Reader<R>,
    boundary: Boundary,
    cutter: &mut Cutter,
) -> Result<(), Error> {
    let model = Model::enclave(Settings {
        runtime: match boundary {
            Boundary::Sgx => Runtime::Gramine,
            Boundary::Sev => Runtime::Vm,
        },
        ..Settings::FREE
    });
    let mut ledger = Ledger::new(&model, reader.summary());
    let mut window = Window::new(reader);
    while let Some(event) = reader.next_event()? {
        let mut made = None;
        match &event {
            &Event::ThreadStart {
                thread, process, ..
            } => ledger.start_thread(thread, process),
            &Event::ThreadEnd { thread } => ledger.end_thread(thread),
            Event::Call {
                thread,
                call,
                timing,
            } => made = Some((call, timing, ledger.call(*thread, call, timing)?.ocalls)),
            _ => {}
        }
        if !window.holds(&event) {
            continue;
        }
        let (user_ns, call_ns) = room(&event);
        cutter.spread(user_ns, |share| Item::Work {
            user_ns: (user_ns as f64 * share).round() as u64,
        });
        if let Some((call, timing, ocalls)) = made.filter(|_| call_ns > 0) {
            cutter.add_call(call_ns, *call, timing.kernel_ns, ocalls);
        }
    }
    Ok(())
}
