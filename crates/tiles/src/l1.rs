//! A private cache.

use crate::history::{History, Loss};
use crate::modulus::Modulus;
use crate::network::Place;
use crate::stats::CacheStats;
use crate::{Agent, Config, Role, Time, period};

/// A line, its way in the L2 and its MESI state, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Shared = 1,
    Exclusive = 2,
    Modified = 3,
}

impl Tag {
    pub const INVALID: Tag = Tag(u64::MAX << 8);

    #[inline(always)]
    pub fn new(line: u64, way: usize, state: State) -> Tag {
        Tag(line << 8 | (way as u64) << 2 | state as u64)
    }

    #[inline(always)]
    pub fn line(self) -> u64 {
        self.0 >> 8
    }

    #[inline(always)]
    pub fn way(self) -> usize {
        usize::from(self.0 as u8 >> 2)
    }

    #[inline(always)]
    pub fn with(self, state: State) -> Tag {
        Tag(self.0 & !3 | state as u64)
    }

    #[inline(always)]
    pub fn is(self, state: State) -> bool {
        self.0 & 3 == state as u64
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub accesses: u64,
    /// By the `Loss` that caused them.
    pub misses: [u64; 4],
    pub upgrades: u64,
    pub l2_misses: u64,
    pub miss_time: Time,
}

impl Counts {
    pub fn add_to(&self, stats: &mut CacheStats) {
        stats.accesses += self.accesses;
        stats.misses += self.misses.iter().sum::<u64>() + self.upgrades;
        stats.cold += self.misses[Loss::NeverHeld as usize];
        stats.capacity += self.misses[Loss::Evicted as usize];
        stats.sharing += self.misses[Loss::Shared as usize];
        stats.inclusion += self.misses[Loss::Included as usize];
        stats.upgrade += self.upgrades;
        stats.l2_misses += self.l2_misses;
        stats.miss_ps = stats.miss_ps.saturating_add(self.miss_time);
    }
}

pub(crate) struct L1 {
    /// Set by set, the most recently used first and invalid ones last.
    tags: Vec<Tag>,
    sets: Modulus,
    ways: usize,
    pub latency: Time,
    /// The latency in cycles of the mesh.
    pub cycles: u64,
    pub place: Place,
    pub role: Role,
    pub counts: Counts,
    pub history: History,
}

impl L1 {
    pub fn new(config: &Config, agent: &Agent, bytes: u64, place: Place, caches: usize) -> L1 {
        let (sets, ways) = (config.sets(bytes, agent.l1_ways), agent.l1_ways as usize);
        let latency = u64::from(agent.l1_cycles) * period(agent.clock_hz);
        L1 {
            tags: vec![Tag::INVALID; sets * ways],
            sets: Modulus::new(sets),
            ways,
            latency,
            cycles: latency.div_ceil(period(config.clock_hz)),
            place,
            role: agent.role,
            counts: Counts::default(),
            history: History::new(caches),
        }
    }

    #[inline(always)]
    fn set(&mut self, line: u64) -> &mut [Tag] {
        &mut self.tags[self.sets.of(line) * self.ways..][..self.ways]
    }

    /// Moves the line to the front of its set, or else the victim, and returns the front.
    #[inline(always)]
    pub fn touch(&mut self, line: u64) -> &mut Tag {
        let (front, rest) = self.set(line).split_first_mut().expect("a set has a way");
        let mut carried = *front;
        for tag in rest {
            if carried.line() == line {
                break;
            }
            carried = std::mem::replace(tag, carried);
        }
        *front = carried;
        front
    }

    /// The tag of the line that was touched last in this line's set.
    #[inline(always)]
    pub fn front(&mut self, line: u64) -> &mut Tag {
        &mut self.tags[self.sets.of(line) * self.ways]
    }

    #[inline]
    pub fn find(&mut self, line: u64) -> Option<&mut Tag> {
        self.set(line).iter_mut().find(|tag| tag.line() == line)
    }

    /// Takes the line away, if it is here.
    #[inline]
    pub fn invalidate(&mut self, line: u64, loss: Loss) -> Option<Tag> {
        let set = self.set(line);
        let way = set.iter().position(|tag| tag.line() == line)?;
        let behind = set[way..].iter_mut().rev();
        let tag = behind.fold(Tag::INVALID, |carried, tag| std::mem::replace(tag, carried));
        self.history.replace(line, loss);
        Some(tag)
    }

    #[cfg(test)]
    pub fn held(&self) -> impl Iterator<Item = Tag> {
        self.tags.iter().copied().filter(|&tag| tag != Tag::INVALID)
    }
}
