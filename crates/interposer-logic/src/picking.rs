//! Which events have their stack sampled, and how many each stands for.
//!
//! The events of one site are cut into runs, and one event of each run is picked at random, with
//! the run's length as its weight. So no rhythm of the program's can bias the sums. Runs are one
//! event long at first, and grow with the number of events so far.

use core::cell::Cell;

/// A site is sampled this often each time that its count grows by a factor of e.
const FOR_A_SITE: u64 = 16;
/// And the busy sites together this often, which puts a share's standard error near one point.
const FOR_THE_JOB: u64 = 1024;
const SITES: usize = 512;
const PROBES: usize = 4;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// What a run's length depends on, besides its site's count.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The job's events of this kind so far.
    pub events: u64,
    pub shortest_run: u64,
    pub longest_run: u64,
    /// The event is worth this many ordinary ones, and so is that much more likely to be picked.
    pub worth: u64,
    /// How many times all sampling is halved.
    pub halvings: u32,
}

impl Pace {
    fn run(&self, seen: u32) -> u32 {
        let usual = (u64::from(seen) / FOR_A_SITE).min(self.events / FOR_THE_JOB);
        let run = (usual.min(self.longest_run) / self.worth).max(self.shortest_run);
        (run << self.halvings).min(1 << 30) as u32
    }
}

/// SplitMix64. Any value is a seed.
#[derive(Default)]
pub struct Dice(pub Cell<u64>);

impl Dice {
    fn below(&self, limit: u32) -> u32 {
        self.0.set(self.0.get().wrapping_add(GOLDEN));
        let mut bits = self.0.get();
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits >> 32) * u64::from(limit)) >> 32) as u32
    }
}

/// One site's runs. All zeros is a site with no events yet.
#[derive(Default)]
pub struct Runs {
    /// Events to let pass before the next pick.
    pub skip: Cell<u32>,
    seen: Cell<u32>,
    /// The length of that pick's run, and how much of it comes after the pick.
    length: Cell<u32>,
    rest: Cell<u32>,
}

impl Runs {
    /// Counts an event, and gives its weight if it is picked.
    pub fn pick(&self, pace: Pace, dice: &Dice) -> Option<u32> {
        if self.length.get() == 0 {
            self.rest.set(0);
            self.begin(pace, dice);
        }
        if self.passes() {
            return None;
        }
        let weight = self.length.get();
        self.seen.set(self.seen.get().saturating_add(weight));
        self.begin(pace, dice);
        Some(weight)
    }

    /// Drops the run in progress.
    pub fn restart(&self) {
        self.length.set(0);
    }

    #[inline(always)]
    fn passes(&self) -> bool {
        let left = self.skip.get().checked_sub(1);
        left.map(|left| self.skip.set(left)).is_some()
    }

    fn begin(&self, pace: Pace, dice: &Dice) {
        let length = pace.run(self.seen.get());
        let before = dice.below(length);
        self.skip
            .set(self.rest.replace(length - 1 - before) + before);
        self.length.set(length);
    }
}

/// What tells one site's events from another's.
#[derive(Clone, Copy)]
pub struct Key(u32);

impl Key {
    #[inline(always)]
    pub fn of(parts: [u64; 3]) -> Self {
        let mix = |hash: u64, part: &u64| (hash.rotate_left(29) ^ part).wrapping_mul(GOLDEN);
        Self((parts.iter().fold(0, mix) >> 32) as u32)
    }
}

/// The runs of a thread's sites. All zeros is empty.
pub struct Sites([(Cell<u32>, Runs); SITES]);

impl Sites {
    #[inline(always)]
    fn near(&self, key: Key) -> impl Iterator<Item = &(Cell<u32>, Runs)> {
        (0..PROBES).map(move |probe| &self.0[((key.0 >> 16) as usize + probe) % SITES])
    }

    #[inline(always)]
    fn find(&self, key: Key) -> Option<&Runs> {
        let found = self.near(key).find(|(tag, _)| tag.get() == key.0);
        found.map(|(_, runs)| runs)
    }

    /// Counts an event if it is known not to be picked. Any other must be given to [`Sites::runs`].
    #[inline(always)]
    pub fn passes(&self, key: Key) -> bool {
        self.find(key).is_some_and(Runs::passes)
    }

    /// A new site takes the place of a quiet one, and goes on from its count. So a program with
    /// endless sites is still sampled less and less.
    pub fn runs(&self, key: Key) -> &Runs {
        self.find(key).unwrap_or_else(|| {
            let quietest = self.near(key).min_by_key(|(_, runs)| runs.seen.get());
            let (tag, runs) = quietest.unwrap_or(&self.0[0]);
            tag.set(key.0);
            runs.restart();
            runs
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// The picks, as the event's index and its weight.
    fn picks(seed: u64, count: u64, site: impl Fn(u64) -> u64) -> Vec<(u64, u32)> {
        let sites = Sites(core::array::from_fn(|_| Default::default()));
        let (dice, mut events) = (Dice(Cell::new(seed)), 0);
        let pick = |index| {
            let key = Some(Key::of([1, site(index), 0])).filter(|&key| !sites.passes(key))?;
            let pace = Pace {
                events,
                shortest_run: 1,
                longest_run: 256,
                worth: 1,
                halvings: 0,
            };
            let weight = sites.runs(key).pick(pace, &dice)?;
            events += u64::from(weight);
            Some((index, weight))
        };
        (0..count).filter_map(pick).collect()
    }

    fn sum(picks: &[(u64, u32)], counts: impl Fn(u64) -> bool) -> f64 {
        let counted = picks.iter().filter(|(index, _)| counts(*index));
        counted.map(|&(_, weight)| f64::from(weight)).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]

        #[test]
        fn callers_that_take_turns_at_one_site_get_their_shares(seed: u64, turn in 0..8u32) {
            let picks = picks(seed, 200_000, |_| 7);
            prop_assert!(picks.len() < 8000);
            prop_assert!((sum(&picks, |_| true) - 200_000.0).abs() < 256.0);
            let share = sum(&picks, |index| (index >> turn) % 4 == 0) / 200_000.0;
            prop_assert!((share - 0.25).abs() < 0.04, "{share}");
        }

        #[test]
        fn a_rare_site_among_busy_ones_is_counted_exactly(seed: u64) {
            let is_rare = |index| index % 20_000 == 19_999;
            let picks = picks(seed, 200_000, |index| if is_rare(index) { 99 } else { index % 40 });
            let rare = picks.iter().filter(|(index, _)| is_rare(*index));
            prop_assert_eq!(rare.map(|pick| pick.1).collect::<Vec<_>>(), [1; 10]);
        }

        #[test]
        fn endless_sites_are_thinned_and_still_add_up(seed: u64) {
            let picks = picks(seed, 200_000, |index| index);
            prop_assert!(picks.len() < 60_000, "{}", picks.len());
            prop_assert!((sum(&picks, |_| true) / 200_000.0 - 1.0).abs() < 0.03);
        }
    }
}
