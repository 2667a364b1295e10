//! Which slice and set of the L2 a line belongs to.

/// Lines are dealt to the slices in turn, except in regions that each stay in one slice.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// Where the first region starts. The others follow it.
    pub first_line: u64,
    /// A region has two to this power lines.
    pub region_shift: u32,
    /// The tile of each region.
    pub tiles: Vec<u32>,
}

impl Placement {
    /// A number whose remainders are the line's slice, and its set among those of all slices.
    #[inline(always)]
    pub(crate) fn key(&self, line: u64, cores: u64) -> u64 {
        let past = line.wrapping_sub(self.first_line);
        match self.tiles.get((past >> self.region_shift) as usize) {
            Some(&tile) => (past & ((1 << self.region_shift) - 1)) * cores + u64::from(tile),
            None => line,
        }
    }
}
