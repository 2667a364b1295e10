//! Writes a file in large blocks and reads it back, as IOzone's first two tests do.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use enclavelab_workloads::random::Random;

use crate::scratch::ScratchFile;
use crate::{Arguments, Report, Result};

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}

/// Only the calls are timed, not the making and checking of the data.
pub fn run(arguments: &Arguments) -> Result<Report> {
    let block_bytes = arguments.positive("block", 4 << 20)?.next_multiple_of(8);
    let blocks = arguments.positive("blocks", 256)?;
    let folder = arguments.take("folder", PathBuf::from("."))?;
    let seed = arguments.take("seed", 0)?;
    arguments.finish()?;
    let scratch = ScratchFile::create(&folder, &[])?;
    let mut file = File::create(scratch.path())?;
    let mut block = vec![[0; 8]; block_bytes / 8];
    let (mut writing, mut reading) = (Duration::ZERO, Duration::ZERO);

    let mut random = Random::new(seed);
    for _ in 0..blocks {
        block.fill_with(|| random.next_u64().to_le_bytes());
        timed(&mut writing, || file.write_all(block.as_flattened()))?;
    }
    // Closing an encrypted file writes what its cache still holds.
    timed(&mut writing, || drop(file));

    let mut random = Random::new(seed);
    let mut file = timed(&mut reading, || File::open(scratch.path()))?;
    for number in 0..blocks {
        timed(&mut reading, || file.read_exact(block.as_flattened_mut()))?;
        if block
            .iter()
            .any(|word| *word != random.next_u64().to_le_bytes())
        {
            return Err(format!("block {number} is not as it was written").into());
        }
    }
    let bytes = blocks as f64 * block_bytes as f64;
    Ok(
        Report::new(writing + reading, 2 * blocks as u64, block_bytes as u64)
            .with("write_bytes_per_second", bytes / writing.as_secs_f64())
            .with("read_bytes_per_second", bytes / reading.as_secs_f64()),
    )
}
