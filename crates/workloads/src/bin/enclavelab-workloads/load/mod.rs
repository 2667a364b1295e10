//! Clients that load a server and check every reply.

mod clients;
mod pages;
mod store;
mod ycsb;

use crate::{Arguments, Driver, Report, Result, dispatch};

const DRIVERS: &[(&str, Driver)] = &[("pages", pages::run), ("ycsb", ycsb::run)];

pub fn run(name: &str, arguments: &Arguments) -> Result<Report> {
    dispatch(DRIVERS, name, arguments)
}
