//! When each link of the mesh is busy.
//!
//! Packets are not booked in order of time, so a link has a calendar, with a bit for each cycle,
//! rather than a time at which it falls free: a packet takes the first gap that holds it.
//!
//! Each link's calendar is shifted back by the time a packet takes to get there along its track.
//! A packet thus finds its cycles in the same word of every calendar, and no load has to wait for
//! the outcome at the link before.

/// The most flits that one booking takes.
const TRAIN: u64 = 16;
/// How many cycles a calendar remembers.
const MEMORY: u64 = 1 << 16;
const BYTES: usize = MEMORY as usize / 8;
/// Cycles are forgotten this many at a time.
const PAGE: u64 = 1024;
/// The cycles that a word covers, wherever in its first byte it starts.
const REACH: u64 = 57;

/// Cycles at which a packet of some length is known not to fit. Saves searching a long queue again.
#[derive(Clone, Copy, Default)]
struct Jam {
    flits: u64,
    from: u64,
    until: u64,
}

#[derive(Clone)]
struct Link {
    calendar: [u8; BYTES],
    /// For single flits, and for longer packets.
    jams: [Jam; 2],
}

/// The links of one row or column in one direction, in the order in which a packet meets them.
#[derive(Clone)]
pub(crate) struct Track {
    links: Vec<Link>,
    /// How many more flits each link carried than the one before it.
    steps: Vec<i64>,
    hop: u64,
    /// The first cycle that the calendars do not yet cover.
    horizon: u64,
    pub untimed: u64,
}

/// The cycles of a word at which so many free ones start.
#[inline(always)]
fn gaps(busy: u64, flits: u64) -> u64 {
    let (mut free, mut length) = (!busy, 1);
    while length < flits {
        let step = length.min(flits - length);
        free &= free >> step;
        length += step;
    }
    free
}

impl Track {
    pub fn new(links: usize, hop: u64) -> Track {
        let link = Link {
            calendar: [0; BYTES],
            jams: Default::default(),
        };
        Track {
            links: vec![link; links],
            steps: vec![0; links + 1],
            hop,
            horizon: MEMORY,
            untimed: 0,
        }
    }

    /// Books `count` links from `first` on, and returns how many cycles the packet waited.
    #[inline(always)]
    pub fn book(&mut self, first: usize, count: usize, start: u64, flits: u64) -> u64 {
        self.steps[first] += flits as i64;
        self.steps[first + count] -= flits as i64;
        let at = start + (self.links.len() - first) as u64 * self.hop;
        self.book_at(first, first + count, at, flits) - at
    }

    /// Returns the cycle at which the last of the links takes the packet.
    #[inline(always)]
    fn book_at(&mut self, first: usize, end: usize, at: u64, flits: u64) -> u64 {
        // The usual lengths get code of their own, which shifts by constants.
        match flits {
            1 => self.book_train(first, end, at, 1),
            9 => self.book_train(first, end, at, 9),
            _ => self.book_trains(first, end, at, flits),
        }
    }

    #[inline(never)]
    fn book_trains(&mut self, first: usize, end: usize, at: u64, flits: u64) -> u64 {
        let train = |sent| self.book_train(first, end, at + sent, TRAIN.min(flits - sent)) - sent;
        (0..flits)
            .step_by(TRAIN as usize)
            .map(train)
            .fold(at, u64::max)
    }

    #[inline(always)]
    fn book_train(&mut self, first: usize, end: usize, at: u64, flits: u64) -> u64 {
        let (base, place) = (at & !7, (at % MEMORY / 8) as usize);
        if self.horizon.wrapping_sub(base + 64) > MEMORY - 64 || place > BYTES - 8 {
            return self.book_slowly(first, end, at, flits);
        }
        let mut head = 1u64 << (at % 8);
        let mut links = self.links[first..end].iter_mut();
        while let Some(link) = links.next() {
            let word = link.calendar[place..]
                .first_chunk_mut()
                .expect("checked above");
            let busy = u64::from_le_bytes(*word);
            let fits = gaps(busy, flits) & head.wrapping_neg();
            if fits == 0 {
                let (first, at) = (
                    end - links.len() - 1,
                    base + u64::from(head.trailing_zeros()),
                );
                return self.book_slowly(first, end, at, flits);
            }
            head = fits & fits.wrapping_neg();
            *word = (busy | (head * ((1 << flits) - 1))).to_le_bytes();
        }
        base + u64::from(head.trailing_zeros())
    }

    /// For a long wait at the first link, or cycles at the calendars' edges.
    #[inline(never)]
    fn book_slowly(&mut self, first: usize, end: usize, at: u64, flits: u64) -> u64 {
        self.cover(at);
        if first == end || at + MEMORY < self.horizon {
            self.untimed += u64::from(first < end);
            return at;
        }
        let at = self.first_gap(first, at, flits);
        self.links[first].mark(at, (1 << flits) - 1);
        self.book_at(first + 1, end, at, flits)
    }

    #[inline(always)]
    fn first_gap(&mut self, link: usize, from: u64, flits: u64) -> u64 {
        let class = usize::from(flits > 1);
        let jam = self.links[link].jams[class];
        let (mut from, mut at) = (from, from);
        loop {
            if jam.flits <= flits && (jam.from..jam.until).contains(&at) {
                (from, at) = (from.min(jam.from), jam.until);
            }
            self.cover(at);
            let fits = gaps(self.links[link].read(at) | u64::MAX << REACH, flits);
            if fits != 0 {
                at += u64::from(fits.trailing_zeros());
                break;
            }
            at += REACH + 1 - flits;
        }
        if at - from > 2 * REACH {
            let until = at;
            self.links[link].jams[class] = Jam { flits, from, until };
        }
        at
    }

    /// Forgets the oldest cycles, if need be, to make room for a word at `at`.
    #[inline(always)]
    fn cover(&mut self, at: u64) {
        if at + 64 > self.horizon {
            let horizon = (at + 64).next_multiple_of(PAGE);
            for page in (self.horizon.max(horizon - MEMORY)..horizon).step_by(PAGE as usize) {
                for link in &mut self.links {
                    link.calendar[(page % MEMORY / 8) as usize..][..PAGE as usize / 8].fill(0);
                }
            }
            self.horizon = horizon;
        }
    }

    /// The flits that each link has carried.
    pub fn carried(&self) -> impl Iterator<Item = u64> {
        self.steps[..self.links.len()]
            .iter()
            .scan(0, |carried, step| {
                *carried += step;
                Some(*carried as u64)
            })
    }

    pub fn reset_stats(&mut self) {
        self.steps.fill(0);
        self.untimed = 0;
    }
}

impl Link {
    /// The cycles from `at` on.
    #[inline(always)]
    fn read(&self, at: u64) -> u64 {
        let place = (at % MEMORY / 8) as usize;
        let word = match self.calendar[place..].first_chunk() {
            Some(word) => *word,
            None => std::array::from_fn(|i| self.calendar[(place + i) % BYTES]),
        };
        u64::from_le_bytes(word) >> (at % 8)
    }

    #[inline(always)]
    fn mark(&mut self, at: u64, cycles: u32) {
        for (i, byte) in (cycles << (at % 8)).to_le_bytes()[..3].iter().enumerate() {
            self.calendar[(at as usize / 8 + i) % BYTES] |= byte;
        }
    }
}
