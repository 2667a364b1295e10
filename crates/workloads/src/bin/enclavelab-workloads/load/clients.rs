//! A closed loop: each connection has a thread, and one request in flight.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Arguments, Report, Result};

const LONGEST_LINE: u64 = 4096;
const PERCENTILES: [(&str, f64); 4] =
    [("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("p99.9", 0.999)];

pub fn wrong(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

pub struct Connection {
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
}

impl Connection {
    pub fn send(&mut self, request: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(request)
    }

    /// The next line, without its ending.
    pub fn line(&mut self) -> io::Result<&str> {
        self.line.clear();
        let mut limited = self.stream.by_ref().take(LONGEST_LINE);
        if limited.read_until(b'\n', &mut self.line)? == 0 {
            return Err(wrong("the server closed the connection".into()));
        }
        std::str::from_utf8(self.line.trim_ascii_end())
            .map_err(|_| wrong("the server's reply is not text".into()))
    }

    pub fn expect(&mut self, expected: &str) -> io::Result<()> {
        match self.line()? {
            line if line == expected => Ok(()),
            line => Err(wrong(format!("the server said {line:?}, not {expected:?}"))),
        }
    }

    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.stream.read_exact(buffer)
    }
}

pub struct Clients {
    host: String,
    port: u16,
    connections: usize,
}

impl Clients {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let clients = Self {
            host: arguments.take("host", "127.0.0.1".to_owned())?,
            port: arguments.take("port", 0)?,
            connections: arguments.positive("connections", 4)?,
        };
        match clients.port {
            0 => Err("give the server's port, as port=N".into()),
            _ => Ok(clients),
        }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Shares out the operations. `client` makes, for a connection's number, the function that
    /// does one numbered operation and says how long the server took over it.
    pub fn run<F>(&self, operations: usize, client: impl Fn(usize) -> F + Sync) -> Result<Report>
    where
        F: FnMut(&mut Connection, usize) -> io::Result<Duration>,
    {
        let connections = (0..self.connections)
            .map(|_| self.connect())
            .collect::<Result<Vec<_>>>()?;
        let failed = AtomicBool::new(false);
        let work = |number, mut connection, share: Range<usize>| {
            let mut operate = client(number);
            share
                .take_while(|_| !failed.load(Ordering::Relaxed))
                .map(|operation| operate(&mut connection, operation))
                .collect::<io::Result<Vec<_>>>()
                .inspect_err(|_| failed.store(true, Ordering::Relaxed))
        };
        let edge = |number| operations * number / self.connections;
        let start = Instant::now();
        let shares = thread::scope(|scope| {
            let mut threads = Vec::new();
            for (number, connection) in connections.into_iter().enumerate() {
                let (work, share) = (&work, edge(number)..edge(number + 1));
                threads.push(scope.spawn(move || work(number, connection, share)));
            }
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a client does not panic"))
                .collect::<io::Result<Vec<_>>>()
        })?;
        Ok(report(start.elapsed(), shares.concat()))
    }

    fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect((self.host.as_str(), self.port))
            .map_err(|error| format!("cannot reach {}:{}: {error}", self.host, self.port))?;
        stream.set_nodelay(true)?;
        Ok(Connection {
            stream: BufReader::with_capacity(1 << 16, stream),
            line: Vec::new(),
        })
    }
}

fn report(elapsed: Duration, mut latencies: Vec<Duration>) -> Report {
    latencies.sort_unstable();
    let count = latencies.len() as f64;
    let total: Duration = latencies.iter().sum();
    let mut report = Report::default()
        .with("seconds", elapsed.as_secs_f64())
        .with("operations", count)
        .with("latency", total.as_secs_f64() / count);
    for (name, share) in PERCENTILES {
        let rank = (share * count).ceil() as usize;
        report.add(name, latencies[rank - 1].as_secs_f64());
    }
    report
}
