//! Prints a profile's events, one a line: `cargo run --release --example dump -- FILE`.

use std::io::{self, Write};

use enclavelab_profile::Reader;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a profile")?;
    let mut reader = Reader::open(path.as_ref())?;
    let mut output = io::BufWriter::new(io::stdout().lock());
    while let Some(event) = reader.next_event()? {
        writeln!(output, "{event:?}")?;
    }
    Ok(output.flush()?)
}
