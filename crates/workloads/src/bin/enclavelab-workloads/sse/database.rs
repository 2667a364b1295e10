//! Algorithm 2: a key-value store that makes one read and one send for each request, and sends
//! while it holds the entry's spin lock. It speaks memcached's `get` and `set`.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, MutexGuard};

const BUFFER_BYTES: usize = 4096;

#[derive(Default)]
struct Entry {
    key: Option<usize>,
    data: Vec<u8>,
}

/// A key's entry is its number modulo the size. A `set` replaces whatever was there.
pub struct Table(Vec<Mutex<Entry>>);

struct Request<'a> {
    name: &'a str,
    key: usize,
    /// What a `set` stores.
    data: Option<&'a [u8]>,
    bytes: usize,
}

impl Table {
    pub fn new(entries: usize) -> Self {
        Self((0..entries).map(|_| Mutex::default()).collect())
    }

    pub fn serve(&self, stream: &mut TcpStream) -> io::Result<()> {
        let (mut buffer, mut filled) = (vec![0; BUFFER_BYTES], 0);
        let mut response = Vec::with_capacity(BUFFER_BYTES);
        loop {
            if let Some(request) = parse(&buffer[..filled])? {
                let used = request.bytes;
                self.answer(&request, &mut response, stream)?;
                buffer.copy_within(used..filled, 0);
                filled -= used;
            } else if filled == BUFFER_BYTES {
                return Err(io::Error::other("the request is too long"));
            } else {
                match stream.read(&mut buffer[filled..])? {
                    0 => return Ok(()),
                    count => filled += count,
                }
            }
        }
    }

    fn answer(&self, request: &Request, reply: &mut Vec<u8>, to: &mut TcpStream) -> io::Result<()> {
        reply.clear();
        let mut entry = self.spin_lock(request.key);
        if let Some(data) = request.data {
            entry.key = Some(request.key);
            data.clone_into(&mut entry.data);
            reply.extend_from_slice(b"STORED\r\n");
        } else {
            if entry.key == Some(request.key) {
                write!(reply, "VALUE {} 0 {}\r\n", request.name, entry.data.len())?;
                reply.extend_from_slice(&entry.data);
                reply.extend_from_slice(b"\r\n");
            }
            reply.extend_from_slice(b"END\r\n");
        }
        to.write_all(reply)
    }

    /// Nobody ever waits in the mutex, so neither taking nor releasing it makes a syscall.
    fn spin_lock(&self, key: usize) -> MutexGuard<'_, Entry> {
        loop {
            if let Ok(entry) = self.0[key % self.0.len()].try_lock() {
                return entry;
            }
            std::hint::spin_loop();
        }
    }
}

/// The first request, or None if it has not all arrived.
fn parse(received: &[u8]) -> io::Result<Option<Request<'_>>> {
    let unknown = || io::Error::other("the request is not a get or set of a numbered key");
    let Some(end) = received.iter().position(|&byte| byte == b'\n') else {
        return Ok(None);
    };
    let line = str::from_utf8(&received[..end]).map_err(|_| unknown())?;
    let mut words = line.split_ascii_whitespace();
    let (command, name) = words.next().zip(words.next()).ok_or_else(unknown)?;
    let number = name.trim_start_matches(char::is_alphabetic);
    let key = number.parse().map_err(|_| unknown())?;
    let start = end + 1;
    let (data, bytes) = match (command, words.nth(2).map(str::parse::<u16>)) {
        ("get", None) => (None, start),
        ("set", Some(Ok(size))) => {
            let stop = start + usize::from(size);
            if received.len() < stop + 2 {
                return Ok(None);
            }
            (Some(&received[start..stop]), stop + 2)
        }
        _ => return Err(unknown()),
    };
    Ok(Some(Request {
        name,
        key,
        data,
        bytes,
    }))
}
