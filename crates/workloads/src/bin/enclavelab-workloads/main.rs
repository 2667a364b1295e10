//! `enclavelab-workloads GROUP NAME [name=value...]` runs one workload and prints one JSON line.
//!
//! Syscalls go through the C library, which Gramine replaces with one that does not trap.

mod arguments;
mod micro;

use std::process::ExitCode;

use arguments::Arguments;

/// What a workload reports, by name.
type Figures = Vec<(&'static str, f64)>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn run(words: &[String]) -> Result<String> {
    let [group, name, rest @ ..] = words else {
        return Err("usage: enclavelab-workloads GROUP NAME [name=value...]".into());
    };
    let arguments = Arguments::parse(rest)?;
    let figures = match group.as_str() {
        "micro" => micro::run(name, &arguments)?,
        _ => return Err(format!("there is no group '{group}'").into()),
    };
    let fields: String = figures
        .iter()
        .map(|(key, value)| format!(", \"{key}\": {value}"))
        .collect();
    Ok(format!("{{\"workload\": \"{group}/{name}\"{fields}}}"))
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
