//! The mesh: where tiles are, and how long a packet takes between them. Times are in cycles.

use crate::links::{LANE, Links, Run};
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

/// Numbers the links of all rows, or of all columns, so that a straight run has consecutive ones.
struct Axis {
    /// The first lane.
    base: usize,
    /// Tiles along one row or column.
    length: usize,
    /// Lanes set aside for each row or column, half of them for each direction.
    lanes: usize,
    /// From each position to each.
    runs: Vec<Run>,
}

impl Axis {
    fn new(base: usize, length: u32, hop: u32) -> Axis {
        let pitch = (length - 1).next_multiple_of(LANE as u32);
        let run = |pair: u32| {
            let (from, to) = (pair / length, pair % length);
            let back = pitch + length - 1 - from;
            Run::new(if to < from { back } else { from }, from.abs_diff(to), hop)
        };
        Axis {
            base,
            length: length as usize,
            lanes: 2 * pitch as usize / LANE,
            runs: (0..length * length).map(run).collect(),
        }
    }

    /// The first lane of the row or column, and the links within it.
    #[inline(always)]
    fn run(&self, track: u16, from: u16, to: u16) -> (usize, &Run) {
        let run = &self.runs[usize::from(from) * self.length + usize::from(to)];
        (self.base + usize::from(track) * self.lanes, run)
    }
}

/// The links, and what they have carried.
struct Traffic {
    links: Links,
    /// How many more flits each link carried than the one numbered before it.
    steps: Vec<i64>,
    hops: u64,
    waited: u64,
}

impl Traffic {
    /// When the head of a packet is through a straight run of links, had its flits kept together.
    #[inline(always)]
    fn cross(&mut self, (lane, run): (usize, &Run), flits: u64, start: u64) -> u64 {
        let first = lane * LANE + run.first as usize;
        self.steps[first] += flits as i64;
        self.steps[first + run.count as usize] -= flits as i64;
        self.hops += u64::from(run.count);
        let waited = self.links.book(lane, run, start, flits);
        self.waited += waited;
        start + waited + u64::from(run.cycles)
    }
}

pub(crate) struct Network {
    /// Flits in a message without a line, and in one with a line.
    pub short: u64,
    pub long: u64,
    rows: Axis,
    columns: Axis,
    traffic: Traffic,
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
        let (width, height) = (floor.width as usize, usize::from(floor.place(last).y) + 1);
        let hop = config.mesh.hop_cycles;
        let rows = Axis::new(0, width as u32, hop);
        let columns = Axis::new(height * rows.lanes, height as u32, hop);
        let links = LANE * (columns.base + width * columns.lanes);
        let flits = |bits: u32| u64::from(bits.div_ceil(config.mesh.flit_bits));
        Network {
            short: flits(HEADER_BITS),
            long: flits(HEADER_BITS + 8 * config.line_bytes),
            rows,
            columns,
            traffic: Traffic {
                links: Links::new(links, hop.into()),
                steps: vec![0; links + 1],
                hops: 0,
                waited: 0,
            },
            heard: vec![0; width * height],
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
        let head = self
            .traffic
            .cross(self.rows.run(from.y, from.x, to.x), flits, start);
        self.traffic
            .cross(self.columns.run(to.x, from.y, to.y), flits, head)
            + flits
            - 1
    }

    /// Sends a short message along the row, and from each tile there up and down its column.
    pub fn broadcast(&mut self, from: Place, start: u64) {
        let (width, height) = (self.rows.length as u16, self.columns.length as u16);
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
        let run = match from.y == to.y {
            true => self.rows.run(from.y, from.x, to.x),
            false => self.columns.run(from.x, from.y, to.y),
        };
        let (from, to) = (self.index(from), self.index(to));
        self.heard[to] = self.traffic.cross(run, self.short, self.heard[from]);
    }

    fn index(&self, place: Place) -> usize {
        usize::from(place.y) * self.rows.length + usize::from(place.x)
    }

    pub fn stats(&self, period: Time, elapsed: Time) -> MeshStats {
        let (mut carried, mut busiest, mut total) = (0, 0, 0);
        for step in &self.traffic.steps {
            carried += step;
            busiest = busiest.max(carried);
            total += carried;
        }
        let (width, height) = (self.rows.length, self.columns.length);
        let links = 2 * ((width - 1) * height + (height - 1) * width);
        MeshStats {
            packets: self.packets,
            flits: self.flits,
            hops: self.traffic.hops,
            flit_hops: total as u64,
            queueing_ps: self.traffic.waited.saturating_mul(period),
            mean_link_load: load(total as f64 * period as f64 / links.max(1) as f64, elapsed),
            busiest_link_load: load(busiest as f64 * period as f64, elapsed),
            untimed: self.traffic.links.untimed,
        }
    }

    pub fn reset_stats(&mut self) {
        self.traffic.steps.fill(0);
        (self.packets, self.flits) = (0, 0);
        (self.traffic.hops, self.traffic.waited) = (0, 0);
        self.traffic.links.untimed = 0;
    }
}

/// Each step away from `centre` in both directions, as the nearer and the farther position.
fn outwards(centre: u16, length: u16) -> impl Iterator<Item = (u16, u16)> {
    let up = (centre + 1..length).map(|far| (far - 1, far));
    up.chain((0..centre).rev().map(|far| (far + 1, far)))
}
