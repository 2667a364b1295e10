//! `gauge btree`: fills a B+ tree in a random order, then looks up random keys.
//!
//! Rows have 32 bytes, and one lookup in nine is of an absent key. The check is the sum of the rows
//! that the generator knows to be there. An operation is an insert or a lookup.
//!
//! With `one_key=true` it does what the program that SGXGauge cites does
//! (mitosis-project/mitosis-workload-btree at a5bfde9): it zeroes, fills, shuffles and inserts a
//! table of 64-byte elements that all have the same key. The paper does not say whether it changed
//! that, but with different keys its low size would not fit in the EPC, as it says it does.

use enclavelab_workloads::gauge::btree::{BYTES, FIND, INSERT, INSERT_TABLE, TABLE_KEY};
use enclavelab_workloads::random::Random;

use super::feed::{Feed, count, put, scramble};
use crate::{Arguments, Report, Result};

pub fn run(arguments: &Arguments) -> Result<Report> {
    let elements = count(arguments, "elements", 1, 1_000_000)?;
    let lookups = arguments.positive("lookups", elements)?;
    let seed = arguments.take("seed", 0)?;
    if arguments.take("one_key", false)? {
        return with_one_key(arguments, elements, lookups, seed);
    }
    let mut feed = Feed::open(arguments, "gauge/btree", &[elements])?;

    let record = |index| {
        let mut random = Random::new(scramble(seed, index));
        [(); 5].map(|()| random.next_u64())
    };
    feed.send(INSERT, 0, 0..elements, |at, batch| put(batch, record(at)))?;
    let load_seconds = feed.seconds();

    // Keys never repeat, so an index tells whether its key is in the tree, and with what row.
    let (mut random, mut expected) = (Random::new(!seed), 0);
    let found = feed.send(FIND, 0, 0..lookups, |_, batch| {
        let index = random.below(elements + elements.div_ceil(8));
        let [key, row @ ..] = record(index);
        put(batch, [key]);
        if index < elements {
            expected = row.into_iter().fold(expected, u64::wrapping_add);
        }
    })?;
    if found != expected {
        return Err("wrong answer: the rows found are not those that were inserted".into());
    }
    feed.report(elements + lookups, BYTES, load_seconds)
}

/// What the program that SGXGauge cites does, whose elements all have the same key.
fn with_one_key(
    arguments: &Arguments,
    elements: usize,
    lookups: usize,
    seed: u64,
) -> Result<Report> {
    let mut feed = Feed::open(arguments, "gauge/btree", &[0])?;
    feed.call(INSERT_TABLE, elements, &[])?;
    let load_seconds = feed.seconds();

    // The first lookup asks for the key, so that an empty tree is noticed.
    let (mut random, mut expected) = (Random::new(!seed), 0);
    let found = feed.send(FIND, 0, 0..lookups, |at, batch| {
        let drawn = random.below(2 * elements) as u64;
        let key = if at == 0 { TABLE_KEY } else { drawn };
        put(batch, [key]);
        expected += u64::from(key == TABLE_KEY);
    })?;
    if found != expected {
        return Err("wrong answer: the rows found are not those that were inserted".into());
    }
    feed.report(elements + lookups, BYTES, load_seconds)
}
