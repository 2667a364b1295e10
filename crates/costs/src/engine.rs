//! SGX1's memory encryption engine: the lines that it moves to keep its integrity tree.
//!
//! The tree's layout is an assumption. Eight lines of data share a line of MACs and a line of
//! version counters. Above the versions are three levels of counters in memory, each an eighth of
//! the last, and a root on the chip.
//!
//! That layout, and the size and policy of the engine's cache, were checked against no description
//! of the hardware. With a cache of 64 KiB, a line of a scan takes 1.27 transfers to read and 2.80
//! to write. A lone line among 64 MiB takes 4.6 and 12.9.
//!
//! All cores share the engine, so on `skylake` a scan reads at most 3.9 GB/s and writes at most 1.8
//! GB/s, however many threads share it. That limit is an assumption too. `engine_transfer_ns` is
//! fitted to one thread that only reads, which cannot tell a busy engine from a slow answer. If
//! part of that time is latency, which threads can overlap, then several memory-bound threads run
//! faster than predicted, perhaps beyond the range. The fit sets the cost of memory for every run
//! on SGX1 whose data outgrows the last-level cache, and `teebench-PHT-cache-fit` is the only close
//! check of what it implies for writes and threads.
//!
//! A page's first touch, the runtime's own copies and EPC paging take none of the engine's time.

use crate::Settings;
use crate::lines::{LINE_BYTES, Lines};

/// The data that one line of each level covers, from the top: three of counters, then the
/// versions and the MACs.
const COVERED_BYTES: [f64; 5] = [262_144.0, 32_768.0, 4096.0, 512.0, 512.0];

impl Settings {
    /// How long these lines keep the engine busy, if they are spread over `data_bytes`.
    pub(crate) fn engine_ns(&self, lines: &Lines, data_bytes: f64) -> f64 {
        let tree_for_scan = COVERED_BYTES.iter().map(|bytes| LINE_BYTES / bytes).sum();
        let tree_for_lone = self.uncached_levels(data_bytes);
        // A miss fetches the line and its part of the tree. By the time that a dirty line is
        // evicted, the engine's cache has lost that part: it is fetched again, changed and stored.
        let transfers = |missed: f64, written: f64, tree: f64| {
            missed * (1.0 + tree) + written * (1.0 + 2.0 * tree)
        };
        let all = transfers(lines.scanned, lines.scanned_writes, tree_for_scan)
            + transfers(lines.lone, lines.lone_writes, tree_for_lone);
        all * self.engine_transfer_ns
    }

    /// The lines of the tree that a random access misses. The engine's cache keeps the upper
    /// levels first, since each of their lines is used eight times as often as one below.
    fn uncached_levels(&self, data_bytes: f64) -> f64 {
        let mut room = self.engine_cache_bytes as f64 / LINE_BYTES;
        let missed = |covered_bytes: &f64| {
            let needed = (data_bytes / covered_bytes).max(1.0);
            let kept = needed.min(room);
            room -= kept;
            1.0 - kept / needed
        };
        COVERED_BYTES.iter().map(missed).sum()
    }
}
