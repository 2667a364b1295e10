//! Threads that each copy their own share of a buffer, and make `calls` syscalls every `every`
//! copies.
//!
//! Each call reads a byte of a file in `folder`, which must be an allowed mount for the read to
//! leave the enclave. The copy must equal the seeded input. `bytes_per_second` and `latency_ns` run
//! from the first thread's start to the last one's end, and the latency is of one whole buffer. The
//! `thread_` figures are means over the threads, each for its own share.

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::RwLock;
use std::thread;
use std::time::Instant;

use enclavelab_workloads::pages::collect;
use enclavelab_workloads::random::Random;

use crate::scratch::ScratchFile;
use crate::{Arguments, Report, Result};

/// What the syscalls read.
const MARK: u8 = 0x5a;

struct Plan {
    iterations: usize,
    calls: usize,
    every: usize,
}

/// What one thread did.
struct Work {
    start: Instant,
    end: Instant,
    bytes: usize,
    syscalls: usize,
}

pub fn run(arguments: &Arguments) -> Result<Report> {
    let bytes = arguments.positive("bytes", 2 << 20)?;
    let threads = arguments.positive("threads", 1)?;
    let plan = Plan {
        iterations: arguments.positive("iterations", 10_000)?,
        calls: arguments.take("calls", 0)?,
        every: arguments.positive("every", 1)?,
    };
    let seed = arguments.take("seed", 1)?;
    let folder = arguments.take("folder", std::env::temp_dir())?;
    arguments.finish()?;
    if threads > bytes {
        return Err("threads cannot be over bytes".into());
    }

    // A library OS answers getppid or /dev/null by itself. Reading a file has to leave.
    let scratch = (plan.calls > 0)
        .then(|| ScratchFile::create(&folder, &[MARK]))
        .transpose()?;
    let source = collect(bytes, generated(seed))?;
    let mut target = collect(bytes, source.iter().map(|byte| !byte))?;

    let share = |index: usize| bytes * (index + 1) / threads - bytes * index / threads;
    // Unlike a barrier, this lets the threads end if one of them cannot be started.
    let gate = RwLock::new(false);
    let work = thread::scope(|scope| -> Result<Vec<Work>> {
        let mut open = gate.write().expect("nobody has held it");
        let (mut source, mut target) = (&source[..], &mut target[..]);
        let mut workers = Vec::new();
        for index in 0..threads {
            let (from, to);
            (from, source) = source.split_at(share(index));
            (to, target) = target.split_at_mut(share(index));
            let file = scratch.as_ref().map(|file| File::open(file.path()));
            let (file, gate, plan) = (file.transpose()?, &gate, &plan);
            workers.push(thread::Builder::new().spawn_scoped(scope, move || {
                let open = gate.read().is_ok_and(|open| *open);
                open.then(|| copy(from, to, file.as_ref(), plan))
            })?);
        }
        *open = true;
        drop(open);
        let ended = workers.into_iter().map(|worker| worker.join());
        ended
            .map(|work| Ok(work.ok().flatten().ok_or("a thread failed")??))
            .collect()
    })?;

    if !target.iter().copied().eq(generated(seed).take(bytes)) {
        return Err("wrong answer: the copy differs from the original".into());
    }
    Ok(figures(&work, bytes, plan.iterations))
}

fn generated(seed: u64) -> impl Iterator<Item = u8> {
    let mut random = Random::new(seed);
    std::iter::repeat_with(move || random.next_u64().to_le_bytes()).flatten()
}

fn copy(source: &[u8], target: &mut [u8], file: Option<&File>, plan: &Plan) -> io::Result<Work> {
    let mut syscalls = 0;
    let start = Instant::now();
    for iteration in 1..=plan.iterations {
        black_box(&mut *target).copy_from_slice(black_box(source));
        let Some(file) = file.filter(|_| iteration % plan.every == 0) else {
            continue;
        };
        for _ in 0..plan.calls {
            let mut byte = [0];
            file.read_exact_at(&mut byte, 0)?;
            if byte != [MARK] {
                return Err(io::Error::other("wrong answer: read another byte"));
            }
            syscalls += 1;
        }
    }
    Ok(Work {
        start,
        end: Instant::now(),
        bytes: source.len(),
        syscalls,
    })
}

/// An operation is one copy of the whole buffer, however many threads share it.
fn figures(work: &[Work], bytes: usize, iterations: usize) -> Report {
    let start = work.iter().fold(work[0].start, |t, one| t.min(one.start));
    let end = work.iter().fold(work[0].end, |t, one| t.max(one.end));
    let between = |start: Instant, end: Instant| (end - start).as_secs_f64();
    let (seconds, copies) = (between(start, end), iterations as f64);
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (latencies, rates): (Vec<f64>, Vec<f64>) = work
        .iter()
        .map(|one| (between(one.start, one.end) / copies, one.bytes as f64))
        .map(|(latency, bytes)| (latency, bytes / latency))
        .unzip();
    let slowest = rates.iter().copied().fold(f64::MAX, f64::min);
    let fastest = rates.iter().copied().fold(0.0, f64::max);
    let syscalls: usize = work.iter().map(|one| one.syscalls).sum();
    Report::new(end - start, iterations as u64, 2 * bytes as u64)
        .with("syscalls", syscalls as f64)
        .with("bytes_per_second", bytes as f64 * copies / seconds)
        .with("latency_ns", seconds * 1e9 / copies)
        .with("thread_bytes_per_second", mean(&rates))
        .with("slowest_thread_bytes_per_second", slowest)
        .with("fastest_thread_bytes_per_second", fastest)
        .with("thread_latency_ns", mean(&latencies) * 1e9)
}
