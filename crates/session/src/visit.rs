//! What the sampler says of a visit to a page, in the last of its notes' `args`.

use enclavelab_events::Visits;

use crate::{Record, note};

/// It began in the page's first or last cache line.
pub const AT_EDGE: u8 = 1;
pub const WRITES: u8 = 2;

/// What a [`note::FAULT`] that is a reuse, or a [`note::WRITTEN`], stands for.
pub fn counted(record: &Record) -> Visits {
    let (count, flags) = (record.args[0], record.args[5] as u8);
    let (at_edge, writes) = (flags & AT_EDGE != 0, flags & WRITES != 0);
    Visits {
        at_edge: count * u64::from(at_edge && record.number == note::FAULT),
        edge_writes: count * u64::from(at_edge && writes),
        scattered_writes: count * u64::from(!at_edge && writes),
    }
}
