//! The microbenchmarks of `enclavelab calibrate`.
//!
//! Each has a test and a control, which lacks only what is to be measured. They take turns in
//! short batches, and the median of their differences is reported for one operation.

mod calls;
mod files;
mod memory;

use std::io;

use crate::os::now_ns;
use crate::{Arguments, Report, Result};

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

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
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
    let mut times = vec![[0; 2]; batches];
    for pair in &mut times {
        for &part in parts {
            let start = cpu_ns();
            batch(part, count)?;
            pair[part as usize] = cpu_ns() - start;
        }
    }
    let median = |of: fn(&[i64; 2]) -> i64| {
        let mut values: Vec<i64> = times.iter().map(of).collect();
        values.sort_unstable();
        values[batches / 2] as f64 / count as f64
    };
    Ok(Report::default()
        .with("test_ns", median(|[test, _]| *test))
        .with("difference_ns", median(|[test, control]| test - control)))
}

/// Read twice, since a runtime may put off a cost until the next call has returned.
fn cpu_ns() -> i64 {
    now_ns(libc::CLOCK_THREAD_CPUTIME_ID);
    now_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}
