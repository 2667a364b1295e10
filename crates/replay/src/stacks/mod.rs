//! Prices a profile's sampled stacks, in one pass with no simulation.
//!
//! A syscall, a mapping, a fork or a clock read belongs to the stack that made it. Zeroing and
//! adding pages belong to the stacks that first touched pages. Paging, and cache and TLB misses,
//! belong to those that used a page again after too long. In a guest, waking a vCPU belongs to the
//! calls that slept, in equal parts for each kind of sleep, and notifying the network device to
//! the calls that sent, by their packets.

mod events;
mod strata;

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use enclavelab_costs::Cause;
use enclavelab_events::Sysno;
use enclavelab_profile::{Reader, Sample};
use serde::Serialize;

use crate::batch::{Folded, Item};
use crate::{Error, Model, Progress};
use events::{Key, Pass};
use strata::{CALLS, Figures, OCALLS, SCHEDULED, TRIGGERS, What};

const PROGRESS_EVENTS: u64 = 1 << 16;

/// Figures by the name of a cause. Those that are 0 are left out.
pub type ByCause = BTreeMap<&'static str, f64>;

#[derive(Clone, Debug, Default, Serialize)]
pub struct PricedStacks {
    pub uses: Vec<Use>,
    /// Those of all the events, sampled or not.
    pub triggers: ByCause,
}

/// The like events of one stack. Its figures are estimates for all of them, sampled or not.
#[derive(Clone, Debug, Serialize)]
pub struct Use {
    pub stack: u32,
    /// A syscall's name, `clock read` or `page access`.
    pub event: String,
    /// These are the call's, with its bytes rounded up to a power of two.
    pub path: u32,
    pub kind: String,
    pub detail: u32,
    pub errno: u16,
    pub bytes: u64,
    pub calls: f64,
    pub ocalls: f64,
    pub added_ns: ByCause,
    /// In a guest, the sleeps and packets that set off the costs that only a simulation prices.
    pub triggers: ByCause,
    pub samples: u64,
    /// The standard error of the added time, as a share of it.
    pub relative_error: f64,
}

/// Covers what the bill does, or with `whole` start-up and all that is outside the window too.
/// `folded` must have been made of the same profile, with the same mounts.
pub fn price<R: Read + Seek>(
    mut reader: Reader<R>,
    folded: Option<&Folded>,
    model: &Model,
    whole: bool,
    progress: Progress,
) -> Result<PricedStacks, Error> {
    let mut pass = Pass::new(model, reader.summary(), whole);
    match folded {
        Some(folded) => follow_items(&mut pass, folded, progress)?,
        None => follow_events(&mut pass, &mut reader, progress)?,
    }
    let uses = pass.claims.iter().map(|(key, claims)| {
        let figures = pass.strata.settle(key.what, claims);
        Use {
            stack: key.stack,
            event: name(key),
            path: key.path,
            kind: format!("{:?}", key.kind()).to_lowercase(),
            detail: key.detail,
            errno: key.errno,
            bytes: key.bytes,
            calls: figures[CALLS],
            ocalls: figures[OCALLS],
            added_ns: by_cause(&Cause::ALL, &figures),
            triggers: triggers(&figures),
            samples: claims.samples,
            relative_error: claims.relative_error(),
        }
    });
    Ok(PricedStacks {
        uses: uses.collect(),
        triggers: triggers(&pass.strata.totals()),
    })
}

fn follow_events<R: Read + Seek>(
    pass: &mut Pass,
    reader: &mut Reader<R>,
    progress: Progress,
) -> Result<(), Error> {
    let Some((_, samples)) = reader.stacks()? else {
        return Ok(());
    };
    let (mut samples, mut here) = (&samples[..], Vec::new());
    while !pass.is_over {
        let index = reader.events_read();
        check(index, reader.summary().events, progress)?;
        take(&mut samples, index, &mut here);
        if let Some((thread, call, timing)) = reader.next_call() {
            pass.call(thread, &call, &timing, 1, &here)?;
        } else if let Some(event) = reader.next_event()? {
            pass.event(&event, &here)?;
        } else {
            break;
        }
    }
    Ok(())
}

fn follow_items(pass: &mut Pass, folded: &Folded, progress: Progress) -> Result<(), Error> {
    let (mut samples, mut here) = (&folded.samples[..], Vec::new());
    for (index, item) in folded.items.iter().enumerate() {
        check(index as u64, folded.items.len() as u64, progress)?;
        match item {
            _ if pass.is_over => break,
            Item::Event(event) => {
                take(&mut samples, [index, 0, 0], &mut here);
                pass.event(event, &here)?;
            }
            Item::Run { thread, calls } => {
                for (place, (call, sums)) in calls.iter().enumerate() {
                    for (rank, sum) in sums.iter().enumerate() {
                        take(&mut samples, [index, place, rank], &mut here);
                        pass.call(*thread, call, &sum.timing(), sum.calls, &here)?;
                    }
                }
            }
        }
    }
    Ok(())
}

/// Moves those of the `samples` that are at this place to `here`.
#[inline(always)]
fn take<P: PartialEq>(samples: &mut &[(P, Sample)], place: P, here: &mut Vec<Sample>) {
    here.clear();
    while let Some(((at, sample), rest)) = samples.split_first()
        && *at == place
    {
        here.push(*sample);
        *samples = rest;
    }
}

#[inline(always)]
fn check(done: u64, all: u64, progress: Progress) -> Result<(), Error> {
    match done.is_multiple_of(PROGRESS_EVENTS) && !progress(done as f64 / all.max(1) as f64) {
        true => Err(Error::Interrupted),
        false => Ok(()),
    }
}

fn name(key: &Key) -> String {
    match key.what {
        What::ClockRead => "clock read".into(),
        What::FirstTouch | What::Reuse => "page access".into(),
        What::Syscall(number) => Sysno::new(number.into())
            .map_or_else(|| format!("syscall {number}"), |sysno| sysno.name().into()),
    }
}

fn triggers(figures: &Figures) -> ByCause {
    by_cause(&SCHEDULED, &figures[TRIGGERS..])
}

fn by_cause(causes: &[Cause], figures: &[f64]) -> ByCause {
    let named = causes.iter().zip(figures);
    let named = named.map(|(cause, &figure)| (cause.name(), figure));
    named.filter(|&(_, figure)| figure != 0.0).collect()
}
