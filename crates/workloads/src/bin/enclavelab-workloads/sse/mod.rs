//! Server and Database, from Nye, Ali and Khan's "SSE: Security Service Engines to Scale Enclave
//! Parallelism for System Interactive Applications". They serve until they are stopped.

mod database;
mod server;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[("database", database), ("server", server)];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}

fn database(arguments: &Arguments) -> Result<Report> {
    let table = database::Table::new(arguments.positive("entries", 1024)?);
    listen(arguments, |stream| table.serve(stream))
}

fn server(arguments: &Arguments) -> Result<Report> {
    let root = arguments.take("root", "site".to_owned())?;
    listen(arguments, |stream| server::serve(stream, &root))
}

/// Each worker accepts a connection, serves it to its end, and accepts the next.
fn listen(
    arguments: &Arguments,
    serve: impl Fn(&mut TcpStream) -> io::Result<()> + Sync,
) -> Result<Report> {
    let port: u16 = arguments.take("port", 0)?;
    let workers = arguments.positive("workers", 4)?;
    arguments.finish()?;
    if port == 0 {
        return Err("give a port to listen on, as port=N".into());
    }
    let listener = TcpListener::bind(("127.0.0.1", port))
        .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                while let Ok((mut stream, _)) = listener.accept() {
                    if let Err(error) = stream.set_nodelay(true).and_then(|()| serve(&mut stream)) {
                        eprintln!("dropped a connection: {error}");
                    }
                }
            });
        }
    });
    Err("cannot accept connections".into())
}
