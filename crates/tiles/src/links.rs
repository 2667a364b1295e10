//! When each link of the mesh is busy.
//!
//! Packets are not booked in order of time, so a link has a calendar of cycles rather than a time
//! at which it falls free: a packet takes the first gap that holds it.
//!
//! Eight consecutive links make a lane, whose calendar has a byte for each cycle and in it a bit
//! for each link. Each link's bits are shifted back by the time a packet takes to get there. A
//! packet that never waits thus fills a rectangle, which one test and one store can book.

pub(crate) const LANE: usize = 8;
/// The most flits that one booking takes.
pub(crate) const TRAIN: u64 = 16;
/// How many cycles a calendar remembers.
const MEMORY: usize = 1 << 16;
/// Cycles are forgotten this many at a time.
const PAGE: usize = 256;
/// Keeps the lanes' current cycles out of each other's sets in the host's cache.
const STRIDE: usize = MEMORY + 192;
const EVERY_CYCLE: u128 = u128::MAX / 0xff;

/// Cycles at which a packet of some length is known not to fit. Saves searching a long queue again.
#[derive(Clone, Copy, Default)]
struct Jam {
    flits: u64,
    from: u64,
    until: u64,
}

pub(crate) struct Links {
    hop: u64,
    calendars: Vec<u8>,
    /// For each lane, the first cycle that its calendar does not yet cover.
    horizons: Vec<u64>,
    /// For each link, one for single flits and one for longer packets.
    jams: Vec<[Jam; 2]>,
    pub untimed: u64,
}

impl Links {
    pub fn new(links: usize, hop: u64) -> Links {
        let lanes = links.div_ceil(LANE);
        Links {
            hop,
            calendars: vec![0; lanes * STRIDE],
            horizons: vec![MEMORY as u64; lanes],
            jams: vec![Default::default(); lanes * LANE],
            untimed: 0,
        }
    }

    /// Books `count` links from `first` on, and returns how many cycles the packet waited.
    #[inline(always)]
    pub fn book(&mut self, mut first: usize, mut count: usize, start: u64, flits: u64) -> u64 {
        let cycles = EVERY_CYCLE >> (8 * (TRAIN - flits));
        let (mut head, mut waited) = (start, 0);
        while count > 0 {
            let (lane, offset) = (first / LANE, first % LANE);
            let taken = count.min(LANE - offset);
            let links = (((1u32 << taken) - 1) << offset) as u8;
            let shifted = head + (LANE - offset) as u64 * self.hop;
            let wait = self.book_lane(lane, links, shifted, flits, cycles) - shifted;
            waited += wait;
            head += wait + taken as u64 * self.hop;
            first += taken;
            count -= taken;
        }
        waited
    }

    #[inline(always)]
    fn book_lane(&mut self, lane: usize, links: u8, at: u64, flits: u64, cycles: u128) -> u64 {
        let (mut links, mut at) = (links, at);
        // A short wait is found by trying again; a long one is worth remembering.
        let patience = at + 2 * TRAIN;
        loop {
            let place = at as usize % MEMORY;
            let ahead = self.horizons[lane].wrapping_sub(at + TRAIN);
            if ahead > MEMORY as u64 - TRAIN || place > MEMORY - TRAIN as usize || at > patience {
                return self.book_one_by_one(lane, links, at, flits, cycles);
            }
            let window = self.calendars[lane * STRIDE + place..]
                .first_chunk_mut()
                .expect("a lane is padded");
            let busy = u128::from_le_bytes(*window);
            let wanted = spread(links) & fill(cycles);
            let clash = busy & wanted;
            if clash == 0 {
                *window = (busy | wanted).to_le_bytes();
                return at;
            }
            let blocked = 1u8 << any_cycle(clash).trailing_zeros();
            let passed = spread(blocked - 1) & wanted;
            *window = (busy | passed).to_le_bytes();
            links &= !(blocked - 1);
            at += past(clash & spread(blocked));
        }
    }

    #[inline(never)]
    fn book_one_by_one(
        &mut self,
        lane: usize,
        mut links: u8,
        mut at: u64,
        flits: u64,
        cycles: u128,
    ) -> u64 {
        if at + (MEMORY as u64) < self.horizons[lane] {
            self.untimed += 1;
            return at;
        }
        while links != 0 {
            let bit = links.trailing_zeros() as usize;
            links &= links - 1;
            at = self.first_gap(lane, bit, at, flits, cycles << bit);
            let booked = self.read(lane, at) | cycles << bit;
            self.write(lane, at, booked);
        }
        at
    }

    fn first_gap(&mut self, lane: usize, bit: usize, from: u64, flits: u64, wanted: u128) -> u64 {
        let (link, class) = (lane * LANE + bit, usize::from(flits > 1));
        let jam = self.jams[link][class];
        let (mut from, mut at) = (from, from);
        loop {
            if jam.flits <= flits && (jam.from..jam.until).contains(&at) {
                (from, at) = (from.min(jam.from), jam.until);
            }
            let clash = self.read(lane, at) & wanted;
            if clash == 0 {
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

    #[inline(always)]
    fn read(&mut self, lane: usize, at: u64) -> u128 {
        if at + TRAIN > self.horizons[lane] {
            self.advance(lane, at + TRAIN);
        }
        let calendar = &self.calendars[lane * STRIDE..][..MEMORY];
        let place = at as usize % MEMORY;
        u128::from_le_bytes(match calendar[place..].first_chunk() {
            Some(window) => *window,
            None => std::array::from_fn(|i| calendar[(place + i) % MEMORY]),
        })
    }

    #[inline(always)]
    fn write(&mut self, lane: usize, at: u64, busy: u128) {
        let calendar = &mut self.calendars[lane * STRIDE..][..MEMORY];
        let place = at as usize % MEMORY;
        match calendar[place..].first_chunk_mut() {
            Some(window) => *window = busy.to_le_bytes(),
            None => {
                for (i, byte) in busy.to_le_bytes().into_iter().enumerate() {
                    calendar[(place + i) % MEMORY] = byte;
                }
            }
        }
    }

    /// Forgets the oldest cycles to make room for those up to `needed`.
    #[inline(never)]
    fn advance(&mut self, lane: usize, needed: u64) {
        let horizon = needed.next_multiple_of(PAGE as u64) + 3 * PAGE as u64;
        let from = self.horizons[lane].max(horizon - MEMORY as u64);
        for page in (from..horizon).step_by(PAGE) {
            self.calendars[lane * STRIDE + page as usize % MEMORY..][..PAGE].fill(0);
        }
        self.horizons[lane] = horizon;
    }
}

/// The same links in every cycle.
#[inline(always)]
fn spread(links: u8) -> u128 {
    let half = u128::from(u64::from(links) * EVERY_CYCLE as u64);
    half << 64 | half
}

/// Every link in the given cycles.
#[inline(always)]
fn fill(cycles: u128) -> u128 {
    (cycles << 8).wrapping_sub(cycles)
}

/// The links that are set in any cycle.
#[inline(always)]
fn any_cycle(window: u128) -> u8 {
    let mut folded = window as u64 | (window >> 64) as u64;
    folded |= folded >> 32;
    folded |= folded >> 16;
    (folded | folded >> 8) as u8
}

/// How many cycles it takes to get past the last one that is set.
#[inline(always)]
fn past(window: u128) -> u64 {
    TRAIN - u64::from(window.leading_zeros() / 8)
}
