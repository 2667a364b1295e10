//! `get` and `set` in memcached's text protocol and in Redis's.

use std::io::{self, Write};
use std::str::FromStr;

use super::clients::{Connection, wrong};

#[derive(Clone, Copy)]
pub enum Protocol {
    Memcached,
    Redis,
}

impl FromStr for Protocol {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        match name {
            "memcached" => Ok(Self::Memcached),
            "redis" => Ok(Self::Redis),
            _ => Err(()),
        }
    }
}

impl Protocol {
    pub fn set(self, connection: &mut Connection, key: &str, value: &[u8]) -> io::Result<()> {
        let (mut request, size) = (Vec::with_capacity(value.len() + 64), value.len());
        let stored = match self {
            Self::Memcached => {
                write!(request, "set {key} 0 0 {size}\r\n")?;
                "STORED"
            }
            Self::Redis => {
                let length = key.len();
                write!(
                    request,
                    "*3\r\n$3\r\nSET\r\n${length}\r\n{key}\r\n${size}\r\n"
                )?;
                "+OK"
            }
        };
        request.extend_from_slice(value);
        request.extend_from_slice(b"\r\n");
        connection.send(&request)?;
        connection.expect(stored)
    }

    /// A miss is an error, and so is a value of another length.
    pub fn get(self, connection: &mut Connection, key: &str, value: &mut [u8]) -> io::Result<()> {
        let size = value.len();
        let (request, found) = match self {
            Self::Memcached => (format!("get {key}\r\n"), format!("VALUE {key} 0 {size}")),
            Self::Redis => (
                format!("*2\r\n$3\r\nGET\r\n${}\r\n{key}\r\n", key.len()),
                format!("${size}"),
            ),
        };
        connection.send(request.as_bytes())?;
        connection
            .expect(&found)
            .map_err(|error| wrong(format!("{key} could not be read: {error}")))?;
        connection.fill(value)?;
        connection.expect("")?;
        match self {
            Self::Memcached => connection.expect("END"),
            Self::Redis => Ok(()),
        }
    }
}
