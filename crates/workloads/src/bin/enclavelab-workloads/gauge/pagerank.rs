//! `gauge pagerank`: ranks the pages of a random, connected web.
//!
//! The ranks must solve PageRank's equation to one in a million, worked from lists of links. An
//! operation is a link in one iteration.

use enclavelab_workloads::gauge::pagerank::{BYTES, DAMPING, ITERATE, LOAD, RANKS};
use enclavelab_workloads::random::Random;

use super::feed::{Feed, count, scramble};
use crate::{Arguments, Report, Result};

/// With this many links on each page, and iterations, the ranks settle to within `TOLERANCE`.
const LEAST_LINKS: usize = 16;
const LEAST_ITERATIONS: usize = 12;
/// Relative. The matrix holds 24 bits of each weight.
const TOLERANCE: f64 = 1e-6;

/// The next page, which keeps the web connected, and a random choice of the others (Knuth's
/// Algorithm S).
fn links_of(seed: u64, page: usize, pages: usize, links: usize) -> Vec<u32> {
    let mut random = Random::new(scramble(seed, page));
    let mut chosen = vec![((page + 1) % pages) as u32; links + 1];
    let mut count = 1;
    for step in 2..pages {
        let other = page + step;
        chosen[count] = other.checked_sub(pages).unwrap_or(other) as u32;
        count += usize::from(random.below(pages - step) < links - count);
    }
    chosen.truncate(links);
    chosen
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let pages = count(arguments, "nodes", 2 * LEAST_LINKS, 4500)?;
    let links = count(arguments, "edges_per_node", LEAST_LINKS, pages / 2)?;
    let iterations = count(arguments, "iterations", LEAST_ITERATIONS, 20)?;
    let seed = arguments.take("seed", 0)?;
    if links >= pages {
        return Err("edges_per_node must be less than nodes".into());
    }
    let mut feed = Feed::open(arguments, "gauge/pagerank", &[pages])?;

    feed.send(LOAD, links, 0..pages, |page, batch| {
        let list = links_of(seed, page, pages, links);
        batch.extend(list.into_iter().flat_map(u32::to_le_bytes));
    })?;
    let load_seconds = feed.seconds();
    feed.call(ITERATE, iterations, &[])?;

    // The ranks are the one solution of PageRank's equation, here worked from lists of links.
    let ranks = feed.fetch(RANKS, pages, f64::from_le_bytes)?;
    let mut expected = vec![(1.0 - DAMPING) / pages as f64; pages];
    for (page, rank) in ranks.iter().enumerate() {
        for other in links_of(seed, page, pages, links) {
            expected[other as usize] += DAMPING * rank / links as f64;
        }
    }
    let close = |(rank, expected): (&f64, f64)| (rank / expected - 1.0).abs() < TOLERANCE;
    if !ranks.iter().zip(expected).all(close) {
        return Err("wrong answer: the ranks do not solve PageRank's equation".into());
    }
    feed.report(pages * links * iterations, BYTES, load_seconds)
}
