//! The requests that a simulation deals to a stage, in a seeded order or the recorded one.
//!
//! Dealing takes no account of operations, so one of several requests varies more than one with a
//! fixed script does. The work of a listener, or of a helper that writes no replies, cannot be
//! traced to requests. Each gets about the mean of it, and all before the reply.

use enclavelab_costs::Settings;

use super::sample::{Part, Request};
use super::stages::Stage;
use crate::pricing::Demand;

/// Work that cannot be traced to single requests varies by this much either way, or threads would
/// keep in step as real ones never do.
const VARIATION: f64 = 0.3;

/// Any whole round of it has exactly the stage's mean demand, however uneven the requests.
pub struct Deck {
    cards: Vec<Request>,
    next: usize,
}

impl Deck {
    /// With `in_runs`, heavy requests stay together if they were recorded so.
    pub fn new(stage: &Stage, size: usize, settings: &Settings, seed: u64, in_runs: bool) -> Self {
        let mean = Part {
            demand: stage.request,
            slept: stage.sleeps,
            sleep_ns: stage.sleeps * stage.sleep_ns,
        };
        let mut cards = match stage.kinds.is_empty() {
            true => varied(mean, size),
            false => fitted(quantiles(&stage.kinds, size), mean),
        };
        for part in cards.iter_mut().flat_map(|card| &mut card.0) {
            part.demand = part.demand.under(settings, false);
        }
        match in_runs.then(|| stage.order.places(size)).flatten() {
            Some(places) => {
                for (card, place) in cards.clone().into_iter().zip(places) {
                    cards[place] = card;
                }
            }
            None => fastrand::Rng::with_seed(seed).shuffle(&mut cards),
        }
        Self { cards, next: 0 }
    }

    pub fn deal(&mut self) -> &Request {
        self.next = (self.next + 1) % self.cards.len();
        &self.cards[self.next]
    }
}

fn varied(mean: Part, size: usize) -> Vec<Request> {
    let card = |index| {
        let factor = 1.0 + VARIATION * ((2 * index + 1) as f64 / size as f64 - 1.0);
        let demand = Demand {
            calls: mean.demand.calls,
            sends: mean.demand.sends,
            load_sends: mean.demand.load_sends,
            device_waits: mean.demand.device_waits,
            ..mean.demand * factor
        };
        Request([Part { demand, ..mean }, Part::default()])
    };
    (0..size).map(card).collect()
}

/// The means of `size` equal shares of the requests, from the lightest to the heaviest.
fn quantiles(kinds: &[(f64, Request)], size: usize) -> Vec<Request> {
    let total: f64 = kinds.iter().map(|(count, _)| count).sum();
    let mut cards = vec![Request::default(); size];
    let mut start = 0.0;
    for &(count, request) in kinds {
        let end = start + count / total * size as f64;
        let covered = cards.iter_mut().enumerate().take(end.ceil() as usize);
        for (index, card) in covered.skip(start as usize) {
            let share = end.min(index as f64 + 1.0) - start.max(index as f64);
            *card = *card + request * share;
        }
        start = end;
    }
    cards
}

/// Scales each of the cards' figures so that its mean is the stage's, which also holds the work
/// that belongs to no one request, such as paging.
fn fitted(mut cards: Vec<Request>, mut mean: Part) -> Vec<Request> {
    let figures: [fn(&mut Part) -> &mut f64; 10] = [
        |part| &mut part.demand.own_ns,
        |part| &mut part.demand.locked_ns,
        |part| &mut part.demand.engine_ns,
        |part| &mut part.demand.calls,
        |part| &mut part.demand.host_ns,
        |part| &mut part.demand.exit_ns,
        |part| &mut part.demand.sends,
        |part| &mut part.demand.load_sends,
        |part| &mut part.demand.device_waits,
        |part| &mut part.sleep_ns,
    ];
    let size = cards.len() as f64;
    for figure in figures {
        let wanted = *figure(&mut mean);
        let parts = cards.iter_mut().flat_map(|card| &mut card.0);
        let found = parts.map(|part| *figure(part)).sum::<f64>() / size;
        for Request([before, after]) in &mut cards {
            if found > 0.0 {
                *figure(before) *= wanted / found;
                *figure(after) *= wanted / found;
            } else {
                *figure(before) = wanted;
            }
        }
    }
    if cards
        .iter()
        .flat_map(|card| card.0)
        .all(|part| part.slept == 0.0)
    {
        for Request([before, _]) in &mut cards {
            before.slept = mean.slept;
        }
    }
    cards
}
