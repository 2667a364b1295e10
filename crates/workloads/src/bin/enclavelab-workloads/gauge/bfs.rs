//! `gauge bfs`: searches a random undirected graph of several components.
//!
//! All nodes have the same number of links, and there may be a few loops and repeated edges. The
//! check is that every depth is one more than the least of its neighbours'. An operation is an
//! edge.

use std::ops::Range;

use enclavelab_workloads::gauge::bfs::{BYTES, DEPTHS, LOAD, SEARCH};

use super::feed::{Feed, count, scramble};
use crate::{Arguments, Report, Result};

const COMPONENTS: usize = 4;
const MULTIPLIER: u32 = 0x9e37_79b1;
/// Undoes `MULTIPLIER`, modulo any power of two.
const INVERSE: u32 = 0x0e8b_2f51;

/// A ring with random chords: each permutation joins every node to its image. So a node's
/// neighbours can be worked out alone, and the graph need not be stored outside the kernel.
struct Component {
    nodes: Range<usize>,
    permutations: Vec<u32>,
}

impl Component {
    fn neighbours(&self, node: usize, mut visit: impl FnMut(usize)) {
        let (first, size) = (self.nodes.start, self.nodes.len() as u32);
        let mask = size.next_power_of_two() - 1;
        let fold = |at: u32| (at & mask) ^ ((at & mask) >> mask.count_ones().div_ceil(2));
        let own = (node - first) as u32;
        // A permutation of the numbers up to `mask` is repeated until it gives a node.
        let mut walk = |step: &dyn Fn(u32) -> u32| {
            let mut at = step(own);
            while at >= size {
                at = step(at);
            }
            visit(first + at as usize);
        };
        walk(&|at| (at + 1) % size);
        walk(&|at| (at + size - 1) % size);
        for &key in &self.permutations {
            let forward = |at: u32| fold((at ^ key).wrapping_mul(MULTIPLIER));
            let back = |at: u32| (fold(at).wrapping_mul(INVERSE) ^ key) & mask;
            walk(&|at| forward(forward(at)));
            walk(&|at| back(back(at)));
        }
    }

    /// Depths are distances if only the root's is 0 and every other is one more than the least of
    /// its neighbours'.
    fn confirms(&self, depths: &[u16]) -> bool {
        depths[self.nodes.start] == 0
            && self.nodes.clone().skip(1).all(|node| {
                let mut least = u16::MAX;
                self.neighbours(node, |next| least = least.min(depths[next]));
                least.checked_add(1) == Some(depths[node])
            })
    }
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let nodes = count(arguments, "nodes", 4 * COMPONENTS, 70_000)?;
    let edges_per_node = count(arguments, "edges_per_node", 2, 13)?;
    let searches = arguments.positive("searches", 1)?;
    let seed: u64 = arguments.take("seed", 0)?;
    let edges = nodes * edges_per_node;
    let mut feed = Feed::open(arguments, "gauge/bfs", &[nodes, edges])?;

    let components: [_; COMPONENTS] = std::array::from_fn(|at| Component {
        nodes: nodes * at / COMPONENTS..nodes * (at + 1) / COMPONENTS,
        permutations: (1..edges_per_node)
            .map(|link| scramble(seed, link * COMPONENTS + at) as u32)
            .collect(),
    });
    for part in &components {
        feed.send(
            LOAD,
            2 * edges_per_node,
            part.nodes.clone(),
            |node, batch| {
                part.neighbours(node, |next| batch.extend((next as u32).to_le_bytes()));
            },
        )?;
    }
    let load_seconds = feed.seconds();
    for _ in 0..searches {
        feed.call(SEARCH, 0, &[])?;
    }

    let narrow = |word| u16::try_from(u32::from_le_bytes(word)).unwrap_or(u16::MAX);
    let depths = feed.fetch(DEPTHS, nodes, narrow)?;
    if !components.iter().all(|part| part.confirms(&depths)) {
        return Err("wrong answer: the depths are not the distances from the roots".into());
    }
    let report = feed.report(edges * searches, BYTES, load_seconds)?;
    Ok(report.with("depth", depths.into_iter().max().unwrap_or(0).into()))
}
