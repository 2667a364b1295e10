//! Writes a synthetic profile for `benchmarks/replay.py`: `synthetic FILE EVENTS THREADS`.
//!
//! The threads read and write sockets and a file, and every 64th call waits for another thread.
//! Several threads have one more that only waits for their end, which keeps the lookahead full.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;

use enclavelab_events::{Call, Event, Kind, Object, Sysno, Timing, Wait, Work};
use enclavelab_profile::{FileUse, ProcessUse, Summary, Writer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, events, threads] = &arguments[..] else {
        return Err("usage: synthetic FILE EVENTS THREADS".into());
    };
    let (events, threads): (u64, u32) = (events.parse()?, threads.parse()?);
    let mut writer = Writer::new(BufWriter::new(File::create(path)?))?;
    let mut random = fastrand::Rng::with_seed(1);
    let all_threads = threads + u32::from(threads > 1);
    for thread in 0..all_threads {
        writer.push(&Event::ThreadStart {
            thread,
            process: 0,
            after: 0,
        })?;
    }
    for index in 0..events {
        let thread = random.u32(0..threads);
        let (sysno, kind, path) = match index % 4 {
            0 => (Sysno::recvfrom, Kind::Tcp, 0),
            1 => (Sysno::pread64, Kind::File, 1),
            2 => (Sysno::sendto, Kind::Tcp, 0),
            _ => (Sysno::getpid, Kind::None, 0),
        };
        let handle = if path == 0 { 2 + thread } else { 1 };
        let call = Call {
            object: Object { kind, handle, path },
            bytes: 100,
            ..Call::new(sysno)
        };
        let waits = index % 64 == 60 && threads > 1;
        let timing = Timing {
            work: Work {
                user_ns: random.u64(200..5000),
                ..Work::default()
            },
            kernel_ns: random.u64(300..3000),
            wait: if waits { Wait::Peer } else { Wait::None },
            blocked_ns: if waits { 20_000 } else { 0 },
            after: if waits { 2 } else { 0 },
        };
        writer.push(&Event::Call {
            thread,
            call,
            timing,
        })?;
    }
    for thread in 0..all_threads {
        writer.push(&Event::ThreadEnd { thread })?;
    }
    let data = FileUse {
        path: "/data/table".into(),
        size: 1 << 20,
        ..FileUse::default()
    };
    let mut summary = Summary {
        files: vec![FileUse::default(), data],
        processes: vec![ProcessUse::default()],
        ..Summary::default()
    };
    (summary.sizing.peak_threads, summary.sizing.peak_processes) = (all_threads, 1);
    writer.finish(summary)?;
    Ok(())
}
