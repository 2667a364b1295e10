//! A web server: Algorithm 1 of the SSE paper.
//!
//! A request reads a header, opens a page, and sends a header and the page. Under SGX all ten calls
//! cross the boundary. Under SEV only `recv` and the two `send`s do.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::kernel::{Kernel, STATE_BYTES, Syscall, fetching, passing};
use super::layout::{Layout, Table, head};
use super::requests::{Requests, Service};
use super::{Limits, Programs, linux};
use crate::Error;
use crate::program::{Boundary, Op, Setup, Span, Step};

/// RISC-V Linux's `struct stat`.
const STAT_BYTES: u64 = 128;
const NAME_BYTES: u64 = 32;
/// The `int` that `ioctl(FIONREAD)` fills.
const COUNT_BYTES: u64 = 4;

/// The settings under `server`. workloads.toml says what each means.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub requests: u64,
    pub pages: u64,
    pub page_bytes: u64,
    pub header_bytes: u64,
    pub code_bytes: u64,
    pub instructions: u64,
    pub syscall_scale: f64,
}

/// The code and the files, which all workers use.
#[derive(Clone, Copy)]
struct Site {
    parse: Op,
    respond: Op,
    inodes: Table,
    page_cache: Table,
    /// Whether calls that reach no device leave the enclave too.
    all_cross: bool,
}

struct Worker {
    site: Site,
    syscalls: [Syscall; linux::SERVER.len()],
    // The kernel's memory for this worker.
    socket: Span,
    arrivals: Table,
    sent_header: Span,
    sent_page: Span,
    file: Span,
    path: Span,
    // Its heap. `malloc` hands back what the previous request used.
    count: Span,
    request: Span,
    name: Span,
    stat: Span,
    header: Span,
    page: Span,
}

impl Server {
    fn check(&self) -> Result<(), Error> {
        let limits = Limits("server");
        limits.count("requests", self.requests)?;
        limits.count("pages", self.pages)?;
        limits.bytes("page_bytes", self.page_bytes)?;
        limits.bytes("header_bytes", self.header_bytes)?;
        limits.code("code_bytes", self.code_bytes)?;
        limits.instructions("instructions", self.instructions)?;
        limits.scale("syscall_scale", self.syscall_scale)
    }

    fn site(&self, layout: &mut Layout, boundary: Boundary) -> Site {
        let [parse, respond] = [(); 2].map(|()| Op::Run {
            code: layout.take(self.code_bytes),
            instructions: self.instructions / 2,
        });
        Site {
            parse,
            respond,
            inodes: layout.table(self.pages, STAT_BYTES),
            page_cache: layout.table(self.pages, self.page_bytes),
            all_cross: boundary == Boundary::Sgx,
        }
    }

    pub(super) fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        self.check()?;
        let mut layout = Layout::new(setup);
        let site = self.site(&mut layout, setup.boundary);
        let kernel = Kernel::new(linux::SERVER, self.syscall_scale, &mut layout);
        let programs = Programs::of_requests((0..setup.workers).map(|worker| {
            let mut layout = Layout::private(setup, worker);
            let service = Worker {
                site,
                syscalls: kernel.syscalls(&mut layout),
                socket: layout.take(STATE_BYTES),
                arrivals: layout.arrivals(self.header_bytes),
                sent_header: layout.take(self.header_bytes),
                sent_page: layout.take(self.page_bytes),
                file: layout.take(STATE_BYTES),
                path: layout.take(NAME_BYTES),
                count: layout.take(COUNT_BYTES),
                request: layout.take(self.header_bytes),
                name: layout.take(NAME_BYTES),
                stat: layout.take(STAT_BYTES),
                header: layout.take(self.header_bytes),
                page: layout.take(self.page_bytes),
            };
            Requests::new(service, setup, worker, self.requests)
        }));
        layout.check("server.pages")?;
        Ok(programs)
    }
}

impl Service for Worker {
    fn serve(&mut self, number: u64, random: &mut Rng, steps: &mut Vec<Step>) {
        let site = &self.site;
        let [
            lseek,
            read,
            fstat,
            open,
            close,
            ioctl,
            recv,
            send,
            send_page,
            accept,
        ] = self.syscalls;
        let on_network = |syscall: Syscall| syscall.on(self.socket, true);
        let on_socket = |syscall: Syscall| syscall.on(self.socket, site.all_cross);
        let on_file = |syscall: Syscall| syscall.on(self.file, site.all_cross);
        if number == 0 {
            steps.push(Step::Call(on_socket(accept)));
        }
        let page = random.u64(..site.inodes.entries);
        let (inode, cached) = (site.inodes.entry(page), site.page_cache.entry(page));
        let queued = head(self.socket, COUNT_BYTES);
        steps.extend([
            fetching(on_socket(ioctl), queued, self.count),
            fetching(on_network(recv), self.arrivals.any(random), self.request),
            Step::Op(Op::Read(self.request)),
            Step::Op(site.parse),
            Step::Op(Op::Write(self.name)),
            passing(on_file(open), self.name, self.path),
            fetching(on_file(fstat), inode, self.stat),
            Step::Op(Op::Read(self.stat)),
            Step::Op(site.respond),
            Step::Op(Op::Write(self.header)),
            passing(on_network(send), self.header, self.sent_header),
            fetching(on_file(fstat), inode, self.stat),
            Step::Call(on_file(lseek)),
            fetching(on_file(read), cached, self.page),
            passing(on_network(send_page), self.page, self.sent_page),
            Step::Call(on_file(close)),
        ]);
    }
}
