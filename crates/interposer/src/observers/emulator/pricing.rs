//! Following and pricing the process's calls as they happen.
//!
//! A prediction knows the whole run in advance, and this does not. A file is trusted until it is
//! opened for writing, and the enclave is as large as the program has needed so far.
//!
//! After an `exec`, the files that the previous program looked up are checked again.

use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_costs::{Cause, FileFacts, Files, Price, Pricer};
use enclavelab_events::{Call, CallFlags, Kind, Route, Sysno};
use enclavelab_session::{MAX_TEXT_BYTES, Record, note, signature};
use enclavelab_tracker::{Space, Status, Table, Tracker};
use linux_raw_sys::general::{AT_FDCWD, O_DIRECTORY, S_IFDIR, S_IFMT, S_IFREG, stat};

use super::{
    Worker, guest, in_vm, ledger, memory, peers, plan, repeats, settings, shared, take_work,
};
use crate::base::descriptors;
use crate::base::os::lock::Mutex;
use crate::base::os::{self, Descriptor, sys, user};
use crate::base::thread::{THREADS, Thread};

/// A larger file that has only been looked at may yet be written, so it is not hashed until opened.
const MOST_GUESSED_BYTES: u64 = 256 << 10;
/// A call that is served inside saves its native time, up to what it can have run for.
const MOST_SAVED_NS: f64 = 20e3;
const MOST_SAVED_BYTE_NS: f64 = 1.0;

pub static PRICING: Mutex<Option<Pricing>> = Mutex::new(None);

/// Until the first program's linker is done, prices are start-up and are not charged.
static LOADING: AtomicBool = AtomicBool::new(false);

pub fn is_loading() -> bool {
    LOADING.load(Ordering::Relaxed)
}

pub struct Pricing {
    tracker: Tracker,
    table: Table,
    space: Space,
    pricer: Pricer,
    files: Files,
    /// What `files` was last told about each path: written, listed, and its size.
    told: Vec<(bool, bool, u64)>,
    pid: u32,
    peak_mapped_bytes: u64,
    /// When the runtime's global lock comes free.
    unlocked_at: u64,
    last_holder: *const Worker,
}

fn status_at(directory: u64, path: *const u8) -> Option<stat> {
    let mut status: stat = user::zeroed();
    (sys!(newfstatat, directory, path, &raw mut status, 0) == 0).then_some(status)
}

fn probe(path: &[u8]) -> Option<Status> {
    let status = status_at(AT_FDCWD as u64, CString::new(path).ok()?.as_ptr().cast())?;
    Some(Status {
        directory: status.st_mode & S_IFMT == S_IFDIR,
        size: status.st_size as u64,
    })
}

/// The size of each regular file in a directory.
fn listed_sizes(path: &[u8]) -> Option<Vec<u64>> {
    let path = CString::new(path).ok()?;
    let directory =
        Descriptor(os::checked(sys!(openat, AT_FDCWD, path.as_ptr(), O_DIRECTORY)).ok()?);
    let (mut sizes, mut buffer) = (Vec::new(), [0u8; 4096]);
    while let filled @ 1.. = sys!(getdents64, directory.0, buffer.as_mut_ptr(), buffer.len()) {
        let mut entries = &buffer[..filled as usize];
        while let [
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            low,
            high,
            _,
            name @ ..,
        ] = entries
        {
            let status = status_at(directory.0, name.as_ptr())
                .filter(|status| status.st_mode & S_IFMT == S_IFREG);
            sizes.extend(status.map(|status| status.st_size as u64));
            entries = &entries[usize::from(u16::from_le_bytes([*low, *high]))..];
        }
    }
    Some(sizes)
}

fn identity(fd: u64) -> Option<[u64; 2]> {
    os::status(fd)
        .ok()
        .map(|status| [status.st_dev, status.st_ino])
}

pub fn start(first: bool) {
    LOADING.store(first && !plan().ported, Ordering::Relaxed);
    if first {
        for (fd, console) in shared().console.iter().enumerate() {
            let identity = identity(fd as u64).unwrap_or_default();
            console
                .iter()
                .zip(identity)
                .for_each(|(slot, value)| slot.store(value, Ordering::Relaxed));
        }
    }
    let (mut tracker, mut table, mut cwd) =
        (Tracker::new(probe), Table::default(), [0; MAX_TEXT_BYTES]);
    table.cwd = tracker.paths.number(0, os::working_directory(&mut cwd));
    *PRICING.lock() = Some(Pricing {
        tracker,
        table,
        space: Space::default(),
        pricer: Pricer::new(&settings().sized_for(0)),
        files: Files::new(plan().mounts()),
        told: Vec::new(),
        pid: sys!(getpid) as u32,
        peak_mapped_bytes: 0,
        unlocked_at: 0,
        last_holder: core::ptr::null(),
    });
}

#[inline(always)]
fn with<T>(work: impl FnOnce(&mut Pricing) -> T) -> T {
    work(
        PRICING
            .lock()
            .as_mut()
            .expect("it is set before the program is loaded"),
    )
}

pub fn after_fork() {
    with(|pricing| (pricing.pricer, pricing.pid) = (pricing.pricer.fork(), sys!(getpid) as u32));
}

pub fn is_tcp(fd: u64) -> bool {
    with(|pricing| (pricing.tracker.descriptions.get(pricing.table.handle(fd))).kind == Kind::Tcp)
}

/// Prices the thread's user time and page accesses.
pub fn price_work(thread: &Thread) {
    with(|pricing| pricing.work(thread));
}

/// Prices a call, and the work before it.
#[inline(never)]
pub fn price_call(thread: &Thread, record: &Record) {
    let on_descriptor =
        signature::of(Sysno::new(record.number as usize)).first() == Some(&signature::FD);
    let priced = with(|pricing| {
        let known = !on_descriptor || pricing.table.handle(record.args[0]) != 0;
        known.then(|| pricing.call(thread, record))
    });
    if priced.is_none() {
        price_on_inherited(thread, record);
    }
}

/// Prices a call that the target did not make, but that stands for something it did.
pub fn price_unmade(thread: &Thread, record: &Record) {
    with(|pricing| {
        let (table, space) = (&mut pricing.table, &mut pricing.space);
        let call = pricing.tracker.resolve(pricing.pid, table, space, record);
        pricing.charge(thread.emulated(), call);
    });
}

/// The descriptor was opened before this program's `exec`.
#[cold]
fn price_on_inherited(thread: &Thread, record: &Record) {
    let fd = u64::from(record.args[0] as u32);
    let console = shared()
        .console
        .iter()
        .map(|slots| slots.each_ref().map(|slot| slot.load(Ordering::Relaxed)));
    if identity(fd).is_some_and(|identity| !console.into_iter().any(|other| other == identity))
        && let Ok(record) = descriptors::describe(fd, &mut [0; MAX_TEXT_BYTES])
    {
        super::note(thread, &record);
    }
    with(|pricing| pricing.call(thread, record));
}

/// A part of the program that was loaded, or a descriptor that arrived.
pub fn follow(thread: &Thread, record: &Record) {
    with(|pricing| {
        if record.number == note::RECEIVED {
            return pricing.tracker.receive(&mut pricing.table, record);
        }
        let call = pricing
            .tracker
            .load(&mut pricing.space, pricing.table.cwd, record);
        pricing.charge(thread.emulated(), call);
    });
}

impl Pricing {
    #[inline(always)]
    fn work(&mut self, thread: &Thread) {
        let (worker, work) = (thread.emulated(), take_work(thread));
        worker.charge_price(&self.pricer.work(&work));
        let locked_ns = memory::price(worker, &mut self.pricer, work.user_ns);
        self.queue_for_lock(worker, locked_ns);
        if in_vm() {
            guest::charge_mapped_reads(worker, &self.pricer);
        }
    }

    #[inline(always)]
    fn call(&mut self, thread: &Thread, record: &Record) {
        let worker = thread.emulated();
        self.work(thread);
        let mut call = self
            .tracker
            .resolve(self.pid, &mut self.table, &mut self.space, record);
        if is_loading() && !call.flags.contains(CallFlags::LINKER) {
            LOADING.store(false, Ordering::Relaxed);
        }
        while let Some(implicit) = self.tracker.implicit.pop() {
            self.charge(worker, implicit);
        }
        if call.object.kind == Kind::Epoll || call.object.kind == Kind::EventFd {
            self.count_pollers(&mut call);
        }
        let slept = in_vm() && worker.vcpu.observe(&mut call, record);
        if in_vm() && peers::connects_job(&call, record) {
            call.route = Route::Job;
            self.tracker.set_route(call.object.handle, call.route);
        }
        let price = self.charge(worker, call);
        if in_vm() && !is_loading() {
            guest::charge(worker, &call, record, &price, slept);
        }
        worker.count(|counts| {
            counts.syscalls += 1;
            counts.forks += u64::from(price.inside[Cause::Fork] > 0.0);
        });
        worker.calls.learn(record, &call, &price);
        if Pricer::is_repeatable(&call) && !is_loading() {
            worker.repeats.keep(record, &price);
        } else if matches!(
            call.sysno(),
            Some(
                Sysno::close
                    | Sysno::close_range
                    | Sysno::dup2
                    | Sysno::dup3
                    | Sysno::fcntl
                    | Sysno::ioctl
            )
        ) {
            repeats::forget_all();
        }
        if !price.native_on_host && !is_loading() {
            let most_ns = MOST_SAVED_NS + call.bytes.min(1 << 20) as f64 * MOST_SAVED_BYTE_NS;
            worker.charge(
                Cause::LibraryOs,
                -ledger::ns(record.end.saturating_sub(record.start)).min(most_ns),
            );
        }
    }

    #[inline(always)]
    fn charge(&mut self, worker: &Worker, mut call: Call) -> Price {
        if call.object.path | call.other.path != 0 {
            self.describe_files(&mut call);
        }
        if self.space.mapped_bytes() > self.peak_mapped_bytes {
            self.peak_mapped_bytes = self.space.mapped_bytes();
            shared()
                .peak_mapped_bytes
                .fetch_max(self.peak_mapped_bytes, Ordering::Relaxed);
            self.pricer
                .resize(settings().sized_for(self.peak_mapped_bytes).enclave_bytes);
        }
        let price = self.pricer.price(&call, &self.files);
        if is_loading() {
            worker.count(|counts| {
                counts.loading_ns += settings().exit_based(&price, 0.0).total();
                counts.loading_pages = counts.loading_pages + price.epc_pages();
            });
        } else {
            worker.count(|counts| counts.priced_pages = counts.priced_pages + price.epc_pages());
            worker.charge_price(&price);
            self.queue_for_lock(worker, price.locked_ns);
        }
        price
    }

    /// A thread that wants the runtime's lock while another has it waits its turn.
    #[inline(always)]
    fn queue_for_lock(&mut self, worker: &Worker, locked_ns: f64) {
        if locked_ns > 0.0 && super::calling::workers() > 1 {
            // With any earlier reading, a thread that was preempted since would wait for that again.
            let now = os::ticks();
            let start = self.unlocked_at.max(now);
            self.unlocked_at = start + ledger::ticks(locked_ns);
            // A thread has already been charged for its own time under the lock.
            if !core::ptr::eq(core::mem::replace(&mut self.last_holder, worker), worker) {
                worker.charge(Cause::LibraryOs, ledger::ns(start - now));
            }
        }
    }

    /// Counts the threads that are waiting on an epoll set which this call disturbs.
    fn count_pollers(&self, call: &mut Call) {
        let sets = self.tracker.descriptions.disturbed_sets(call);
        if sets.is_empty() || super::calling::workers() == 1 {
            return;
        }
        let threads = THREADS.lock();
        let polled = threads.iter().filter_map(|thread| {
            thread
                .emulated()
                .polling
                .load(Ordering::Relaxed)
                .checked_sub(1)
        });
        call.ready = polled
            .filter(|&fd| sets.contains(&self.table.handle(fd)))
            .count() as u32;
    }

    /// Tells the cost model what the tracker now knows about the call's paths.
    fn describe_files(&mut self, call: &mut Call) {
        let known = &self.tracker.paths.files;
        for file in &known[self.told.len()..] {
            self.files.push(FileFacts {
                path: &String::from_utf8_lossy(&file.path),
                ..FileFacts::default()
            });
            self.told.push((false, false, 0));
        }
        for path in [call.object.path, call.other.path]
            .into_iter()
            .filter(|&path| path != 0)
        {
            let file = &known[path as usize];
            let now = (file.written || file.writable, file.listed, file.peak_size);
            if core::mem::replace(&mut self.told[path as usize], now) != now {
                let sizes = file
                    .listed
                    .then(|| listed_sizes(&file.path))
                    .flatten()
                    .unwrap_or_default();
                let name = String::from_utf8_lossy(&file.path);
                self.files.update(
                    path,
                    FileFacts {
                        path: &name,
                        size: now.2,
                        written: now.0,
                        listed_sizes: &sizes,
                    },
                );
            }
        }
        let file = &known[call.object.path as usize];
        if !(file.opened || file.mapped || file.written) && file.size > MOST_GUESSED_BYTES {
            call.object.path = 0;
        }
    }
}
