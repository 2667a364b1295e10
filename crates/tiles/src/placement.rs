//! Which slice and set of the L2 a line belongs to.

use crate::modulus::Modulus;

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

/// Numbers the sets of all slices, so that the lines of most copies are neighbours in the host's
/// memory too: slice by slice if there are regions, and otherwise across the slices.
pub(crate) struct Sets {
    placement: Placement,
    slices: Modulus,
    rows: Modulus,
    /// How far apart the numbers of neighbouring slices are, and those of neighbouring rows.
    strides: (usize, usize),
}

impl Sets {
    pub fn new(placement: Placement, slices: usize, rows: usize) -> Sets {
        Sets {
            strides: match placement.tiles.is_empty() {
                true => (1, slices),
                false => (rows, 1),
            },
            placement,
            slices: Modulus::new(slices),
            rows: Modulus::new(rows),
        }
    }

    /// A line's slice, and its number among that slice's lines.
    #[inline(always)]
    pub fn home(&self, line: u64) -> (usize, u64) {
        let past = line.wrapping_sub(self.placement.first_line);
        let region = past >> self.placement.region_shift;
        match self.placement.tiles.get(region as usize) {
            Some(&tile) => (tile as usize, past),
            None => (self.slices.of(line), self.slices.times_in(line)),
        }
    }

    #[inline(always)]
    pub fn of(&self, line: u64) -> usize {
        let (slice, number) = self.home(line);
        slice * self.strides.0 + self.rows.of(number) * self.strides.1
    }
}
