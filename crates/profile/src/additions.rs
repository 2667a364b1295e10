//! What events have gained since format 1.
//!
//! An addition is a number and a list of integers, stored before its event. A reader passes over a
//! number that it does not know, and over integers beyond those that it expects. So a new field
//! needs no new format, provided that events make sense without it: give it the next number, and a
//! line in each of [`write`] and [`apply`]. A number is never reused.

use enclavelab_events::{Event, MappedReads, Visits};

use crate::trace;

const VISITS: u64 = 0;
const TRACE: u64 = 1;
const MAPPED_READS: u64 = 2;

/// Passes each of the event's additions to `put`.
#[inline]
pub fn write(event: &Event, mut put: impl FnMut(u64, &[u64])) {
    let Event::Pages { pages, .. } = event else {
        return;
    };
    if let Some(visits) = pages.visits {
        let Visits {
            at_edge,
            edge_writes,
            scattered_writes,
        } = visits;
        put(VISITS, &[at_edge, edge_writes, scattered_writes]);
    }
    if !pages.trace.is_empty() {
        put(TRACE, &trace::encode(&pages.trace));
    }
    if pages.mapped_reads != MappedReads::default() {
        let MappedReads { faults, bytes } = pages.mapped_reads;
        put(MAPPED_READS, &[faults, bytes]);
    }
}

/// `None` if the addition is a known one, and not valid.
pub fn apply(event: &mut Event, number: u64, values: &[u64]) -> Option<()> {
    let Event::Pages { pages, .. } = event else {
        return Some(());
    };
    if number == TRACE {
        pages.trace = trace::decode(values)?;
    }
    if number == MAPPED_READS {
        let &[faults, bytes] = values.first_chunk()?;
        pages.mapped_reads = MappedReads { faults, bytes };
    }
    if number == VISITS {
        let &[at_edge, edge_writes, scattered_writes] = values.first_chunk()?;
        pages.visits = Some(Visits {
            at_edge,
            edge_writes,
            scattered_writes,
        });
    }
    Some(())
}
