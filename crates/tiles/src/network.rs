//! The mesh: where tiles are, and how long a packet takes between them. Times are in cycles.

use crate::links::Track;
use crate::stats::{MeshStats, load};
use crate::{Agent, Config, Time};

/// A message's address, kind and sender.
const HEADER_BITS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub x: u16,
    pub y: u16,
}

/// CPU tiles fill the rows of the smallest square that holds them. Extra tiles start a new row.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    cores: u32,
    width: u32,
    cpu_rows: u32,
}

impl Floor {
    pub fn new(cores: u32) -> Floor {
        let width = (cores - 1).isqrt() + 1;
        let cpu_rows = cores.div_ceil(width);
        Floor {
            cores,
            width,
            cpu_rows,
        }
    }

    pub fn place(&self, tile: u32) -> Place {
        let index = match tile.checked_sub(self.cores) {
            Some(extra) => self.cpu_rows * self.width + extra,
            None => tile,
        };
        let (x, y) = ((index % self.width) as u16, (index / self.width) as u16);
        Place { x, y }
    }

    /// Places spaced evenly around the edge of the CPU tiles. Four get the middle of a side each.
    pub fn around(&self, count: u32) -> Vec<Place> {
        let (right, bottom) = (self.width as u16 - 1, self.cpu_rows as u16 - 1);
        let mut edge: Vec<_> = (0..=right).map(|x| Place { x, y: 0 }).collect();
        if bottom > 0 {
            edge.extend((1..=bottom).map(|y| Place { x: right, y }));
            edge.extend((0..right).rev().map(|x| Place { x, y: bottom }));
            edge.extend((1..bottom).rev().map(|y| Place { x: 0, y }));
        }
        let count = count as usize;
        (0..count)
            .map(|i| edge[(2 * i + 1) * edge.len() / (2 * count)])
            .collect()
    }
}

/// All rows, or all columns.
struct Axis {
    /// Tiles along one row or column.
    length: u16,
    hop: u64,
    /// For each row or column, the way up the positions and then the way down.
    tracks: Vec<Track>,
    hops: u64,
    waited: u64,
}

impl Axis {
    fn new(count: u16, length: u16, hop: u64) -> Axis {
        Axis {
            length,
            hop,
            tracks: vec![Track::new(usize::from(length) - 1, hop); 2 * usize::from(count)],
            hops: 0,
            waited: 0,
        }
    }

    /// When the head of a packet is through a straight run of links, had its flits kept together.
    #[inline(always)]
    fn cross(&mut self, line: u16, from: u16, to: u16, flits: u64, start: u64) -> u64 {
        let track = &mut self.tracks[2 * usize::from(line) + usize::from(to < from)];
        let first = std::hint::select_unpredictable(to < from, self.length - 1 - from, from);
        let count = from.abs_diff(to);
        let waited = track.book(first.into(), count.into(), start, flits);
        self.hops += u64::from(count);
        self.waited += waited;
        start + waited + u64::from(count) * self.hop
    }

    fn reset_stats(&mut self) {
        self.tracks.iter_mut().for_each(Track::reset_stats);
        (self.hops, self.waited) = (0, 0);
    }
}

pub(crate) struct Network {
    /// Flits in a message without a line, and in one with a line.
    pub short: u64,
    pub long: u64,
    rows: Axis,
    columns: Axis,
    /// When the last broadcast reached each place, row by row.
    heard: Vec<u64>,
    packets: u64,
    flits: u64,
}

impl Network {
    pub fn new(config: &Config, floor: &Floor, agents: &[Agent]) -> Network {
        let last = agents
            .iter()
            .map(|agent| agent.tile)
            .fold(config.cores - 1, u32::max);
        let (width, height) = (floor.width as u16, floor.place(last).y + 1);
        let hop = config.mesh.hop_cycles.into();
        let flits = |bits: u32| u64::from(bits.div_ceil(config.mesh.flit_bits));
        Network {
            short: flits(HEADER_BITS),
            long: flits(HEADER_BITS + 8 * config.line_bytes),
            rows: Axis::new(height, width, hop),
            columns: Axis::new(width, height, hop),
            heard: vec![0; usize::from(width) * usize::from(height)],
            packets: 0,
            flits: 0,
        }
    }

    /// When the last flit arrives. Within a tile that is at once.
    #[inline(always)]
    pub fn send(&mut self, from: Place, to: Place, flits: u64, start: u64) -> u64 {
        if from == to {
            return start;
        }
        self.packets += 1;
        self.flits += flits;
        let head = self.rows.cross(from.y, from.x, to.x, flits, start);
        self.columns.cross(to.x, from.y, to.y, flits, head) + flits - 1
    }

    /// Sends a short message along the row, and from each tile there up and down its column.
    pub fn broadcast(&mut self, from: Place, start: u64) {
        let (width, height) = (self.rows.length, self.columns.length);
        self.packets += 1;
        self.flits += self.short;
        let source = self.index(from);
        self.heard[source] = start;
        for (near, x) in outwards(from.x, width) {
            self.relay(Place { x: near, ..from }, Place { x, ..from });
        }
        for x in 0..width {
            for (near, y) in outwards(from.y, height) {
                self.relay(Place { x, y: near }, Place { x, y });
            }
        }
    }

    /// When the last broadcast reached a place.
    pub fn heard(&self, place: Place) -> u64 {
        self.heard[self.index(place)] + self.short - 1
    }

    /// Passes a broadcast on to a neighbour.
    fn relay(&mut self, from: Place, to: Place) {
        let (start, index) = (self.heard[self.index(from)], self.index(to));
        self.heard[index] = match from.y == to.y {
            true => self.rows.cross(from.y, from.x, to.x, self.short, start),
            false => self.columns.cross(from.x, from.y, to.y, self.short, start),
        };
    }

    fn index(&self, place: Place) -> usize {
        usize::from(place.y) * usize::from(self.rows.length) + usize::from(place.x)
    }

    pub fn stats(&self, period: Time, elapsed: Time) -> MeshStats {
        let tracks = self.rows.tracks.iter().chain(&self.columns.tracks);
        let carried: Vec<_> = tracks.clone().flat_map(Track::carried).collect();
        let flit_hops = carried.iter().sum();
        let mean = flit_hops as f64 / carried.len().max(1) as f64;
        let busiest = carried.into_iter().max().unwrap_or(0);
        MeshStats {
            packets: self.packets,
            flits: self.flits,
            hops: self.rows.hops + self.columns.hops,
            flit_hops,
            queueing_ps: (self.rows.waited + self.columns.waited).saturating_mul(period),
            mean_link_load: load(mean * period as f64, elapsed),
            busiest_link_load: load(busiest as f64 * period as f64, elapsed),
            untimed: tracks.map(|track| track.untimed).sum(),
        }
    }

    pub fn reset_stats(&mut self) {
        self.rows.reset_stats();
        self.columns.reset_stats();
        (self.packets, self.flits) = (0, 0);
    }
}

/// Each step away from `centre` in both directions, as the nearer and the farther position.
fn outwards(centre: u16, length: u16) -> impl Iterator<Item = (u16, u16)> {
    let up = (centre + 1..length).map(|far| (far - 1, far));
    up.chain((0..centre).rev().map(|far| (far + 1, far)))
}
