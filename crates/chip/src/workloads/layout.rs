//! Gives out the addresses of a workload's code and buffers.

use enclavelab_events::PAGE_BYTES;
use fastrand::Rng;

use crate::Error;
use crate::program::{Address, PRIVATE, Setup, Span, private};

const ARRIVAL_BYTES: u64 = 1 << 29;

/// Buffers lie one after another, and no two share a cache line.
pub struct Layout {
    next: Address,
    line_bytes: u64,
}

impl Layout {
    pub fn new(setup: &Setup) -> Self {
        Layout {
            next: PAGE_BYTES,
            line_bytes: setup.line_bytes,
        }
    }

    /// For the buffers that only this worker and its responder use.
    pub fn private(setup: &Setup, worker: usize) -> Self {
        Layout {
            next: private(worker, setup.line_bytes),
            ..Layout::new(setup)
        }
    }

    pub fn take(&mut self, bytes: u64) -> Span {
        let start = self.next.next_multiple_of(self.line_bytes);
        self.next = start + bytes;
        Span::new(start, bytes)
    }

    pub fn table(&mut self, entries: u64, bytes: u64) -> Table {
        let stride = bytes.next_multiple_of(self.line_bytes);
        Table {
            first: Span::new(self.take(entries * stride).start, bytes),
            stride,
            entries,
        }
    }

    /// Where requests of this size arrive: so many places that no cache still holds the next.
    pub fn arrivals(&mut self, bytes: u64) -> Table {
        self.table(
            ARRIVAL_BYTES / bytes.next_multiple_of(self.line_bytes),
            bytes,
        )
    }

    /// Refuses a layout that reaches the workers' own regions, and blames `key`.
    pub fn check(&self, key: &str) -> Result<(), Error> {
        if self.next > PRIVATE {
            return Err(Error::setting(key, "needs more than 1 TiB of memory"));
        }
        Ok(())
    }
}

/// Buffers of one size.
#[derive(Clone, Copy)]
pub struct Table {
    first: Span,
    stride: u64,
    pub entries: u64,
}

impl Table {
    pub fn any(self, random: &mut Rng) -> Span {
        self.entry(random.u64(..self.entries))
    }

    pub fn entry(self, index: u64) -> Span {
        Span::new(self.first.start + index * self.stride, self.first.bytes)
    }
}

/// The start of a buffer.
pub fn head(span: Span, bytes: u64) -> Span {
    Span::new(span.start, bytes.min(span.bytes))
}
