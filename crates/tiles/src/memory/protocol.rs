//! What a miss sets off: MESI, with every message going through the line's home slice.
//!
//! States change at once, in the order of the calls. Times, in cycles, follow the messages.

use super::{Kind, Memory};
use crate::history::Loss;
use crate::l1::{State, Tag};
use crate::l2::{Entry, Holder, Holders, Slot};
use crate::network::Place;

impl Memory {
    /// `found` is the line itself for an upgrade, and otherwise what it replaces in the L1.
    #[inline(never)]
    pub(super) fn miss(
        &mut self,
        holder: Holder,
        kind: Kind,
        line: u64,
        found: Tag,
        start: u64,
    ) -> u64 {
        let cache = &mut self.caches[usize::from(holder)];
        let (place, upgrade) = (cache.place, found.line() == line);
        if upgrade {
            cache.counts.upgrades += 1;
        } else {
            cache.counts.misses[cache.history.replace(line, Loss::Evicted) & 3] += 1;
        }
        // From here the way is the new line's, whatever else this miss takes out of the set.
        *cache.front(line) = Tag::new(line, 0, State::Shared);

        let home = self.home(line);
        let arrival = self.network.send(place, home, self.network.short, start);
        if !upgrade && found != Tag::INVALID {
            self.give_back(holder, place, found, start);
        }

        self.l2_stats.accesses += 1;
        let (slot, turn, mut ready) = match self.l2.find(line) {
            Some(slot) => {
                let turn = self.l2[slot].turn(arrival);
                let queueing = &mut self.l2_stats.queueing_ps;
                *queueing = queueing.saturating_add((turn - arrival) * self.period);
                (slot, turn, turn + self.l2_cycles)
            }
            None => {
                self.caches[usize::from(holder)].counts.l2_misses += 1;
                let (slot, ready) = self.fill(line, home, arrival + self.l2_cycles);
                (slot, arrival, ready)
            }
        };
        self.l2.touch(slot);

        let Entry { count, holders, .. } = self.l2[slot];
        let state = if kind == Kind::Write {
            if count > u16::from(upgrade) {
                self.l2_stats.invalidations += u64::from(count - u16::from(upgrade));
                ready = self.recall(slot, home, Some(holder), Loss::Shared, ready);
            }
            self.l2.set_owner(slot, holder);
            State::Modified
        } else if count == 0 && kind == Kind::Read {
            self.l2.set_owner(slot, holder);
            State::Exclusive
        } else {
            if count > 0 && holders == Holders::Owner {
                ready = self.downgrade(slot, home, ready);
            }
            self.l2.add_sharer(slot, holder);
            State::Shared
        };
        *self.caches[usize::from(holder)].front(line) = Tag::new(line, slot.way, state);
        self.l2[slot].occupy(turn, ready);
        self.network.send(home, place, self.flits(!upgrade), ready)
    }

    #[inline(always)]
    fn home(&self, line: u64) -> Place {
        self.homes[self.l2.sets.home(line).0]
    }

    #[inline(always)]
    fn flits(&self, with_line: bool) -> u64 {
        if with_line {
            self.network.long
        } else {
            self.network.short
        }
    }

    /// Tells the home of an eviction from an L1. Counting sharers rules out silent ones.
    #[inline(always)]
    fn give_back(&mut self, holder: Holder, place: Place, tag: Tag, start: u64) {
        let slot = self.l2.locate(tag.line(), tag.way());
        self.l2.remove_holder(slot, holder);
        self.answer(slot, tag, place, self.home(tag.line()), start);
    }

    /// An L1's message to the home about a copy it had, with the line if it was modified.
    #[inline(always)]
    fn answer(&mut self, slot: Slot, had: Tag, place: Place, home: Place, start: u64) -> u64 {
        let modified = had.is(State::Modified);
        self.l2[slot].dirty |= modified;
        self.l2_stats.write_backs += u64::from(modified);
        self.network.send(place, home, self.flits(modified), start)
    }

    /// Brings a line from DRAM. The victim leaves meanwhile, and the request does not wait for it.
    #[inline(never)]
    fn fill(&mut self, line: u64, home: Place, start: u64) -> (Slot, u64) {
        self.l2_stats.misses += 1;
        let (controller, place) = self.dram.of(line);
        let asked = self.network.send(home, place, self.network.short, start);
        let read = self.dram.read(controller, asked);
        let ready = self.network.send(place, home, self.network.long, read);

        let slot = self.l2.victim(line);
        let mut recalled = start;
        if self.l2[slot].count > 0 {
            self.l2_stats.back_invalidations += u64::from(self.l2[slot].count);
            recalled = self.recall(slot, home, None, Loss::Included, start);
        }
        if self.l2[slot].dirty {
            let (controller, place) = self.dram.of(self.l2[slot].line);
            let arrival = self.network.send(home, place, self.network.long, recalled);
            self.dram.write(controller, arrival);
        }
        self.l2.install(slot, line);
        (slot, ready)
    }

    /// Leaves the owner a shared copy. Returns when its answer is home.
    #[inline(never)]
    fn downgrade(&mut self, slot: Slot, home: Place, start: u64) -> u64 {
        self.l2_stats.downgrades += 1;
        let Entry { line, first, .. } = self.l2[slot];
        let cache = &mut self.caches[usize::from(first)];
        let tag = cache.find(line).expect("the owner holds the line");
        let had = std::mem::replace(tag, tag.with(State::Shared));
        let (place, cycles) = (cache.place, cache.cycles);
        let told = self.network.send(home, place, self.network.short, start);
        self.answer(slot, had, place, home, told + cycles)
    }

    /// Invalidates every copy but the spared holder's. Returns when the last answer is home.
    #[inline(never)]
    fn recall(
        &mut self,
        slot: Slot,
        home: Place,
        spared: Option<Holder>,
        loss: Loss,
        start: u64,
    ) -> u64 {
        let Entry {
            line,
            count,
            holders,
            ..
        } = self.l2[slot];
        let broadcast = holders == Holders::Counted;
        if broadcast {
            self.l2_stats.broadcasts += 1;
            self.network.broadcast(home, start);
        }
        let mut done = start;
        let everyone = self.caches.len() as Holder;
        for i in 0..if broadcast { everyone } else { count } {
            let holder = if broadcast { i } else { *self.l2.name(slot, i) };
            let cache = &mut self.caches[usize::from(holder)];
            if Some(holder) != spared
                && let Some(had) = cache.invalidate(line, loss)
            {
                let (place, cycles) = (cache.place, cache.cycles);
                let told = if broadcast {
                    self.network.heard(place)
                } else {
                    self.network.send(home, place, self.network.short, start)
                };
                done = done.max(self.answer(slot, had, place, home, told + cycles));
            }
        }
        done
    }
}
