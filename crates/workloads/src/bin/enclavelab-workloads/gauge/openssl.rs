//! Makes an encrypted file, has the kernel transform it, and checks the file that comes back.
//!
//! The kernel reads the file in pieces of 64 KiB, and replaces each word with a rolling hash. When
//! ported, its five phases are an ECALL each, and each piece is an OCALL. The check decrypts the
//! output and undoes the hash, and the cipher must give NIST's example answer. In the whole form,
//! making and checking the files doubles the OCALLs that are counted. An operation is a byte.
//!
//! SGXGauge links Intel's SGX SSL, and names neither its cipher nor its processing.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use enclavelab_workloads::aes::{self, Ctr};
use enclavelab_workloads::gauge::openssl::{CRYPT, MULTIPLIER, PIECE_BYTES, PROCESS, READ, WRITE};
use enclavelab_workloads::random::Random;

use crate::enclave::{Enclave, Form};
use crate::os::now_ns;
use crate::scratch::ScratchFile;
use crate::{Arguments, Report, Result};

/// The data is no secret.
const KEY: &[u8; 16] = b"enclavelab gauge";
const INPUT_NONCE: u64 = 1;
const OUTPUT_NONCE: u64 = 2;

/// The driver holds one piece at a time, so that the footprint is the kernel's.
fn pieces(bytes: usize) -> impl Iterator<Item = usize> {
    (0..bytes)
        .step_by(PIECE_BYTES)
        .map(move |at| PIECE_BYTES.min(bytes - at))
}

fn generate(mut file: File, bytes: usize, mut random: Random) -> Result<()> {
    let mut stream = Ctr::new(KEY, u128::from(INPUT_NONCE) << 64);
    let mut buffer = vec![0; PIECE_BYTES];
    for length in pieces(bytes) {
        let piece = &mut buffer[..length];
        piece
            .as_chunks_mut()
            .0
            .fill_with(|| random.next_u64().to_le_bytes());
        stream.apply(piece);
        file.write_all(piece)?;
    }
    Ok(())
}

/// Undoes the rolling hash, which must give the seeded words back.
fn verify(mut file: File, bytes: usize, mut random: Random, last: u64) -> Result<()> {
    let mut stream = Ctr::new(KEY, u128::from(OUTPUT_NONCE) << 64);
    let (mut buffer, mut previous) = (vec![0; PIECE_BYTES], 0_u64);
    for length in pieces(bytes) {
        let piece = &mut buffer[..length];
        file.read_exact(piece)?;
        stream.apply(piece);
        for word in piece.as_chunks().0 {
            let hash = u64::from_le_bytes(*word);
            if hash.wrapping_sub(previous.wrapping_mul(MULTIPLIER)) != random.next_u64() {
                return Err("the output file is wrong".into());
            }
            previous = hash;
        }
    }
    if previous != last || file.read(&mut buffer)? != 0 {
        return Err("the output file ends wrongly".into());
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let bytes = arguments.positive("bytes", 1 << 20)?.next_multiple_of(8);
    let folder = arguments.take("folder", PathBuf::from("."))?;
    let random = Random::new(arguments.take("seed", 0)?);
    let prefix = arguments.take("export", String::new())?;
    arguments.finish()?;
    if !is_x86_feature_detected!("aes") {
        return Err("this processor has no AES-NI".into());
    }
    if !aes::passes_known_answer() {
        return Err("AES does not give the published answer".into());
    }
    let input = ScratchFile::create(&folder, &[])?;
    let output = ScratchFile::create(&folder, &[])?;
    generate(File::create(input.path())?, bytes, random.clone())?;
    let enclave = Enclave::create(form, "gauge/openssl", &[])?;

    let mut phases = Vec::new();
    let mut phase = |name, function, args: &[u64], data: &[u8]| {
        let start = Instant::now();
        let result = enclave.ecall(function, args, data, &mut []);
        phases.push((name, start.elapsed()));
        result
    };
    phase("read", READ, &[], input.path().as_os_str().as_bytes())?;
    phase("decrypt", CRYPT, &[INPUT_NONCE], KEY)?;
    let last = phase("process", PROCESS, &[], &[])?;
    let before = now_ns(libc::CLOCK_THREAD_CPUTIME_ID);
    phase("encrypt", CRYPT, &[OUTPUT_NONCE], KEY)?;
    let encrypt_cpu_ns = now_ns(libc::CLOCK_THREAD_CPUTIME_ID) - before;
    phase("write", WRITE, &[], output.path().as_os_str().as_bytes())?;

    verify(File::open(output.path())?, bytes, random, last)?;
    if !prefix.is_empty() {
        fs::copy(input.path(), format!("{prefix}.in"))?;
        fs::copy(output.path(), format!("{prefix}.out"))?;
    }
    let elapsed: Duration = phases.iter().map(|(_, time)| time).sum();
    let mut report = Report::new(elapsed, bytes as u64, bytes as u64);
    for (name, time) in phases {
        report.add(format!("{name}_seconds"), time.as_secs_f64());
    }
    Ok(report.with("encrypt_cpu_seconds", encrypt_cpu_ns as f64 / 1e9))
}
