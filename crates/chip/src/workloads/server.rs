//! A web server: Algorithm 1 of the SSE paper.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::kernel::{STATE_BYTES, Syscall, fetching, passing, split};
use super::layout::{Layout, Table, head};
use super::requests::{Requests, Service};
use super::{Limits, Programs};
use crate::Error;
use crate::program::{Boundary, Op, Setup, Span, Step};

const CALLS_PER_REQUEST: u64 = 10;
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
    pub syscall_code_bytes: u64,
    pub sgx_instructions: u64,
    pub sev_instructions: u64,
    pub syscall_share: f64,
}

/// The code and the files, which all workers use.
#[derive(Clone, Copy)]
struct Site {
    parse: Op,
    respond: Op,
    accept: Syscall,
    ioctl: Syscall,
    recv: Syscall,
    open: Syscall,
    fstat: Syscall,
    send: Syscall,
    lseek: Syscall,
    read: Syscall,
    close: Syscall,
    inodes: Table,
    page_cache: Table,
    /// Whether calls that reach no device leave the enclave too.
    all_cross: bool,
}

struct Worker {
    site: Site,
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
        limits.code("syscall_code_bytes", self.syscall_code_bytes)?;
        limits.instructions("sgx_instructions", self.sgx_instructions)?;
        limits.instructions("sev_instructions", self.sev_instructions)?;
        limits.share("syscall_share", self.syscall_share)
    }

    fn site(&self, layout: &mut Layout, boundary: Boundary) -> Site {
        let total = match boundary {
            Boundary::Sgx => self.sgx_instructions,
            Boundary::Sev => self.sev_instructions,
        };
        let (instructions, in_call) = split(total, self.syscall_share, 2, CALLS_PER_REQUEST);
        let [parse, respond] = [(); 2].map(|()| Op::Run {
            code: layout.take(self.code_bytes),
            instructions,
        });
        let mut syscall = |name| Syscall::new(name, layout, self.syscall_code_bytes, in_call);
        Site {
            parse,
            respond,
            accept: syscall("accept"),
            ioctl: syscall("ioctl"),
            recv: syscall("recv"),
            open: syscall("open"),
            fstat: syscall("fstat"),
            send: syscall("send"),
            lseek: syscall("lseek"),
            read: syscall("read"),
            close: syscall("close"),
            inodes: layout.table(self.pages, STAT_BYTES),
            page_cache: layout.table(self.pages, self.page_bytes),
            all_cross: boundary == Boundary::Sgx,
        }
    }

    pub(super) fn programs(&self, setup: &Setup) -> Result<Programs, Error> {
        self.check()?;
        let mut layout = Layout::new(setup);
        let site = self.site(&mut layout, setup.boundary);
        let programs = Programs::of_requests((0..setup.workers).map(|worker| {
            let mut layout = Layout::private(setup, worker);
            let service = Worker {
                site,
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
        let on_network = |syscall: Syscall| syscall.on(self.socket, true);
        let on_socket = |syscall: Syscall| syscall.on(self.socket, site.all_cross);
        let on_file = |syscall: Syscall| syscall.on(self.file, site.all_cross);
        if number == 0 {
            steps.push(Step::Call(on_socket(site.accept)));
        }
        let page = random.u64(..site.inodes.entries);
        let (inode, cached) = (site.inodes.entry(page), site.page_cache.entry(page));
        let queued = head(self.socket, COUNT_BYTES);
        steps.extend([
            fetching(on_socket(site.ioctl), queued, self.count),
            fetching(
                on_network(site.recv),
                self.arrivals.any(random),
                self.request,
            ),
            Step::Op(Op::Read(self.request)),
            Step::Op(site.parse),
            Step::Op(Op::Write(self.name)),
            passing(on_file(site.open), self.name, self.path),
            fetching(on_file(site.fstat), inode, self.stat),
            Step::Op(Op::Read(self.stat)),
            Step::Op(site.respond),
            Step::Op(Op::Write(self.header)),
            passing(on_network(site.send), self.header, self.sent_header),
            fetching(on_file(site.fstat), inode, self.stat),
            Step::Call(on_file(site.lseek)),
            fetching(on_file(site.read), cached, self.page),
            passing(on_network(site.send), self.page, self.sent_page),
            Step::Call(on_file(site.close)),
        ]);
    }
}
