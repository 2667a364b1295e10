//! From visits to pages, to the cache lines that they miss and that they leave dirty.
//!
//! Without hardware counters, where a visit began says how many lines it missed. One that began in
//! a page's first or last line is a scan and misses all 64, unless it was too brief for that. Any
//! other misses one line.
//!
//! A visit at an edge is therefore charged for the whole page, and if it writes, for writing all of
//! it. That overcharges page-aligned records on SGX1. Stores that bypass the cache are charged as
//! ordinary ones.

use enclavelab_events::{PAGE_BYTES, Pages, Visits};

use crate::{Settings, Stretch, misses};

pub(crate) const LINE_BYTES: f64 = 64.0;
pub(crate) const LINES_PER_PAGE: f64 = PAGE_BYTES as f64 / LINE_BYTES;
/// A lone miss takes as long as a scan takes for this many lines. No scan gets through a page in
/// less than twice that.
const LONE_MISS_LINES: f64 = 16.0;
/// Random visits that begin in a page's first or last line, for each one that begins elsewhere.
const EDGES_BY_CHANCE: f64 = 2.0 / (LINES_PER_PAGE - 2.0);
/// How much of an unmet expectation of such visits carries over to the next event.
const CHANCE_KEPT: f64 = 0.99;

/// Lines that missed the last-level cache, and lines that were later written back from it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lines {
    /// Among their neighbours.
    pub scanned: f64,
    pub scanned_writes: f64,
    /// Each by itself.
    pub lone: f64,
    pub lone_writes: f64,
}

impl Lines {
    pub fn missed(&self) -> f64 {
        self.scanned + self.lone
    }

    /// With the misses that hardware counted in place of the estimate.
    fn counted(self, missed: f64) -> Self {
        let lone = self.lone.min(missed);
        let scanned = missed - lone;
        Self {
            scanned,
            scanned_writes: self.scanned_writes * scanned / self.scanned.max(scanned).max(1.0),
            lone,
            lone_writes: self.lone_writes * lone / self.lone.max(1.0),
        }
    }
}

/// How long the visits to cold pages were: the lines that a scan would fetch in that time, and
/// from 0 to 1, how far that is beyond a lone miss.
pub(crate) fn length(settings: &Settings, user_ns: u64, cold_pages: f64) -> (f64, f64) {
    let scanned = settings.native_ns(user_ns) / settings.scan_line_ns;
    let each = (scanned / cold_pages.max(1.0)).clamp(1.0, LINES_PER_PAGE);
    (each, (each / LONE_MISS_LINES - 1.0).clamp(0.0, 1.0))
}

/// An event may hold a single sample, or a write that follows an earlier event's read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimator {
    /// Visits and writes at an edge that chance still owes.
    owed: [f64; 2],
    /// At the latest visits: the share that were cold, and the lines of each at an edge.
    cold_share: f64,
    edge_lines: f64,
}

impl Estimator {
    pub fn lines(&mut self, settings: &Settings, pages: &Pages, stretch: Stretch) -> Lines {
        let cold_pages = misses(&pages.reuses, settings.llc_bytes / PAGE_BYTES);
        let lines = match pages.visits {
            Some(visits) => {
                let all = misses(&pages.reuses, 0);
                if all > 0.0 {
                    self.cold_share = cold_pages / all;
                }
                self.by_place(settings, visits, all, stretch.user_ns)
            }
            None => by_time(settings, cold_pages, stretch.user_ns),
        };
        (stretch.cache_misses).map_or(lines, |missed| lines.counted(missed))
    }

    /// A scan enters each page at an edge. So does one record in a page's worth of records, which
    /// therefore stands for the lines of the others.
    fn by_place(&mut self, settings: &Settings, visits: Visits, all: f64, user_ns: u64) -> Lines {
        let at_edge = (visits.at_edge as f64).min(all);
        let scans = beyond_chance(&mut self.owed[0], at_edge, all - at_edge);
        if scans > 0.0 {
            // Too brief for any scan, so it touches only the first line of each page.
            let lone_miss_ns = LONE_MISS_LINES * settings.scan_line_ns;
            let whole = (2.0 * user_ns as f64 / scans / lone_miss_ns - 1.0).clamp(0.0, 1.0);
            self.edge_lines = 1.0 + whole * (LINES_PER_PAGE - 1.0);
        }
        let (edge, scattered) = (visits.edge_writes as f64, visits.scattered_writes as f64);
        let scan_writes = beyond_chance(&mut self.owed[1], edge, scattered);
        let further = (self.edge_lines - 1.0).max(0.0) * self.cold_share;
        let whole = further / (LINES_PER_PAGE - 1.0);
        Lines {
            scanned: scans * (further + whole),
            scanned_writes: scan_writes * (further + whole),
            lone: all * self.cold_share - scans * whole,
            lone_writes: (edge + scattered) * self.cold_share - scan_writes * whole,
        }
    }
}

fn beyond_chance(owed: &mut f64, at_edge: f64, elsewhere: f64) -> f64 {
    let excess = at_edge - elsewhere * EDGES_BY_CHANCE - *owed;
    *owed = (-excess).max(0.0) * CHANCE_KEPT;
    excess.max(0.0)
}

/// For a profile that says neither where visits began nor whether they wrote. No more can have
/// been missed than a scan would fetch in the same time, and a brief visit is a lone miss.
fn by_time(settings: &Settings, cold_pages: f64, user_ns: u64) -> Lines {
    let (each, lingering) = length(settings, user_ns, cold_pages);
    let (scanned, lone) = (
        cold_pages * lingering * each,
        cold_pages * (1.0 - lingering),
    );
    Lines {
        scanned,
        scanned_writes: scanned * settings.write_share,
        lone,
        lone_writes: lone * settings.write_share,
    }
}
