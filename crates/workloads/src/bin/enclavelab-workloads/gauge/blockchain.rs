//! Threads mine a chain of blocks, and call the kernel for each hash.
//!
//! They search for each block's least nonce whose SHA-256 starts with enough zero bits. Afterwards
//! every link and proof is recomputed outside, and the hash must give the standard's example
//! answers. An operation is a hash.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use std::{fs, thread};

use enclavelab_workloads::gauge::blockchain::HASH;
use enclavelab_workloads::kernel;
use enclavelab_workloads::random::Random;
use enclavelab_workloads::sha256::{self, Digest, sha256};

use crate::enclave::{Enclave, Form};
use crate::{Arguments, Report, Result};

const PAYLOAD_BYTES: usize = 1024;
const MOST_BITS: u32 = 40;

struct Block {
    payload: Vec<u8>,
    nonce: u64,
    hash: Digest,
}

/// The previous block's hash, the payload's hash, the height and the nonce.
struct Header([u8; 80]);

impl Header {
    fn new(previous: &Digest, payload: &Digest, height: usize) -> Self {
        let mut bytes = [0; 80];
        bytes[..32].copy_from_slice(previous);
        bytes[32..64].copy_from_slice(payload);
        bytes[64..72].copy_from_slice(&(height as u64).to_le_bytes());
        Self(bytes)
    }

    fn with(&self, nonce: u64) -> [u8; 80] {
        let mut bytes = self.0;
        bytes[72..].copy_from_slice(&nonce.to_le_bytes());
        bytes
    }
}

fn zero_bits(hash: &Digest) -> u32 {
    u64::from_be_bytes(std::array::from_fn(|at| hash[at])).leading_zeros()
}

struct Miner {
    enclave: Enclave,
    threads: usize,
    bits: u32,
    hashes: AtomicU64,
}

impl Miner {
    fn hash(&self, message: &[u8]) -> kernel::Result<Digest> {
        let mut digest = Digest::default();
        self.enclave.ecall(HASH, &[], message, &mut digest)?;
        Ok(digest)
    }

    /// The least nonce that works, so that the chain does not depend on the threads. They claim
    /// small batches in order, and so do almost the same work however they are scheduled.
    fn nonce(&self, header: &Header) -> kernel::Result<u64> {
        const BATCH: u64 = 64;
        let (next, best) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        let search = || -> kernel::Result<()> {
            let mut tried = 0;
            loop {
                let first = next.fetch_add(BATCH, Relaxed);
                if first > best.load(Relaxed) {
                    self.hashes.fetch_add(tried, Relaxed);
                    return Ok(());
                }
                for nonce in first..first + BATCH {
                    if zero_bits(&self.hash(&header.with(nonce))?) >= self.bits {
                        best.fetch_min(nonce, Relaxed);
                    }
                }
                tried += BATCH;
            }
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads).map(|_| scope.spawn(search)).collect();
            let mut results = threads.into_iter().map(|thread| thread.join());
            results.try_for_each(|result| result.unwrap_or(Err("a miner panicked".into())))
        })?;
        Ok(best.into_inner())
    }

    fn mine(&self, blocks: usize, random: &mut Random) -> kernel::Result<Vec<Block>> {
        let (mut chain, mut hash) = (Vec::new(), Digest::default());
        for height in 0..blocks {
            let payload: Vec<u8> = (0..PAYLOAD_BYTES)
                .map(|_| random.next_u64() as u8)
                .collect();
            let header = Header::new(&hash, &self.hash(&payload)?, height);
            let nonce = self.nonce(&header)?;
            hash = self.hash(&header.with(nonce))?;
            self.hashes.fetch_add(2, Relaxed);
            chain.push(Block {
                payload,
                nonce,
                hash,
            });
        }
        Ok(chain)
    }
}

/// Checks every link and proof of work outside the kernel. Gives the headers, in hexadecimal.
fn verify(chain: &[Block], bits: u32) -> Result<String> {
    if !sha256::passes_known_answer() {
        return Err("SHA-256 does not give the published answers".into());
    }
    let (mut previous, mut headers) = (Digest::default(), String::new());
    for (height, block) in chain.iter().enumerate() {
        let header = Header::new(&previous, &sha256(&block.payload), height).with(block.nonce);
        previous = sha256(&header);
        if previous != block.hash || zero_bits(&previous) < bits {
            return Err(format!("block {height} has the wrong hash").into());
        }
        header
            .iter()
            .try_for_each(|byte| write!(headers, "{byte:02x}"))?;
        headers.push('\n');
    }
    Ok(headers)
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let form = Form::take(arguments)?;
    let blocks = arguments.positive("blocks", 3)?;
    let threads = arguments.positive("threads", 2)?;
    let bits = arguments.take("bits", 16)?;
    let mut random = Random::new(arguments.take("seed", 0)?);
    let export = arguments.take("export", String::new())?;
    arguments.finish()?;
    if bits > MOST_BITS {
        return Err(format!("bits cannot be over {MOST_BITS}").into());
    }
    let enclave = Enclave::create(form, "gauge/blockchain", &[])?;
    let miner = Miner {
        enclave,
        threads,
        bits,
        hashes: AtomicU64::new(0),
    };

    let start = Instant::now();
    let chain = miner.mine(blocks, &mut random)?;
    let elapsed = start.elapsed();

    let headers = verify(&chain, bits)?;
    if !export.is_empty() {
        fs::write(export, headers)?;
    }
    let footprint = (blocks * PAYLOAD_BYTES) as u64;
    Ok(Report::new(elapsed, miner.hashes.into_inner(), footprint).with("blocks", blocks as f64))
}
