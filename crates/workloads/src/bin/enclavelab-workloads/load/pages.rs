//! Asks a web server for one page over kept-alive connections, and compares it with a file.

use std::io;
use std::time::Instant;

use super::clients::{Clients, Connection, wrong};
use crate::{Arguments, Report, Result};

pub fn run(arguments: &Arguments) -> Result<Report> {
    let clients = Clients::new(arguments)?;
    let requests = arguments.positive("requests", 10_000)?;
    let path = arguments.take("path", "/index.html".to_owned())?;
    let file = arguments.take("file", "index.html".to_owned())?;
    arguments.finish()?;
    let page = std::fs::read(&file).map_err(|error| format!("cannot read {file}: {error}"))?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", clients.host());
    let (page, request, file) = (&page, &request, &file);
    clients.run(requests, |_| {
        let mut body = vec![0; page.len()];
        move |connection: &mut Connection, _| {
            let start = Instant::now();
            connection.send(request.as_bytes())?;
            let same_length = read_headers(connection)? == Some(page.len());
            if same_length {
                connection.fill(&mut body)?;
            }
            let latency = start.elapsed();
            if !same_length || body != *page {
                return Err(wrong(format!("the page served differs from {file}")));
            }
            Ok(latency)
        }
    })
}

/// The length of the body that follows, if the headers give it.
fn read_headers(connection: &mut Connection) -> io::Result<Option<usize>> {
    let status = connection.line()?;
    if status.split(' ').nth(1) != Some("200") {
        return Err(wrong(format!("the server said {status:?}")));
    }
    let mut length = None;
    while let Some((name, value)) = connection.line()?.split_once(':') {
        if name.eq_ignore_ascii_case("content-length") {
            length = value.trim().parse().ok();
        }
    }
    Ok(length)
}
