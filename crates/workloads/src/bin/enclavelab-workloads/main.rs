//! `enclavelab-workloads GROUP NAME [name=value...]` runs one workload and prints one JSON line.
//!
//! Syscalls go through the C library, which Gramine replaces with one that does not trap.

mod arguments;
mod boundary;
mod enclave;
mod gauge;
mod lmbench;
mod load;
mod micro;
mod os;
mod parallel;
mod port;
mod report;
mod scratch;
mod sse;

use std::process::ExitCode;

use arguments::Arguments;
use report::Report;

/// Runs one workload and verifies its answer.
type Driver = fn(&Arguments) -> Result<Report>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn dispatch(drivers: &[(&str, Driver)], name: &str, arguments: &Arguments) -> Result<Report> {
    match drivers.iter().find(|(known, _)| *known == name) {
        Some((_, driver)) => driver(arguments),
        None => Err(format!("the group has no workload '{name}'").into()),
    }
}

fn run(words: &[String]) -> Result<String> {
    let [group, name, rest @ ..] = words else {
        return Err("usage: enclavelab-workloads GROUP NAME [name=value...]".into());
    };
    let arguments = Arguments::parse(rest)?;
    let report = match group.as_str() {
        "boundary" => dispatch(&[("cross", boundary::cross)], name, &arguments)?,
        "gauge" => gauge::run(name, &arguments)?,
        "lmbench" => lmbench::run(name, &arguments)?,
        "load" => load::run(name, &arguments)?,
        "parallel" => parallel::run(name, &arguments)?,
        "port" => port::run(name, &arguments)?,
        "sse" => sse::run(name, &arguments)?,
        "micro" => micro::run(name, &arguments)?,
        _ => return Err(format!("there is no group '{group}'").into()),
    };
    Ok(report.line(&format!("{group}/{name}")))
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    match run(&words) {
        Ok(line) => {
            println!("{line}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("enclavelab-workloads: {error}");
            ExitCode::FAILURE
        }
    }
}
