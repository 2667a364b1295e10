//! PageRank by power iteration over an adjacency matrix.

use alloc::vec;
use alloc::vec::Vec;

use super::records;
use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};

/// Takes the links of further pages, `args[0]` for each.
pub const LOAD: u32 = 0;
/// Makes `args[0]` iterations.
pub const ITERATE: u32 = 1;
/// Copies out the ranks from page `args[0]` on.
pub const RANKS: u32 = 2;
/// Gives the size of the kernel's data.
pub const BYTES: u32 = 3;

/// The share of a page's rank that follows its links.
pub const DAMPING: f64 = 0.85;

pub struct Web {
    /// A row for each page: the share of its links that go to each other.
    weights: Vec<f32>,
    ranks: Vec<f64>,
}

impl Web {
    pub fn new(pages: usize) -> Self {
        Self {
            weights: Vec::with_capacity(pages * pages),
            ranks: vec![1.0 / pages as f64; pages],
        }
    }

    /// Adds the next page, which has at least one link.
    pub fn push(&mut self, links: impl ExactSizeIterator<Item = u32>) {
        let start = self.weights.len();
        self.weights.resize(start + self.ranks.len(), 0.0);
        let (row, weight) = (&mut self.weights[start..], 1.0 / links.len() as f32);
        links.for_each(|page| row[page as usize] += weight);
    }

    pub fn iterate(&mut self, iterations: usize) {
        let pages = self.ranks.len();
        let mut next = vec![0.0; pages];
        for _ in 0..iterations {
            next.fill((1.0 - DAMPING) / pages as f64);
            for (row, rank) in self.weights.chunks_exact(pages.max(1)).zip(&self.ranks) {
                let passed = DAMPING * rank;
                for (sum, &weight) in next.iter_mut().zip(row) {
                    *sum += passed * f64::from(weight);
                }
            }
            core::mem::swap(&mut self.ranks, &mut next);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.weights[..]) + 2 * size_of_val(&self.ranks[..])
    }
}

pub fn create([pages, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Web::new(pages as usize)))
}

impl Kernel for Web {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        match call.function {
            LOAD => {
                records::lists(call.input, call.args[0]).for_each(|list| self.push(list));
                Ok(0)
            }
            ITERATE => {
                self.iterate(call.args[0] as usize);
                Ok(0)
            }
            RANKS => records::copy_out(&self.ranks, call.args[0], call.output, f64::to_le_bytes),
            BYTES => Ok(self.bytes() as u64),
            _ => call.unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn ranks(lists: &[Vec<u32>], iterations: usize) -> Vec<f64> {
        let mut web = Web::new(lists.len());
        for list in lists {
            web.push(list.iter().copied());
        }
        web.iterate(iterations);
        web.ranks
    }

    #[test]
    fn three_pages_get_the_ranks_worked_out_by_hand() {
        let found = ranks(&[vec![1, 2], vec![0], vec![0]], 200);
        for (rank, share) in found.iter().zip([36.0, 19.0, 19.0]) {
            assert!((rank - share / 74.0).abs() < 1e-12);
        }
    }

    #[test]
    fn it_ranks_as_following_each_link_does() {
        for seed in 0..100 {
            let mut random = Random::new(seed);
            let (pages, iterations) = (1 + random.below(30), random.below(8));
            let mut lists = vec![Vec::new(); pages];
            for list in &mut lists {
                list.resize_with(1 + random.below(5), || random.below(pages) as u32);
            }
            let mut expected = vec![1.0 / pages as f64; pages];
            for _ in 0..iterations {
                let last = core::mem::replace(&mut expected, vec![0.15 / pages as f64; pages]);
                for (list, rank) in lists.iter().zip(last) {
                    for &page in list {
                        expected[page as usize] += 0.85 * rank / list.len() as f64;
                    }
                }
            }
            for (rank, expected) in ranks(&lists, iterations).iter().zip(expected) {
                assert!((rank - expected).abs() < 1e-6, "seed {seed}");
            }
        }
    }
}
