//! Takes evenly spaced stretches from a recording, in two passes and bounded memory.
//!
//! The events of all threads are laid end to end by their CPU time, so waiting takes no room.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use enclavelab_events::{Call, Pages};
use enclavelab_profile::Reader;
use enclavelab_replay::Error;

use super::walk::{Made, Seen, walk};
use crate::program::{Boundary, Setup};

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
    fn add_call(&mut self, made: &Made<'_>) {
        let (call, room) = (*made.call, made.room());
        let part = |share: f64| Item::Call {
            call: Call {
                bytes: (made.bytes as f64 * share) as u64,
                ..call
            },
            kernel_ns: (made.kernel_ns as f64 * share) as u64,
            ocalls: (f64::from(made.ocalls) * share).ceil() as u32,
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
        let total = sample.survey(&mut reader, setup.boundary)?.max(1.0);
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
        walk(&mut reader, setup.boundary, |seen| match seen {
            Seen::Work { user_ns } => cutter.spread(user_ns, |share| Item::Work {
                user_ns: (user_ns as f64 * share).round() as u64,
            }),
            Seen::Call(made) => cutter.add_call(&made),
            Seen::Pages(_) => {}
        })?;
        sample.stretches = cutter.stretches;
        Ok(sample)
    }

    /// Finds the rates of visits, and returns the room that the window takes.
    fn survey<R: Read + Seek>(
        &mut self,
        reader: &mut Reader<R>,
        boundary: Boundary,
    ) -> Result<f64, Error> {
        let (mut all_user_ns, mut all_calls_ns) = (0.0, 0.0);
        walk(reader, boundary, |seen| match seen {
            Seen::Work { user_ns } => all_user_ns += user_ns as f64,
            Seen::Call(made) => all_calls_ns += made.room() as f64,
            Seen::Pages(pages) => self.add_visits(pages),
        })?;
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
