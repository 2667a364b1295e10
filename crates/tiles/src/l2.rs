//! The slices of the L2, and the directory that is kept with their lines.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use crate::Config;
use crate::placement::Sets;

const EVERY_WAY: u64 = u64::MAX / 0xff;
const TOP_BITS: u64 = EVERY_WAY << 7;
/// The age of a way that the set does not have.
const ABSENT: u64 = 0x7f;
/// Lines by which to run ahead of a copy. There are too many at once for the host to notice them.
const AHEAD: usize = 4;
const NO_LINE: u64 = u64::MAX;

/// An L1 cache's number.
pub(crate) type Holder = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holders {
    /// One, in state E or M.
    Owner,
    /// At most k, in state S.
    Named,
    /// There were more than k, so only their number is known until it falls to zero.
    Counted,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub line: u64,
    /// The line's latest run of requests ends at this cycle, and takes this many.
    busy_until: u64,
    busy_for: u16,
    pub count: u16,
    /// The first name. Most lines have no other.
    pub first: Holder,
    pub holders: Holders,
    pub dirty: bool,
}

impl Entry {
    pub fn new(line: u64) -> Entry {
        Entry {
            line,
            busy_until: 0,
            busy_for: 0,
            count: 0,
            first: 0,
            holders: Holders::Named,
            dirty: false,
        }
    }

    /// When a request may start. It does not wait for requests that lie in its future.
    #[inline(always)]
    pub fn turn(&self, arrival: u64) -> u64 {
        if arrival + u64::from(self.busy_for) >= self.busy_until {
            arrival.max(self.busy_until)
        } else {
            arrival
        }
    }

    #[inline(always)]
    pub fn occupy(&mut self, start: u64, end: u64) {
        if end > self.busy_until {
            let run = if start == self.busy_until {
                self.busy_for
            } else {
                0
            };
            self.busy_for = (end - start + u64::from(run)).min(u16::MAX.into()) as u16;
            self.busy_until = end;
        }
    }
}

/// Eight ways of a set, a byte for each, so that they can be searched and aged at once.
#[derive(Clone, Copy)]
struct Group {
    /// Hashes of the lines.
    prints: u64,
    /// Zero for the way used last.
    ages: u64,
}

/// A way of a set.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    set: usize,
    pub way: usize,
    index: usize,
}

pub(crate) struct Slices {
    pub sets: Sets,
    set_count: usize,
    ways: usize,
    groups: Vec<Group>,
    groups_per_set: usize,
    /// Way by way.
    entries: Vec<Entry>,
    /// Each entry's names after the first.
    others: Vec<Holder>,
    names: usize,
}

/// Starts bringing an item into the host's cache. The index may lie beyond the end.
#[inline(always)]
fn prefetch<T>(items: &[T], index: usize) {
    // SAFETY: every x86-64 processor has the instruction, and it neither reads nor faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast()) }
}

#[inline(always)]
fn print(line: u64) -> u64 {
    line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56
}

/// The top bit of each byte of `word` that equals `byte`.
#[inline(always)]
fn equal(word: u64, byte: u64) -> u64 {
    let difference = word ^ (byte * EVERY_WAY);
    !(((difference & !TOP_BITS) + !TOP_BITS) | difference) & TOP_BITS
}

impl Slices {
    pub fn new(config: &Config) -> Slices {
        let rows = config.sets(config.l2.slice_bytes, config.l2.ways);
        let sets = config.cores as usize * rows;
        let (ways, names) = (config.l2.ways as usize, config.directory.sharers as usize);
        let age = |way| if way < ways { way as u64 } else { ABSENT };
        let group = |first| Group {
            prints: 0,
            ages: (0..8).map(|i| age(first + i) << (8 * i)).sum(),
        };
        let set: Vec<_> = (0..ways).step_by(8).map(group).collect();
        Slices {
            sets: Sets::new(config.placement.clone(), config.cores as usize, rows),
            set_count: sets,
            ways,
            groups: set.repeat(sets),
            groups_per_set: set.len(),
            entries: vec![Entry::new(NO_LINE); sets * ways],
            others: vec![0; sets * ways * (names - 1)],
            names,
        }
    }

    #[inline(always)]
    fn slot(&self, set: usize, way: usize) -> Slot {
        let index = way * self.set_count + set;
        Slot { set, way, index }
    }

    /// Where a line is, given its way.
    #[inline(always)]
    pub fn locate(&self, line: u64, way: usize) -> Slot {
        let slot = self.slot(self.sets.of(line), way);
        prefetch(&self.entries, slot.index + AHEAD);
        slot
    }

    #[inline(always)]
    fn groups(&self, set: usize) -> &[Group] {
        &self.groups[set * self.groups_per_set..][..self.groups_per_set]
    }

    #[inline(always)]
    pub fn find(&self, line: u64) -> Option<Slot> {
        let set = self.sets.of(line);
        prefetch(&self.groups, (set + AHEAD) * self.groups_per_set);
        for (number, group) in self.groups(set).iter().enumerate() {
            let mut likely = equal(group.prints, print(line));
            while likely != 0 {
                let slot = self.slot(set, 8 * number + likely.trailing_zeros() as usize / 8);
                // A way that the set does not have lies beyond the entries.
                let entry = self.entries.get(slot.index);
                if entry.is_some_and(|entry| entry.line == line) {
                    prefetch(&self.entries, slot.index + AHEAD);
                    return Some(slot);
                }
                likely &= likely - 1;
            }
        }
        None
    }

    /// The least recently used way of the line's set.
    #[inline]
    pub fn victim(&self, line: u64) -> Slot {
        let set = self.sets.of(line);
        let way = self
            .groups(set)
            .iter()
            .enumerate()
            .find_map(|(number, group)| {
                let oldest = equal(group.ages, self.ways as u64 - 1);
                (oldest != 0).then(|| 8 * number + oldest.trailing_zeros() as usize / 8)
            });
        self.slot(set, way.expect("a set has an oldest way"))
    }

    #[inline]
    pub fn install(&mut self, slot: Slot, line: u64) {
        prefetch(&self.entries, slot.index + AHEAD);
        self[slot] = Entry::new(line);
        let group = &mut self.groups[slot.set * self.groups_per_set + slot.way / 8];
        let shift = slot.way % 8 * 8;
        group.prints = group.prints & !(0xff << shift) | print(line) << shift;
    }

    /// Makes a way the most recently used.
    #[inline(always)]
    pub fn touch(&mut self, slot: Slot) {
        let groups = &mut self.groups[slot.set * self.groups_per_set..][..self.groups_per_set];
        let shift = slot.way % 8 * 8;
        let age = groups[slot.way / 8].ages >> shift & 0xff;
        for group in groups.iter_mut() {
            let younger = !((group.ages | TOP_BITS) - age * EVERY_WAY) & TOP_BITS;
            group.ages += younger >> 7;
        }
        groups[slot.way / 8].ages &= !(0xff << shift);
    }

    /// The i-th holder of a line whose holders are known by name.
    #[inline(always)]
    pub fn name(&mut self, slot: Slot, i: u16) -> &mut Holder {
        match i {
            0 => &mut self.entries[slot.index].first,
            _ => &mut self.others[slot.index * (self.names - 1) + usize::from(i) - 1],
        }
    }

    #[inline(always)]
    pub fn set_owner(&mut self, slot: Slot, holder: Holder) {
        let entry = &mut self[slot];
        (entry.holders, entry.count, entry.first) = (Holders::Owner, 1, holder);
    }

    #[inline]
    pub fn add_sharer(&mut self, slot: Slot, holder: Holder) {
        let Entry { count, holders, .. } = self[slot];
        let room = count == 0 || holders != Holders::Counted && usize::from(count) < self.names;
        if room {
            *self.name(slot, count) = holder;
        }
        self[slot].holders = if room {
            Holders::Named
        } else {
            Holders::Counted
        };
        self[slot].count += 1;
    }

    #[inline(always)]
    pub fn remove_holder(&mut self, slot: Slot, holder: Holder) {
        let entry = &mut self[slot];
        entry.count -= 1;
        let left = entry.count;
        if left > 0
            && entry.holders == Holders::Named
            && let Some(i) = (0..left).find(|&i| *self.name(slot, i) == holder)
        {
            *self.name(slot, i) = *self.name(slot, left);
        }
    }
}

impl std::ops::Index<Slot> for Slices {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Entry {
        &self.entries[slot.index]
    }
}

impl std::ops::IndexMut<Slot> for Slices {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Entry {
        &mut self.entries[slot.index]
    }
}
