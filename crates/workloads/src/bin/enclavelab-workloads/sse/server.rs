//! Algorithm 1: a web server that makes ten syscalls for each request.
//!
//! If a request has not arrived when it asks for its size, it waits in `read`.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::net::TcpStream;
use std::os::fd::AsRawFd;

/// The buffer for a request that has not arrived yet, so that its size is unknown.
const USUAL_REQUEST: usize = 200;
const LONGEST_REQUEST: usize = 8192;
const NOT_FOUND: &[u8] = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";

pub fn serve(stream: &mut TcpStream, root: &str) -> io::Result<()> {
    while let Some(request) = read_request(stream)? {
        match page_name(&request).and_then(|name| File::open(format!("{root}/{name}")).ok()) {
            Some(file) => send_page(stream, file)?,
            None => stream.write_all(NOT_FOUND)?,
        }
    }
    Ok(())
}

/// None once the client has left.
fn read_request(stream: &mut TcpStream) -> io::Result<Option<Vec<u8>>> {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        let had = request.len();
        if had > LONGEST_REQUEST {
            return Err(io::Error::other("the request is too long"));
        }
        request.resize(
            had + waiting(stream)?.clamp(USUAL_REQUEST, LONGEST_REQUEST),
            0,
        );
        match stream.read(&mut request[had..])? {
            0 => return Ok(None),
            count => request.truncate(had + count),
        }
    }
    Ok(Some(request))
}

/// Only files directly in the root are served.
fn page_name(request: &[u8]) -> Option<&str> {
    let (name, _) = str::from_utf8(request.strip_prefix(b"GET /")?)
        .ok()?
        .split_once(' ')?;
    (!name.is_empty() && !name.starts_with('.') && !name.contains('/')).then_some(name)
}

fn send_page(stream: &mut TcpStream, mut file: File) -> io::Result<()> {
    let (size, modified) = size_and_time(&file)?;
    stream.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n").as_bytes())?;
    if size_and_time(&file)? != (size, modified) {
        return Err(io::Error::other("the page changed while it was served"));
    }
    file.rewind()?;
    let mut page = vec![0; size];
    file.read_exact(&mut page)?;
    stream.write_all(&page)
}

fn waiting(stream: &TcpStream) -> io::Result<usize> {
    let mut bytes: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int, which is what it is given.
    match unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &mut bytes) } {
        0 => Ok(bytes as usize),
        _ => Err(io::Error::last_os_error()),
    }
}

/// By `fstat`, as in the paper: the standard library would call `statx`.
fn size_and_time(file: &File) -> io::Result<(usize, (i64, i64))> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` has room for its result, which is read only if it succeeds.
    let status = unsafe {
        if libc::fstat(file.as_raw_fd(), status.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        status.assume_init()
    };
    Ok((
        status.st_size as usize,
        (status.st_mtime, status.st_mtime_nsec),
    ))
}
