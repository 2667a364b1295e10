//! When each link of the mesh is busy.
//!
//! Packets are not booked in order of time, so a link has a calendar of cycles rather than a time
//! at which it falls free: a packet takes the first gap that holds it.
//!
//! Eight consecutive links make a lane, whose calendar has a byte for each cycle and in it a bit
//! for each link. Each link's bits are shifted back by the time a packet takes to get there. A
//! packet that never waits thus fills a rectangle, which one test and one store can book.

use crate::host::Bytes;

pub(crate) const LANE: usize = 8;
/// The most flits that one booking takes.
const TRAIN: u64 = 16;
/// How many cycles a calendar remembers.
const MEMORY: usize = 1 << 16;
/// Cycles are forgotten this many at a time.
const PAGE: usize = 256;

/// For each number of flits, every link in that many cycles.
const CYCLES: [Bytes; TRAIN as usize + 1] = {
    let mut table = [Bytes::new([0; 16]); TRAIN as usize + 1];
    let mut flits = 1;
    while flits < table.len() {
        table[flits] = Bytes::new((u128::MAX >> (128 - 8 * flits)).to_le_bytes());
        flits += 1;
    }
    table
};

/// Cycles at which a packet of some length is known not to fit. Saves searching a long queue again.
#[derive(Clone, Copy, Default)]
struct Jam {
    flits: u64,
    from: u64,
    until: u64,
}

/// Consecutive links, with what booking them takes worked out.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// Those in the first lane, in every cycle.
    links: Bytes,
    pub first: u32,
    pub count: u32,
    /// The shift of the first link's calendar.
    shift: u32,
    /// The cycles that the run takes without waiting.
    pub cycles: u32,
}

impl Run {
    pub fn new(first: u32, count: u32, hop: u32) -> Run {
        let offset = first % LANE as u32;
        Run {
            links: Bytes::repeat(lowest(offset + count) & !lowest(offset)),
            first,
            count,
            shift: (LANE as u32 - offset) * hop,
            cycles: count * hop,
        }
    }
}

/// The first links of a lane.
fn lowest(count: u32) -> u8 {
    !u8::MAX.unbounded_shl(count)
}

struct Lane {
    /// The first cycle that the calendar does not yet cover.
    horizon: u64,
    calendar: Box<[u8; MEMORY]>,
}

pub(crate) struct Links {
    hop: u64,
    lanes: Vec<Lane>,
    /// For each link, one for single flits and one for longer packets.
    jams: Vec<[Jam; 2]>,
    pub untimed: u64,
}

impl Links {
    pub fn new(links: usize, hop: u64) -> Links {
        // An empty run may start just beyond the last link.
        let lanes = links / LANE + 1;
        let lane = |_| Lane {
            horizon: MEMORY as u64,
            calendar: vec![0; MEMORY].try_into().expect("the sizes are equal"),
        };
        Links {
            hop,
            lanes: (0..lanes).map(lane).collect(),
            jams: vec![Default::default(); lanes * LANE],
            untimed: 0,
        }
    }

    /// Books a run, counted from lane `base`, and returns how many cycles the packet waited.
    #[inline(always)]
    pub fn book(&mut self, base: usize, run: &Run, start: u64, flits: u64) -> u64 {
        let (lane, at) = (
            base + run.first as usize / LANE,
            start + u64::from(run.shift),
        );
        if flits > TRAIN || run.first % LANE as u32 + run.count > LANE as u32 {
            return self.book_in_parts(lane, run, at, flits);
        }
        let wanted = run.links & CYCLES[flits as usize];
        if let Some(window) = self.lanes[lane].window(at)
            && (Bytes::new(*window) & wanted).nonzero() == 0
        {
            *window = (Bytes::new(*window) | wanted).to_array();
            return 0;
        }
        self.book_lane(lane, wanted, at, flits) - at
    }

    /// For a run that goes beyond its lane, or a packet longer than a train.
    #[inline(never)]
    fn book_in_parts(&mut self, first: usize, run: &Run, start: u64, flits: u64) -> u64 {
        let (mut sent, mut longest) = (0, 0);
        while sent < flits {
            let train = TRAIN.min(flits - sent);
            let (mut lane, mut links, mut due) = (first, run.links, start + sent);
            let (mut left, mut waited) = (run.first % LANE as u32 + run.count, 0);
            loop {
                let wanted = links & CYCLES[train as usize];
                waited = self.book_lane(lane, wanted, due + waited, train) - due;
                left = left.saturating_sub(LANE as u32);
                if left == 0 {
                    break;
                }
                (lane, links) = (lane + 1, Bytes::repeat(lowest(left)));
                due += LANE as u64 * self.hop;
            }
            (sent, longest) = (sent + train, longest.max(waited));
        }
        longest
    }

    /// Returns the cycle at which the last of the wanted links takes the packet.
    #[inline(never)]
    fn book_lane(&mut self, lane: usize, mut wanted: Bytes, mut at: u64, flits: u64) -> u64 {
        // A short wait is found by trying again; a long one is worth remembering.
        let patience = at + 2 * TRAIN;
        let calendar = &mut self.lanes[lane];
        while at <= patience
            && let Some(window) = calendar.window(at)
        {
            let busy = Bytes::new(*window);
            let clash = busy & wanted;
            if clash.nonzero() == 0 {
                *window = (busy | wanted).to_array();
                return at;
            }
            let clashing = clash.union();
            let passed = (clashing - Bytes::ONES).without(clashing);
            *window = (busy | wanted & passed).to_array();
            wanted = wanted.without(passed);
            at += past(clash.without(clashing - Bytes::ONES));
        }
        self.book_one_by_one(lane, wanted.to_array()[0], at, flits)
    }

    #[cold]
    fn book_one_by_one(&mut self, lane: usize, mut links: u8, mut at: u64, flits: u64) -> u64 {
        if at + (MEMORY as u64) < self.lanes[lane].horizon {
            self.untimed += u64::from(links != 0);
            return at;
        }
        self.lanes[lane].cover(at);
        while links != 0 {
            let bit = links.trailing_zeros() as usize;
            links &= links - 1;
            let wanted = Bytes::repeat(1 << bit) & CYCLES[flits as usize];
            at = self.first_gap(lane, bit, at, flits, wanted);
            let booked = self.lanes[lane].read(at) | wanted;
            self.lanes[lane].write(at, booked);
        }
        at
    }

    fn first_gap(&mut self, lane: usize, bit: usize, from: u64, flits: u64, wanted: Bytes) -> u64 {
        let (link, class) = (lane * LANE + bit, usize::from(flits > 1));
        let jam = self.jams[link][class];
        let (mut from, mut at) = (from, from);
        loop {
            if jam.flits <= flits && (jam.from..jam.until).contains(&at) {
                (from, at) = (from.min(jam.from), jam.until);
            }
            let clash = self.lanes[lane].read(at) & wanted;
            if clash.nonzero() == 0 {
                break;
            }
            at += past(clash);
        }
        if at - from > 2 * TRAIN {
            let until = at;
            self.jams[link][class] = Jam { flits, from, until };
        }
        at
    }
}

impl Lane {
    /// The cycles from `at` on, if the calendar has them in one piece.
    #[inline(always)]
    fn window(&mut self, at: u64) -> Option<&mut [u8; TRAIN as usize]> {
        if self.horizon.wrapping_sub(at + TRAIN) > MEMORY as u64 - TRAIN {
            return None;
        }
        self.calendar[at as usize % MEMORY..].first_chunk_mut()
    }

    #[inline(always)]
    fn read(&mut self, at: u64) -> Bytes {
        self.cover(at);
        let place = at as usize % MEMORY;
        Bytes::new(match self.calendar[place..].first_chunk() {
            Some(window) => *window,
            None => std::array::from_fn(|i| self.calendar[(place + i) % MEMORY]),
        })
    }

    #[inline(always)]
    fn write(&mut self, at: u64, busy: Bytes) {
        let place = at as usize % MEMORY;
        match self.calendar[place..].first_chunk_mut() {
            Some(window) => *window = busy.to_array(),
            None => {
                for (i, byte) in busy.to_array().into_iter().enumerate() {
                    self.calendar[(place + i) % MEMORY] = byte;
                }
            }
        }
    }

    /// Forgets the oldest cycles, if need be, to make room for a booking at `at`.
    #[inline(always)]
    fn cover(&mut self, at: u64) {
        if at + TRAIN > self.horizon {
            let horizon = (at + TRAIN).next_multiple_of(PAGE as u64) + 3 * PAGE as u64;
            for page in (self.horizon.max(horizon - MEMORY as u64)..horizon).step_by(PAGE) {
                self.calendar[page as usize % MEMORY..][..PAGE].fill(0);
            }
            self.horizon = horizon;
        }
    }
}

/// How many cycles it takes to get past the last one that is set.
#[inline(always)]
fn past(window: Bytes) -> u64 {
    u64::from(u32::BITS - window.nonzero().leading_zeros())
}
