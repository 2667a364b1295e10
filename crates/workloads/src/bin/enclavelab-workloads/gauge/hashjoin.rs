//! `gauge hashjoin`: joins two generated tables on their keys. With `passes`, the kernel keeps the
//! second table and probes with all of it that many times.
//!
//! That is the shape of the program that SGXGauge cites (mitosis-project/mitosis-workload-hashjoin
//! at 0be4a77). Without `passes`, a key matches none, one or two rows. The check is a checksum of
//! the pairs that the generator knows to match. An operation is a row of either table.

use enclavelab_workloads::gauge::hashjoin::{BUILD, BYTES, KEEP, PROBE, SCAN};
use enclavelab_workloads::random::Random;

use super::feed::{Feed, count, put, scramble};
use crate::{Arguments, Report, Result};

pub fn run(arguments: &Arguments) -> Result<Report> {
    let rows = count(arguments, "rows", 1, 1_000_000)?;
    let probes = arguments.positive("probes", rows)?;
    let seed: u64 = arguments.take("seed", 0)?;
    let passes = count(arguments, "passes", 0, 0)?;
    let (function, kept) = if passes > 0 {
        (KEEP, probes)
    } else {
        (PROBE, 0)
    };
    let mut feed = Feed::open(arguments, "gauge/hashjoin", &[rows, kept])?;

    // The last quarter of the rows repeat the keys of the first.
    let keys = rows - rows / 4;
    let value = |row| scramble(!seed, row);
    feed.send(BUILD, 0, 0..rows, |row, batch| {
        put(batch, [scramble(seed, row % keys), value(row)]);
    })?;
    let load_seconds = feed.seconds();

    let (mut random, mut expected, mut matches) = (Random::new(seed), 0u64, 0u64);
    let mut joined = feed.send(function, 0, 0..probes, |_, batch| {
        let (index, own) = (random.below(rows), random.next_u64());
        put(batch, [scramble(seed, index), own]);
        if index < keys {
            for row in (index..rows).step_by(keys) {
                expected = expected.wrapping_add(own.wrapping_mul(value(row)));
                matches += 1;
            }
        }
    })?;
    for _ in 0..passes {
        joined = joined.wrapping_add(feed.call(SCAN, 0, &[])?);
    }
    let passes = passes.max(1);
    if joined != expected.wrapping_mul(passes as u64) {
        return Err("wrong answer: the joined rows are not those with equal keys".into());
    }
    let report = feed.report(rows + probes * passes, BYTES, load_seconds)?;
    Ok(report.with("matches", matches as f64))
}
