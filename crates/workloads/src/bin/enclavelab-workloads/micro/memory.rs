//! Mapping memory, using it for the first time, and reading it again.

use std::hint::black_box;
use std::io;

use enclavelab_workloads::pages::{self, LINE_BYTES, PAGE_BYTES};
use enclavelab_workloads::random::Random;

use super::{Batch, uncontrolled};
use crate::os::reserve;
use crate::{Arguments, Result};

/// Memory in small pages, which are all that an enclave has. It is never freed.
fn populated(bytes: usize) -> io::Result<&'static [u8]> {
    let start = reserve(bytes, libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the mapping is this long, zeroed, and known to nobody else.
    let memory = unsafe {
        libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE);
        std::slice::from_raw_parts_mut(start.cast(), bytes)
    };
    pages::populate(memory);
    Ok(black_box(memory))
}

/// Reserves and frees the same space. Gramine zeroes it all the same.
pub fn map(arguments: &Arguments) -> Result<Batch> {
    let bytes = arguments.positive("bytes", 1 << 20)?;
    Ok(uncontrolled(move || {
        // SAFETY: nothing refers to the mapping.
        unsafe { libc::munmap(reserve(bytes, libc::PROT_NONE)?, bytes) };
        Ok(())
    }))
}

/// Maps and touches space that was never used before.
pub fn fresh(arguments: &Arguments) -> Result<Batch> {
    let bytes = arguments.positive("bytes", 1 << 20)?;
    Ok(uncontrolled(move || populated(bytes).map(drop)))
}

/// Reads `lines` of a page. The pages come in one shuffled order again and again, so that all miss
/// in any smaller memory; or, with `random=true`, by chance.
pub fn pages(arguments: &Arguments) -> Result<Batch> {
    let count = arguments.positive("bytes", 1 << 20)?.div_ceil(PAGE_BYTES);
    let lines = arguments.positive("lines", 1)?.min(PAGE_BYTES / LINE_BYTES);
    let by_chance = arguments.take("random", false)?;
    let memory = populated(count * PAGE_BYTES)?;
    let mut random = Random::new(1);
    let (order, mut done) = (random.permutation(count), 0);
    Ok(uncontrolled(move || {
        done += 1;
        let page = if by_chance {
            random.below(count)
        } else {
            order[done % count]
        };
        black_box(pages::read_lines(memory, page, lines));
        Ok(())
    }))
}
