//! `gauge xsbench`: looks up the cross sections of a reactor's materials at random energies.
//!
//! Its 12 materials are looked up in turn. The check makes the same lookups by searching each
//! nuclide's own grid. An operation is a lookup.

use std::time::Instant;

use enclavelab_workloads::gauge::xsbench::{Grid, Material, Point, Sections};
use enclavelab_workloads::random::{Random, fraction};

use super::feed::{count, scramble};
use crate::{Arguments, Report, Result};

const NUCLIDES: usize = 355;
/// How many nuclides each material has, fuel first, after the Hoogenboom-Martin reactor.
const MATERIALS: [usize; 12] = [321, 5, 4, 4, 27, 21, 21, 21, 21, 21, 9, 9];

/// One nuclide's share of the points.
fn nuclide(seed: u64, index: usize, points: usize) -> Vec<Point> {
    let mut random = Random::new(scramble(!seed, index));
    let mut draw = || fraction(random.next_u64());
    let point = |_| Point {
        energy: draw(),
        sections: std::array::from_fn(|_| draw()),
    };
    let mut grid: Vec<_> = (index..points).step_by(NUCLIDES).map(point).collect();
    (grid[0].energy, grid[1].energy) = (0.0, 1.0);
    grid.sort_unstable_by(|one, other| one.energy.total_cmp(&other.energy));
    grid
}

/// What a nuclide adds to a material's sections, from its own grid alone.
fn contribution(grid: &[Point], concentration: f64, energy: f64, sums: &mut Sections) {
    let above = grid.partition_point(|point| point.energy <= energy);
    let (low, high) = (&grid[above - 1], &grid[above]);
    let scale = concentration / (high.energy - low.energy);
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum += scale * (high.energy - energy) * low.sections[at];
        *sum += scale * (energy - low.energy) * high.sections[at];
    }
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let points = count(arguments, "points", 2 * NUCLIDES, 53_000)?;
    let lookups = arguments.positive("lookups", points)?;
    let seed = arguments.take("seed", 0)?;
    let damage: bool = arguments.take("damage", false)?;
    arguments.finish()?;

    let mut random = Random::new(seed);
    let materials: [Box<Material>; MATERIALS.len()] = MATERIALS.map(|size| {
        let chosen = random.permutation(NUCLIDES).into_iter().take(size);
        chosen.map(|at| (at, fraction(random.next_u64()))).collect()
    });
    let mut nuclides: Vec<_> = (0..NUCLIDES).map(|at| nuclide(seed, at, points)).collect();
    if damage {
        nuclides[materials[0][0].0][1].sections.fill(0.0);
    }

    let start = Instant::now();
    let grid = Grid::new(nuclides);
    let load_seconds = start.elapsed().as_secs_f64();
    let mut totals = [Sections::default(); MATERIALS.len()];
    for lookup in 0..lookups {
        let at = lookup % MATERIALS.len();
        let found = grid.look_up(&materials[at], fraction(scramble(seed, lookup)));
        (totals[at].iter_mut().zip(found)).for_each(|(sum, section)| *sum += section);
    }
    let report = Report::new(start.elapsed(), lookups as u64, grid.bytes() as u64);
    drop(grid);

    for (at, (material, found)) in materials.iter().zip(totals).enumerate() {
        let mut expected = Sections::default();
        for &(index, concentration) in material {
            let (own, mut sums) = (nuclide(seed, index, points), Sections::default());
            for lookup in (at..lookups).step_by(MATERIALS.len()) {
                let energy = fraction(scramble(seed, lookup));
                contribution(&own, concentration, energy, &mut sums);
            }
            (expected.iter_mut().zip(sums)).for_each(|(total, sum)| *total += sum);
        }
        let close = |(one, other): (f64, f64)| (one - other).abs() <= 1e-10 * other;
        if !found.into_iter().zip(expected).all(close) {
            return Err("wrong answer: the sections differ from the nuclides' own".into());
        }
    }
    Ok(report.with("load_seconds", load_seconds))
}
