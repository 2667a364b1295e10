//! Reading and writing a file. Whether it is allowed, trusted or encrypted is up to the runtime.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use enclavelab_workloads::pages::{self, PAGE_BYTES};

use super::{Batch, Part, uncontrolled};
use crate::{Arguments, Result};

/// Opens `path`. With `create=BYTES` it is made afresh, which an encrypted file must be.
fn open(arguments: &Arguments) -> Result<File> {
    let path = arguments.take("path", String::new())?;
    let bytes = arguments.take("create", 0)?;
    let opened = if bytes == 0 {
        File::open(&path)
    } else {
        File::create_new(&path).and_then(|file| {
            file.write_all_at(&vec![1; bytes], 0)?;
            Ok(file)
        })
    };
    Ok(opened.map_err(|error| format!("path '{path}': {error}"))?)
}

/// A buffer of `bytes`, and offsets that step through the file again and again.
fn blocks(
    file: &File,
    arguments: &Arguments,
) -> Result<(&'static mut [u8], impl FnMut() -> u64 + use<>)> {
    let bytes = arguments.positive("bytes", 1)?;
    let (blocks, mut done) = ((file.metadata()?.len() / bytes as u64).max(1), 0);
    // Some processors copy many times more slowly to an address just past a page's start.
    let space = vec![1; bytes + PAGE_BYTES].leak();
    let start = space.as_ptr().align_offset(PAGE_BYTES);
    Ok((&mut space[start..][..bytes], move || {
        done += 1;
        done % blocks * bytes as u64
    }))
}

pub fn read(arguments: &Arguments) -> Result<Batch> {
    let file = open(arguments)?;
    let (buffer, mut offset) = blocks(&file, arguments)?;
    Ok(uncontrolled(move || file.read_exact_at(buffer, offset())))
}

pub fn write(arguments: &Arguments) -> Result<Batch> {
    let file = open(arguments)?;
    let (buffer, mut offset) = blocks(&file, arguments)?;
    Ok(uncontrolled(move || file.write_all_at(buffer, offset())))
}

/// Work on `pages` pages with a call after each stretch. The control makes all its calls last.
pub fn refill(arguments: &Arguments) -> Result<Batch> {
    let file = open(arguments)?;
    let memory = vec![1; arguments.positive("pages", 128)? * PAGE_BYTES];
    Ok(Box::new(move |part, count| {
        let mut state = 1;
        for _ in 0..count {
            state = black_box(pages::chain(&memory, state));
            if part == Part::Test {
                file.read_exact_at(&mut [0], 0)?;
            }
        }
        if part == Part::Control {
            (0..count).try_for_each(|_| file.read_exact_at(&mut [0], 0))?;
        }
        Ok(())
    }))
}
