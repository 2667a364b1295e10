//! `boundary cross`: ECALLs, OCALLs and memory on either side, in any amounts.

use std::hint::black_box;
use std::time::Instant;

use enclavelab_workloads::boundary::{self, ECHO, SWEEP};
use enclavelab_workloads::host::Host;
use enclavelab_workloads::kernel;
use enclavelab_workloads::pages::{self, PAGE_BYTES};

use crate::enclave::{Enclave, Form, System};
use crate::{Arguments, Report, Result};

pub fn cross(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let threads = arguments.positive("threads", 1)?;
    let ecalls: u64 = arguments.take("ecalls", 1000)?;
    let ocalls: u64 = arguments.take("ocalls", 0)?;
    let bytes: usize = arguments.take("bytes", 0)?;
    let inside_bytes: usize = arguments.take("inside_bytes", 0)?;
    let outside_bytes: usize = arguments.take("outside_bytes", 0)?;
    let sweeps: u64 = arguments.take("sweeps", 0)?;
    arguments.finish()?;

    let enclave = Enclave::create(form, "boundary/cross", &[inside_bytes as u64])?;
    let mut outside = vec![0; outside_bytes];
    pages::populate(&mut outside);
    let parent = if ocalls > 0 { System.getppid() } else { 0 };
    let page_count =
        (inside_bytes.div_ceil(PAGE_BYTES) + outside_bytes.div_ceil(PAGE_BYTES)) as u64;
    let work = || -> kernel::Result<bool> {
        let (mut input, mut output, mut right) = (vec![0; bytes], vec![0; bytes], true);
        for round in 1..=ecalls {
            input.fill(round as u8);
            right &= enclave.ecall(ECHO, &[ocalls], &input, &mut output)? == parent;
            right &= input == output;
        }
        for _ in 0..sweeps {
            right &= enclave.call(SWEEP, &[])? + boundary::sweep(black_box(&outside)) == page_count;
        }
        Ok(right)
    };

    let start = Instant::now();
    let results: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or(Ok(false)));
        std::iter::once(work()).chain(joined).collect()
    });
    let elapsed = start.elapsed();
    for right in results {
        if !right? {
            return Err("wrong answer: something changed as it crossed the boundary".into());
        }
    }
    let operations = (ecalls + sweeps) * threads as u64;
    Ok(Report::new(
        elapsed,
        operations,
        (inside_bytes + outside_bytes) as u64,
    ))
}
