//! The microbenchmarks of `enclavelab calibrate`.
//!
//! Each has a test and a control, which lacks only what is to be measured. They take turns in
//! short batches, and the median time of an operation is reported for both.

mod calls;
mod files;
mod memory;

use std::io;

use crate::{Arguments, Figures, Result};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Test,
    Control,
}

/// Does a number of operations of one part.
type Batch = Box<dyn FnMut(Part, usize) -> io::Result<()>>;

/// A benchmark whose control does nothing.
fn uncontrolled(mut operation: impl FnMut() -> io::Result<()> + 'static) -> Batch {
    Box::new(move |part, count| match part {
        Part::Test => (0..count).try_for_each(|_| operation()),
        Part::Control => Ok(()),
    })
}

pub fn run(name: &str, arguments: &Arguments) -> Result<Figures> {
    let count = arguments.positive("count", 1)?;
    let batches = arguments.positive("batches", 1)?;
    let warmup = arguments.take("warmup", 1)?;
    let parts: &[Part] = match arguments.take("part", "both".to_owned())?.as_str() {
        "both" => &[Part::Test, Part::Control],
        "test" => &[Part::Test],
        "control" => &[Part::Control],
        other => return Err(format!("part cannot be '{other}'").into()),
    };
    let mut batch = match name {
        "nothing" => uncontrolled(|| Ok(())),
        "clock" => calls::clock(),
        "raw" => calls::raw(),
        "pipe" => calls::pipe(arguments)?,
        "fork" => calls::fork(),
        "read" => files::read(arguments)?,
        "write" => files::write(arguments)?,
        "refill" => files::refill(arguments)?,
        "map" => memory::map(arguments)?,
        "fresh" => memory::fresh(arguments)?,
        "pages" => memory::pages(arguments)?,
        _ => return Err(format!("there is no microbenchmark '{name}'").into()),
    };
    arguments.finish()?;

    for _ in 0..warmup {
        batch(Part::Test, count)?;
        batch(Part::Control, count)?;
    }
    let mut times = [Vec::with_capacity(batches), Vec::with_capacity(batches)];
    for _ in 0..batches {
        for &part in parts {
            let start = now_ns(libc::CLOCK_THREAD_CPUTIME_ID);
            batch(part, count)?;
            times[part as usize].push(now_ns(libc::CLOCK_THREAD_CPUTIME_ID) - start);
        }
    }
    let [test, control] = times.map(|mut times| {
        times.sort_unstable();
        times
            .get(times.len() / 2)
            .map_or(0.0, |&ns| ns as f64 / count as f64)
    });
    Ok(vec![("test_ns", test), ("control_ns", control)])
}

/// Gramine gives the time of day for every clock, the thread's CPU time included.
fn now_ns(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live timespec.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
