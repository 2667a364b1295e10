//! Three functions make 60%, 30% and 10% of the writes. `small` is inlined.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

#[inline(never)]
fn large(file: &mut File) {
    for _ in 0..60 {
        file.write_all(b"x").unwrap();
    }
}

#[inline(never)]
fn medium(file: &mut File) {
    for _ in 0..30 {
        file.write_all(b"x").unwrap();
    }
}

#[inline(always)]
fn small(file: &mut File) {
    for _ in 0..10 {
        file.write_all(b"x").unwrap();
    }
}

fn main() {
    let mut file = File::from(std::io::stdout().as_fd().try_clone_to_owned().unwrap());
    for _ in 0..100 {
        large(&mut file);
        medium(&mut file);
        small(&mut file);
    }
}
