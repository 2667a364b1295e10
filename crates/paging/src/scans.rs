//! Tells which of a thread's touches go through memory in ascending order.

/// A scan is this many neighbouring sampled pages. In a sample of 32, two often follow by chance.
const SHORTEST: u64 = 3;
/// How many touches ago the page before may have been: until it is a scan, and from then on.
const GAP_AT_FIRST: usize = 4;
const GAP: usize = 16;

/// All zeros is valid.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scans {
    /// Latest first: a real page's number times 4, plus the pages in order that end with it.
    recent: [u64; GAP],
}

impl Scans {
    /// Whether this real page, of a sample of one in `2^level`, continues a scan.
    pub fn continues(&mut self, page: u64, level: u32) -> bool {
        let lengths = self.recent.iter().enumerate().filter_map(|(age, entry)| {
            let (before, length) = (entry >> 2, entry & 3);
            let is_recent = age < GAP_AT_FIRST || length == SHORTEST;
            (is_recent && (before >> level) + 1 == page >> level).then_some(length)
        });
        let length = SHORTEST.min(lengths.max().unwrap_or(0) + 1);
        self.recent.copy_within(..GAP - 1, 1);
        self.recent[0] = page << 2 | length;
        length == SHORTEST
    }
}
