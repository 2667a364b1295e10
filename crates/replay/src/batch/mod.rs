//! Replays a profile event by event, keeping the order of wake-ups.
//!
//! Time spent waiting for another thread is not copied but arises again. Waits for timers, disks
//! and the outside world last as long as they did. Recorded preemption is dropped.
//!
//! Only syscalls show that threads depend on each other. Spin locks, and locks that were free in
//! the recording, are not seen. Polling with a timer is replayed as recorded, and does not
//! lengthen. Work stays with the thread that did it, where a real pool would share it out anew.

mod folded;
mod reading;
mod reaping;
mod team;
mod threads;

use std::io::{Read, Seek};
use std::sync::Arc;

use enclavelab_profile::Reader;
use serde::Serialize;

use crate::calling::Staffing;
use crate::engine::Engine;
use crate::{Bill, Error, Model, Overhead, Progress};
pub use folded::Folded;
pub(crate) use folded::Item;
pub(crate) use reading::LONGEST_LOADING_NS;
pub use team::Team;
use threads::Trace;

/// How far the fastest thread may get ahead of the slowest, in events. It bounds the memory used.
pub const LOOKAHEAD_EVENTS: usize = 1 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Replay {
    pub elapsed_ns: u64,
    pub overhead: Overhead,
    pub bill: Bill,
    pub team: Team,
}

pub fn replay<R: Read + Seek>(
    reader: Reader<R>,
    model: &Model,
    progress: Progress,
) -> Result<Replay, Error> {
    replay_within(LOOKAHEAD_EVENTS, reader, model, progress)
}

/// [`replay`] from `folded`, which was made of the same profile, if the model allows it.
pub fn replay_folded<R: Read + Seek>(
    reader: Reader<R>,
    folded: &Arc<Folded>,
    model: &Model,
    progress: Progress,
) -> Result<Replay, Error> {
    let folded = Folded::suits(model, reader.summary()).then(|| folded.clone());
    run(
        Trace::new(reader, folded, model, LOOKAHEAD_EVENTS),
        model,
        progress,
    )
}

/// [`replay`] with another limit than [`LOOKAHEAD_EVENTS`].
pub fn replay_within<R: Read + Seek>(
    lookahead_events: usize,
    reader: Reader<R>,
    model: &Model,
    progress: Progress,
) -> Result<Replay, Error> {
    run(
        Trace::new(reader, None, model, lookahead_events.max(1)),
        model,
        progress,
    )
}

fn run<R: Read + Seek>(
    mut trace: Trace<R>,
    model: &Model,
    progress: Progress,
) -> Result<Replay, Error> {
    let summary = trace.reader.summary().clone();
    let (threads, processes) = (summary.sizing.peak_threads, summary.sizing.peak_processes);
    let in_one_enclave = model.peak_in_one_enclave(&summary, threads.into(), |process| {
        process.peak_threads.into()
    });
    let staffing = Staffing {
        in_one_enclave: in_one_enclave.clamp(1, u32::MAX.into()) as u32,
        in_all: (threads.saturating_add(processes.saturating_sub(1))).min(summary.threads),
        parked: 0,
    };
    let mut engine = Engine::new(&model.resolved(&summary), staffing)?;
    trace.read_on(0, &mut engine.orders)?;
    engine.run(&mut trace, progress)?;
    let overhead = engine.overhead();
    let team = trace.tally.team(staffing.in_all);
    Ok(Replay {
        elapsed_ns: trace.finish_ns,
        overhead,
        bill: trace.ledger.bill(),
        team: team.in_guest(&overhead.guest, &model.settings),
    })
}
