//! From sampled events to figures for each stack that add up to those of all the events.
//!
//! Events are grouped by kind, and each of their figures by its sign and size, so that a rare dear
//! event is never blamed on the stacks of cheap ones. In a group, a sampled event keeps its own
//! figure. What the other events add is shared in proportion to what each sample stands for.

use enclavelab_costs::Cause;
use enclavelab_events::slot;

/// The figures of an event: nanoseconds by cause, and then these.
pub const CALLS: usize = Cause::COUNT;
pub const OCALLS: usize = CALLS + 1;
/// Counts of what sets off each of [`SCHEDULED`].
pub const TRIGGERS: usize = OCALLS + 1;
pub const FIGURES: usize = TRIGGERS + SCHEDULED.len();
/// A guest's costs that only a simulation of its scheduler prices.
pub const SCHEDULED: [Cause; 4] = [
    Cause::WakeUps,
    Cause::CrossWakes,
    Cause::Timers,
    Cause::Notifications,
];

pub type Figures = [f64; FIGURES];

/// Sizes of each sign. One is 16 times the one before.
const SIZES: usize = 10;
/// Samples of calls stand for at most this many times what their weights say. Any more is from
/// code that was not sampled.
const MOST_STRETCH: f64 = 4.0;

/// A kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum What {
    ClockRead,
    FirstTouch,
    Reuse,
    Syscall(u16),
}

impl What {
    fn index(self) -> usize {
        match self {
            What::ClockRead => 0,
            What::FirstTouch => 1,
            What::Reuse => 2,
            What::Syscall(number) => 3 + usize::from(number),
        }
    }

    /// Accesses are estimates themselves, and are extrapolated while the sampler rests.
    fn is_counted(self) -> bool {
        !matches!(self, What::FirstTouch | What::Reuse)
    }

    /// Only a syscall has a price of its own. The others have the mean of several.
    #[inline]
    fn group(self, figure: usize, each: f64) -> usize {
        let size = match self {
            What::Syscall(_) => ((each.abs() as u64 | 1).ilog2() as usize / 4).min(SIZES - 1),
            _ => 0,
        };
        (figure * SIZES + size) * 2 + usize::from(each < 0.0)
    }
}

/// The figures of sampled events, and of the further events that they stand for.
#[derive(Clone, Copy, Default)]
struct Claim {
    own: f64,
    further: f64,
}

#[derive(Clone, Copy, Default)]
struct Group {
    total: f64,
    claimed: Claim,
}

/// What the samples of one stack claim, by group.
#[derive(Default)]
pub struct Claims {
    by_group: Vec<(usize, Claim)>,
    pub samples: u64,
    /// Of the added time, before it is scaled.
    weighted_ns: f64,
    variance: f64,
}

impl Claims {
    /// The standard error of the added time, as a share of it.
    pub fn relative_error(&self) -> f64 {
        self.variance.sqrt() / self.weighted_ns.max(f64::MIN_POSITIVE)
    }
}

#[derive(Default)]
pub struct Strata {
    /// By kind of event.
    groups: Vec<Vec<Group>>,
}

impl Strata {
    #[inline]
    fn of(&mut self, what: What) -> &mut [Group] {
        let groups = slot(&mut self.groups, what.index());
        if groups.is_empty() {
            groups.resize(FIGURES * SIZES * 2, Group::default());
        }
        groups
    }

    /// Counts `times` like events, whether they were sampled or not.
    #[inline]
    pub fn count(&mut self, what: What, each: &Figures, times: f64) {
        let groups = self.of(what);
        for (figure, each) in used(each) {
            groups[what.group(figure, each)].total += each * times;
        }
    }

    pub fn claim(&mut self, what: What, each: &Figures, weight: f64, claims: &mut Claims) {
        let (groups, own) = (self.of(what), f64::from(what.is_counted()));
        for (figure, each) in used(each) {
            let group = what.group(figure, each);
            let known = claims.by_group.iter().position(|(at, _)| *at == group);
            let place = known.unwrap_or_else(|| {
                claims.by_group.push((group, Claim::default()));
                claims.by_group.len() - 1
            });
            for claim in [&mut claims.by_group[place].1, &mut groups[group].claimed] {
                claim.own += each * own;
                claim.further += each * (weight - own);
            }
        }
        let ns = each[..Cause::COUNT].iter().sum::<f64>().abs();
        claims.samples += 1;
        claims.weighted_ns += weight * ns;
        claims.variance += weight * (weight - own) * ns * ns;
    }

    /// A stack's part of the totals, once every event has been counted.
    pub fn settle(&self, what: What, claims: &Claims) -> Figures {
        let mut figures = [0.0; FIGURES];
        for &(group, claim) in &claims.by_group {
            let Group { total, claimed } = self.groups[what.index()][group];
            let ratio = |part: f64, whole: f64| if whole == 0.0 { 0.0 } else { part / whole };
            let mut stretch = ratio(total - claimed.own, claimed.further).max(0.0);
            if what.is_counted() {
                stretch = stretch.min(MOST_STRETCH);
            }
            figures[group / (SIZES * 2)] +=
                claim.own * ratio(total, claimed.own).min(1.0) + claim.further * stretch;
        }
        figures
    }

    /// Of all the events that were counted.
    pub fn totals(&self) -> Figures {
        let mut figures = [0.0; FIGURES];
        for (at, group) in self.groups.iter().flat_map(|of| of.iter().enumerate()) {
            figures[at / (SIZES * 2)] += group.total;
        }
        figures
    }
}

#[inline(always)]
fn used(figures: &Figures) -> impl Iterator<Item = (usize, f64)> {
    let figures = figures.iter().copied().enumerate();
    figures.filter(|&(_, each)| each != 0.0)
}
