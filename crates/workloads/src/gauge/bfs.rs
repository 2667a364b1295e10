//! Breadth-first search of every component of an undirected graph.

use alloc::vec::Vec;

use super::records;
use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};

/// Takes the neighbours of further nodes, `args[0]` for each.
pub const LOAD: u32 = 0;
pub const SEARCH: u32 = 1;
/// Copies out the depths from node `args[0]` on.
pub const DEPTHS: u32 = 2;
/// Gives the size of the kernel's data.
pub const BYTES: u32 = 3;

const UNSEEN: u32 = u32::MAX;

/// Adjacency lists, one after another.
pub struct Graph {
    starts: Vec<usize>,
    neighbours: Vec<u32>,
    depths: Vec<u32>,
    queue: Vec<u32>,
}

impl Graph {
    pub fn with_capacity(nodes: usize, edges: usize) -> Self {
        let mut starts = Vec::with_capacity(nodes + 1);
        starts.push(0);
        Self {
            starts,
            neighbours: Vec::with_capacity(2 * edges),
            depths: Vec::new(),
            queue: Vec::with_capacity(nodes),
        }
    }

    /// Adds the next node. An edge is listed at both of its ends.
    pub fn push(&mut self, neighbours: impl Iterator<Item = u32>) {
        self.neighbours.extend(neighbours);
        self.starts.push(self.neighbours.len());
    }

    /// Finds each node's distance from the lowest node of its component.
    pub fn search(&mut self) {
        let nodes = self.starts.len() - 1;
        self.depths.clear();
        self.depths.resize(nodes, UNSEEN);
        self.queue.clear();
        let mut visited = 0;
        for root in 0..nodes {
            if self.depths[root] == UNSEEN {
                self.depths[root] = 0;
                self.queue.push(root as u32);
            }
            while let Some(&node) = self.queue.get(visited) {
                visited += 1;
                let node = node as usize;
                let depth = self.depths[node] + 1;
                for &next in &self.neighbours[self.starts[node]..self.starts[node + 1]] {
                    if self.depths[next as usize] == UNSEEN {
                        self.depths[next as usize] = depth;
                        self.queue.push(next);
                    }
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let words = self.neighbours.len() + self.depths.len() + self.queue.len();
        size_of_val(&self.starts[..]) + words * size_of::<u32>()
    }
}

pub fn create([nodes, edges, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Graph::with_capacity(
        nodes as usize,
        edges as usize,
    )))
}

impl Kernel for Graph {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        match call.function {
            LOAD => {
                records::lists(call.input, call.args[0]).for_each(|list| self.push(list));
                Ok(0)
            }
            SEARCH => {
                self.search();
                Ok(0)
            }
            DEPTHS => records::copy_out(&self.depths, call.args[0], call.output, u32::to_le_bytes),
            BYTES => Ok(self.bytes() as u64),
            _ => call.unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;
    use alloc::vec;

    #[test]
    fn it_finds_the_depths_that_relaxing_every_edge_finds() {
        for seed in 0..200 {
            let mut random = Random::new(seed);
            let nodes = random.below(50);
            let mut lists = vec![Vec::new(); nodes];
            for _ in 0..random.below(2 * nodes) {
                let (one, other) = (random.below(nodes), random.below(nodes));
                lists[one].push(other as u32);
                lists[other].push(one as u32);
            }
            let mut best: Vec<_> = (0..nodes).map(|root| (root, 0)).collect();
            for node in (0..nodes).cycle().take(nodes * nodes) {
                for &next in &lists[node] {
                    let (root, depth) = best[next as usize];
                    best[node] = best[node].min((root, depth + 1));
                }
            }
            let mut graph = Graph::with_capacity(nodes, 0);
            for list in lists {
                graph.push(list.into_iter());
            }
            graph.search();
            assert!(graph.depths.iter().eq(best.iter().map(|pair| &pair.1)));
        }
    }
}
