//! SGX1's memory encryption engine: the lines that it moves to keep its integrity tree.
//!
//! The tree's layout is an assumption. Eight lines of data share a line of MACs and a line of
//! version counters. Above the versions are three levels of counters in memory, each an eighth of
//! the last, and a root on the chip.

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
