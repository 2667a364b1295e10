//! A key-value load in the style of YCSB (Cooper and others, 2010). `phase=load` stores the
//! records, and `phase=run` reads and updates them.
//!
//! A value starts with its version, and the rest follows from the seed, the key and that version.
//! So a read can tell a damaged value, another key's, and one older than the last update.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use enclavelab_workloads::random::{Random, fraction};

use super::clients::{Clients, Connection, wrong};
use super::store::Protocol;
use crate::{Arguments, Report, Result};

const VERSION_BYTES: usize = size_of::<u64>();

pub fn run(arguments: &Arguments) -> Result<Report> {
    let clients = Clients::new(arguments)?;
    let protocol = arguments.take("protocol", Protocol::Memcached)?;
    let phase = arguments.take("phase", "run".to_owned())?;
    let count = arguments.positive("records", 1000)?;
    let operations = arguments.positive("operations", 10_000)?;
    let value_bytes = arguments.take("value_bytes", 1000)?;
    let reads: f64 = arguments.take("reads", 0.5)?;
    let skew: f64 = arguments.take("skew", 0.99)?;
    let seed = arguments.take("seed", 0)?;
    arguments.finish()?;
    if value_bytes < 2 * VERSION_BYTES {
        return Err(format!("value_bytes must be at least {}", 2 * VERSION_BYTES).into());
    }
    if !(0.0..=1.0).contains(&reads) || !(0.0..=10.0).contains(&skew) {
        return Err("reads must be from 0 to 1, and skew from 0 to 10".into());
    }
    let records = &Records {
        protocol,
        seed,
        value_bytes,
        states: (0..count).map(|_| State::default()).collect(),
    };
    match phase.as_str() {
        "load" => clients.run(count, |_| {
            |connection: &mut Connection, record| records.store(connection, record, 0)
        }),
        "run" => {
            let keys = &Zipfian::new(count, skew, &mut Random::new(seed));
            clients.run(operations, |number| {
                let mut random = Random::new(seed.wrapping_add(1 + number as u64));
                // A connection starts with a read. A server may leave it waiting until another
                // has closed, and meanwhile it must hold no record's lock.
                let mut first = true;
                move |connection: &mut Connection, _| {
                    let record = keys.draw(&mut random);
                    if std::mem::take(&mut first) || fraction(random.next_u64()) < reads {
                        records.read(connection, record)
                    } else {
                        records.update(connection, record)
                    }
                }
            })
        }
        _ => Err(format!("phase is load or run, not '{phase}'").into()),
    }
}

/// The record of rank r is drawn in proportion to r^-skew. Ranks are scattered over the records.
struct Zipfian {
    cumulative: Vec<f64>,
    records: Vec<usize>,
}

impl Zipfian {
    fn new(count: usize, skew: f64, random: &mut Random) -> Self {
        let cumulative = (1..=count).scan(0.0, |sum, rank| {
            *sum += (rank as f64).powf(-skew);
            Some(*sum)
        });
        Self {
            cumulative: cumulative.collect(),
            records: random.permutation(count),
        }
    }

    fn draw(&self, random: &mut Random) -> usize {
        let point = fraction(random.next_u64()) * self.cumulative[self.records.len() - 1];
        self.records[self.cumulative.partition_point(|&sum| sum < point)]
    }
}

#[derive(Default)]
struct State {
    /// Held over an update, so that the server gets a record's versions in order.
    writer: Mutex<()>,
    /// The last version that the server acknowledged in this run, or 0.
    version: AtomicU64,
}

struct Records {
    protocol: Protocol,
    seed: u64,
    value_bytes: usize,
    states: Vec<State>,
}

impl Records {
    fn value(&self, record: usize, version: u64) -> Vec<u8> {
        let mix = |state: u64, part: u64| Random::new(state).next_u64() ^ part;
        let mut random = Random::new(mix(mix(self.seed, record as u64), version));
        let mut value = Vec::with_capacity(self.value_bytes + VERSION_BYTES);
        value.extend(version.to_le_bytes());
        while value.len() < self.value_bytes {
            value.extend(random.next_u64().to_le_bytes());
        }
        value.truncate(self.value_bytes);
        value
    }

    fn store(&self, to: &mut Connection, record: usize, version: u64) -> io::Result<Duration> {
        let (key, value) = (key(record), self.value(record, version));
        let start = Instant::now();
        self.protocol.set(to, &key, &value)?;
        Ok(start.elapsed())
    }

    fn update(&self, connection: &mut Connection, record: usize) -> io::Result<Duration> {
        let state = &self.states[record];
        let _writer = state.writer.lock();
        let latency = self.store(connection, record, state.version.load(SeqCst) + 1)?;
        state.version.fetch_add(1, SeqCst);
        Ok(latency)
    }

    fn read(&self, connection: &mut Connection, record: usize) -> io::Result<Duration> {
        let (key, mut value) = (key(record), vec![0; self.value_bytes]);
        let oldest = self.states[record].version.load(SeqCst);
        let start = Instant::now();
        self.protocol.get(connection, &key, &mut value)?;
        let latency = start.elapsed();
        let version = u64::from_le_bytes(*value.first_chunk().expect("its size was checked"));
        if value != self.value(record, version) {
            return Err(wrong(format!("the server gave a wrong value for {key}")));
        }
        if version < oldest {
            return Err(wrong(format!("the server lost an update of {key}")));
        }
        Ok(latency)
    }
}

fn key(record: usize) -> String {
    format!("user{record}")
}
