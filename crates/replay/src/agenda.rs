//! The discrete-event core: a clock, and the time at which each actor is next due.
//!
//! An actor has at most one appointment, which can be moved or cancelled in place. Simulated
//! threads do that on nearly every step, so a plain heap would fill with stale entries.

/// A moment, in whatever unit the simulation counts.
pub type Time = u64;

/// A time that never comes.
pub const NEVER: Time = Time::MAX;

const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    time: Time,
    actor: u32,
}

impl Entry {
    #[inline(always)]
    fn before(&self, other: &Entry) -> bool {
        (u128::from(self.time) << 32 | u128::from(self.actor))
            < (u128::from(other.time) << 32 | u128::from(other.actor))
    }
}

/// Actors are small numbers. Those due at the same time come out in the order of their numbers.
#[derive(Default)]
pub struct Agenda {
    now: Time,
    heap: Vec<Entry>,
    /// Each actor's place in the heap.
    places: Vec<u32>,
}

impl Agenda {
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// When the next actor is due.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.heap.first().map_or(NEVER, |entry| entry.time)
    }

    #[inline]
    pub fn is_scheduled(&self, actor: usize) -> bool {
        self.places.get(actor).is_some_and(|&place| place != ABSENT)
    }

    /// Replaces the actor's appointment. A time in the past means now, and [`NEVER`] cancels.
    #[inline]
    pub fn schedule(&mut self, actor: usize, time: Time) {
        if time == NEVER {
            return self.cancel(actor);
        }
        if actor >= self.places.len() {
            self.places.resize(actor + 1, ABSENT);
        }
        let entry = Entry {
            time: time.max(self.now),
            actor: actor as u32,
        };
        match self.places[actor] {
            ABSENT => {
                self.heap.push(entry);
                self.rise(self.heap.len() - 1, entry);
            }
            place => self.replace(place as usize, entry),
        }
    }

    #[inline]
    pub fn cancel(&mut self, actor: usize) {
        if !self.is_scheduled(actor) {
            return;
        }
        let place = std::mem::replace(&mut self.places[actor], ABSENT) as usize;
        if let Some(last) = self.heap.pop()
            && place < self.heap.len()
        {
            self.replace(place, last);
        }
    }

    /// Moves the clock to the earliest appointment, and returns its actor.
    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        let first = *self.heap.first()?;
        self.now = first.time;
        self.cancel(first.actor as usize);
        Some(first.actor as usize)
    }

    /// Moves the clock to `time` if no actor is due by then. It saves the caller from scheduling
    /// itself only to be the next one out.
    #[inline]
    pub fn skip_to(&mut self, time: Time) -> bool {
        let clear = time < self.next_time();
        if clear {
            self.now = self.now.max(time);
        }
        clear
    }

    #[inline(always)]
    fn replace(&mut self, place: usize, entry: Entry) {
        if entry.before(&self.heap[place]) {
            self.rise(place, entry);
        } else {
            self.sink(place, entry);
        }
    }

    #[inline(always)]
    fn rise(&mut self, mut place: usize, entry: Entry) {
        while place > 0 && entry.before(&self.heap[(place - 1) / 2]) {
            self.put(place, self.heap[(place - 1) / 2]);
            place = (place - 1) / 2;
        }
        self.put(place, entry);
    }

    #[inline(always)]
    fn sink(&mut self, mut place: usize, entry: Entry) {
        loop {
            let mut child = 2 * place + 1;
            if child + 1 < self.heap.len() {
                child += usize::from(self.heap[child + 1].before(&self.heap[child]));
            }
            if child >= self.heap.len() || !self.heap[child].before(&entry) {
                return self.put(place, entry);
            }
            self.put(place, self.heap[child]);
            place = child;
        }
    }

    #[inline(always)]
    fn put(&mut self, place: usize, entry: Entry) {
        self.heap[place] = entry;
        self.places[entry.actor as usize] = place as u32;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_clock_skips_only_over_empty_time() {
        let mut agenda = Agenda::default();
        agenda.schedule(0, 10);
        assert!(agenda.skip_to(9));
        assert!(!agenda.skip_to(10));
        assert_eq!(agenda.now(), 9);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_sorted_list(
            steps in prop::collection::vec((0..4u8, 0..12usize, 0..50u64), 0..200)
        ) {
            let (mut agenda, mut due) = (Agenda::default(), BTreeMap::new());
            for (action, actor, delay) in steps {
                match action {
                    0 => {
                        agenda.cancel(actor);
                        due.remove(&actor);
                    }
                    1 => {
                        let first = due.iter().map(|(&actor, &time)| (time, actor)).min();
                        prop_assert_eq!(agenda.pop().map(|actor| (agenda.now(), actor)), first);
                        first.map(|(_, actor)| due.remove(&actor));
                    }
                    _ => {
                        agenda.schedule(actor, agenda.now() + delay);
                        due.insert(actor, agenda.now() + delay);
                    }
                }
            }
        }
    }
}
