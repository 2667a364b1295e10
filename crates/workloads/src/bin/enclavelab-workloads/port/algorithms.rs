//! The paper's four algorithms. Each sums a buffer outside, then one inside.
//!
//! The buffers hold integers from 1 to 8, where the paper's hold ones, so that a wrong index is
//! noticed. Algorithm 4 follows the paper's text, which has the outside first; its listing has it
//! last. `kernel_calls` is the number of ECALLs in the loop, and a whole program makes the same
//! calls directly.

use std::time::Instant;

use enclavelab_workloads::port::sums::{Buffer, FLIPPED, PARTIAL_SUM, READ, READ_WRITE, integers};

use crate::enclave::{Enclave, Form};
use crate::{Arguments, Report, Result};

const MIB: usize = 1 << 20;
const INT_BYTES: usize = size_of::<u32>();

/// One buffer, and how often it is summed.
#[derive(Clone, Copy, Default)]
struct Side {
    ints: usize,
    loops: u64,
}

impl Side {
    fn take(arguments: &Arguments, bytes: (&str, usize), loops: (&str, u64)) -> Result<Self> {
        let ints = arguments.take(bytes.0, bytes.1)? / INT_BYTES;
        if ints == 0 {
            return Err(format!("{} cannot be under {INT_BYTES}", bytes.0).into());
        }
        let loops = arguments.take(loops.0, loops.1)?;
        Ok(Self { ints, loops })
    }

    fn reads(self) -> u64 {
        self.ints as u64 * self.loops
    }

    /// From the generator, without the buffer.
    fn expected(self, seed: u64) -> u64 {
        self.loops * integers(seed).take(self.ints).map(u64::from).sum::<u64>()
    }
}

/// How the buffer inside is summed.
#[derive(Clone, Copy)]
enum Way {
    Read,
    ReadWrite,
    /// An ECALL for so many integers.
    InParts(usize),
}

/// Algorithm 1.
pub fn read(arguments: &Arguments) -> Result<Report> {
    let inside = Side::take(arguments, ("bytes", 4 * MIB), ("loops", 500))?;
    let way = match arguments.take("access", "read".to_owned())?.as_str() {
        "read" => Way::Read,
        "read-write" => Way::ReadWrite,
        other => return Err(format!("access cannot be '{other}'").into()),
    };
    run(arguments, inside, Side::default(), way)
}

/// Algorithm 2.
pub fn split(arguments: &Arguments) -> Result<Report> {
    let inside = Side::take(arguments, ("bytes", MIB), ("inside_loops", 250))?;
    let loops = arguments.take("outside_loops", 250)?;
    run(arguments, inside, Side { loops, ..inside }, Way::Read)
}

/// Algorithm 3.
pub fn ecalls(arguments: &Arguments) -> Result<Report> {
    let inside = Side::take(arguments, ("bytes", 4 * MIB), ("loops", 10))?;
    run(arguments, inside, Side::default(), in_parts(arguments)?)
}

/// Algorithm 4.
pub fn combined(arguments: &Arguments) -> Result<Report> {
    let inside = Side::take(arguments, ("inside_bytes", 2 * MIB), ("inside_loops", 10))?;
    let outside = Side::take(
        arguments,
        ("outside_bytes", 64 * MIB),
        ("outside_loops", 1000),
    )?;
    run(arguments, inside, outside, in_parts(arguments)?)
}

fn in_parts(arguments: &Arguments) -> Result<Way> {
    arguments.positive("ints_per_read", 1024).map(Way::InParts)
}

/// An operation is the reading of one integer.
fn run(arguments: &Arguments, inside: Side, outside: Side, way: Way) -> Result<Report> {
    let form = Form::take(arguments)?;
    let seed: u64 = arguments.take("seed", 1)?;
    arguments.finish()?;
    let enclave = Enclave::create(form, "port/sums", &[inside.ints as u64, seed])?;
    let buffer = Buffer::new(outside.ints, !seed)?;

    let mut calls = 0_u64;
    let mut call = |function, args: &[u64]| {
        calls += 1;
        enclave.call(function, args)
    };
    let start = Instant::now();
    let mut sum = buffer.read(outside.loops);
    let outside_time = start.elapsed();
    match way {
        Way::Read => sum += call(READ, &[inside.loops])?,
        Way::ReadWrite => sum += call(READ_WRITE, &[inside.loops])?,
        Way::InParts(step) => {
            for _ in 0..inside.loops {
                for first in (0..inside.ints).step_by(step) {
                    let count = step.min(inside.ints - first);
                    sum += call(PARTIAL_SUM, &[first as u64, count as u64])?;
                }
            }
        }
    }
    let elapsed = start.elapsed();

    let mut expected = inside.expected(seed) + outside.expected(!seed);
    if let Way::ReadWrite = way {
        expected += u64::from(FLIPPED) * inside.ints as u64 * (inside.loops / 2);
    }
    if sum != expected {
        return Err(format!("wrong answer: the sum is {sum}, not {expected}").into());
    }
    let reads = inside.reads() + outside.reads();
    let footprint = (inside.ints + outside.ints) * INT_BYTES;
    let bytes = reads as f64 * INT_BYTES as f64;
    Ok(Report::new(elapsed, reads, footprint as u64)
        .with("kernel_calls", calls as f64)
        .with("outside_seconds", outside_time.as_secs_f64())
        .with("bytes_per_second", bytes / elapsed.as_secs_f64()))
}
