//! `lmbench syscall`: LMbench's `lat_syscall`.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::time::Instant;

use enclavelab_workloads::lmbench::syscall::{FSTAT, GETPPID, OPEN_CLOSE, READ, STAT, WRITE};
use enclavelab_workloads::random::Random;

use super::latency;
use crate::enclave::{Enclave, Form};
use crate::scratch::ScratchFile;
use crate::{Arguments, Report, Result};

pub fn run(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let operation = arguments.take("operation", "getppid".to_owned())?;
    let count = arguments.positive("count", 100_000)? as u64;
    let size = 1 + Random::new(arguments.take("seed", 1)?).below(4096);
    let folder = arguments.take("folder", std::env::temp_dir())?;
    arguments.finish()?;

    let scratch = ScratchFile::create(&folder, &vec![0; size])?;
    let file = scratch.path().as_os_str().as_bytes();
    let (function, path, result): (_, &[u8], _) = match operation.as_str() {
        "getppid" => (GETPPID, b"", u64::from(parent_id())),
        "read" => (READ, b"/dev/zero", 1),
        "write" => (WRITE, b"/dev/null", 1),
        "stat" => (STAT, file, size as u64),
        "fstat" => (FSTAT, file, size as u64),
        "open-close" => (OPEN_CLOSE, file, 1),
        other => return Err(format!("operation cannot be '{other}'").into()),
    };
    let enclave = Enclave::create(form, "lmbench/syscall", &[])?;

    let start = Instant::now();
    let sum = enclave.ecall(function, &[count], path, &mut [])?;
    let elapsed = start.elapsed();

    if sum != result * count {
        return Err(format!("wrong answer: {operation} did not give {result} every time").into());
    }
    Ok(latency(elapsed, count))
}
