//! A key-value store: Algorithm 2 of the SSE paper.
//!
//! A request reads a query, locks an entry, gets or sets it, sends the answer and unlocks. Both of
//! its calls cross the boundary, under SGX and under SEV.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::kernel::{Kernel, STATE_BYTES, Syscall, fetching, passing};
use super::layout::{Layout, Table, head};
use super::requests::{Requests, Service};
use super::{Limits, Programs, linux};
use crate::Error;
use crate::program::{Op, Setup, Span, Step};

/// A query's command and key, or a response's status.
const HEADER_BYTES: u64 = 64;
const LOCK_BYTES: u64 = 4;

/// The settings under `database`. workloads.toml says what each means.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    pub requests: u64,
    pub query_bytes: u64,
    pub get_share: f64,
    pub entries: u64,
    pub code_bytes: u64,
    pub instructions: u64,
    pub syscall_scale: f64,
}

/// The code and the table, which all workers use.
#[derive(Clone, Copy)]
struct Store {
    parse: Op,
    respond: Op,
    get_share: f64,
    locks: Table,
    values: Table,
}

struct Worker {
    store: Store,
    syscalls: [Syscall; linux::DATABASE.len()],
    /// Gets that are due. One is made whenever this reaches 1, so the mix is exact.
    gets_due: f64,
    // The kernel's memory for this worker.
    socket: Span,
    arrivals: Table,
    sent: Span,
    // Its heap.
    query: Span,
    response: Span,
}

impl Database {
    fn check(&self) -> Result<(), Error> {
        let limits = Limits("database");
        limits.count("requests", self.requests)?;
        limits.bytes("query_bytes", self.query_bytes)?;
        limits.share("get_share", self.get_share)?;
        limits.count("entries", self.entries)?;
        limits.code("code_bytes", self.code_bytes)?;
        limits.instructions("instructions", self.instructions)?;
        limits.scale("syscall_scale", self.syscall_scale)
    }

    fn store(&self, layout: &mut Layout) -> Store {
        let [parse, respond] = [(); 2].map(|()| Op::Run {
            code: layout.take(self.code_bytes),
            instructions: self.instructions / 2,
        });
        Store {
            parse,
            respond,
            get_share: self.get_share,
            locks: layout.table(self.entries, LOCK_BYTES),
            values: layout.table(self.entries, self.query_bytes),
        }
    }

    pub(super) fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        self.check()?;
        let mut layout = Layout::new(setup);
        let store = self.store(&mut layout);
        let kernel = Kernel::new(linux::DATABASE, self.syscall_scale, &mut layout);
        let programs = Programs::of_requests((0..setup.workers).map(|worker| {
            let mut layout = Layout::private(setup, worker);
            let service = Worker {
                store,
                syscalls: kernel.syscalls(&mut layout),
                gets_due: 0.0,
                socket: layout.take(STATE_BYTES),
                arrivals: layout.arrivals(self.query_bytes),
                sent: layout.take(self.query_bytes),
                query: layout.take(self.query_bytes),
                response: layout.take(self.query_bytes),
            };
            Requests::new(service, setup, worker, self.requests)
        }));
        layout.check("database.entries")?;
        Ok(programs)
    }
}

impl Service for Worker {
    fn serve(&mut self, number: u64, random: &mut Rng, steps: &mut Vec<Step>) {
        if number == 0 {
            self.gets_due = random.f64();
        }
        let (store, [read, send]) = (&self.store, self.syscalls);
        let index = random.u64(..store.locks.entries);
        let (lock, value) = (store.locks.entry(index).start, store.values.entry(index));
        self.gets_due += store.get_share;
        let (from, to) = if self.gets_due >= 1.0 {
            self.gets_due -= 1.0;
            (value, self.response.start)
        } else {
            (self.query, value.start)
        };
        steps.extend([
            fetching(
                read.on(self.socket, true),
                self.arrivals.any(random),
                self.query,
            ),
            Step::Op(Op::Read(head(self.query, HEADER_BYTES))),
            Step::Op(store.parse),
            Step::Lock(lock),
            Step::Op(Op::Copy { from, to }),
            Step::Op(store.respond),
            Step::Op(Op::Write(head(self.response, HEADER_BYTES))),
            passing(send.on(self.socket, true), self.response, self.sent),
            Step::Unlock(lock),
        ]);
    }
}
