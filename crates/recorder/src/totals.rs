//! The summary's sums and its list of files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use enclavelab_events::{Call, Kind, Sysno, Timing, Work};
use enclavelab_profile::{EcallUse, FileUse, RawSource, SyscallUse, Totals};
use enclavelab_tracker::{File, Status};

#[derive(Default)]
pub struct Tally {
    totals: Totals,
    /// Indexed by number.
    syscalls: Vec<SyscallUse>,
    raw_sources: BTreeMap<u32, u64>,
}

impl Tally {
    #[inline]
    pub fn work(&mut self, work: &Work, recorder_ns: u64) {
        self.totals.user_ns += work.user_ns;
        self.totals.clock_reads += u64::from(work.clock_reads);
        self.totals.recorder_ns += recorder_ns;
    }

    /// `raw_source` is the file that made the call, if it bypassed the C library.
    #[inline]
    pub fn call(&mut self, call: &Call, timing: &Timing, raw_source: Option<u32>) {
        self.totals.kernel_ns += timing.kernel_ns;
        self.totals.syscalls += 1;
        if let Some(path) = raw_source {
            self.totals.raw_syscalls += 1;
            *self.raw_sources.entry(path).or_default() += 1;
        }
        let number = usize::from(call.number);
        if number >= self.syscalls.len() {
            self.syscalls.resize_with(number + 1, SyscallUse::default);
        }
        let syscall = &mut self.syscalls[number];
        syscall.calls += 1;
        syscall.errors += u64::from(call.errno != 0);
        syscall.bytes = syscall.bytes.saturating_add(call.bytes);
        syscall.kernel_ns += timing.kernel_ns;
    }

    pub fn ecall(&mut self, symbol: usize) -> &mut EcallUse {
        let ecalls = &mut self.totals.ecalls;
        if symbol >= ecalls.len() {
            ecalls.resize_with(symbol + 1, EcallUse::default);
        }
        &mut ecalls[symbol]
    }

    /// `ecalls` says what each named symbol is, and where.
    pub fn finish(mut self, elapsed_ns: u64, ecalls: &[EcallUse]) -> Totals {
        for (index, found) in ecalls.iter().enumerate() {
            let used = self.ecall(index);
            used.symbol.clone_from(&found.symbol);
            (used.path, used.is_data) = (found.path, found.is_data);
        }
        let named = |(number, syscall): (usize, SyscallUse)| SyscallUse {
            number: number as u16,
            name: Sysno::new(number)
                .map_or_else(|| format!("syscall_{number}"), |sysno| sysno.name().into()),
            ..syscall
        };
        Totals {
            elapsed_ns,
            by_syscall: self
                .syscalls
                .into_iter()
                .enumerate()
                .filter(|(_, syscall)| syscall.calls != 0)
                .map(named)
                .collect(),
            raw_sources: self
                .raw_sources
                .into_iter()
                .map(|(path, calls)| RawSource { path, calls })
                .collect(),
            ..self.totals
        }
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// What a path is now that the job has ended.
pub fn probe(path: &[u8]) -> Option<Status> {
    let metadata = as_path(path).metadata().ok()?;
    Some(Status {
        directory: metadata.is_dir(),
        size: metadata.len(),
    })
}

pub fn file_use(file: &File) -> FileUse {
    let directory = file.kind == Kind::Directory;
    let entries = (directory && file.listed)
        .then(|| as_path(&file.path).read_dir().ok())
        .flatten();
    let sizes = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.path().metadata().ok());
    FileUse {
        path: String::from_utf8_lossy(&file.path).into(),
        found: file.found,
        directory,
        size: file.peak_size,
        opened: file.opened,
        writable: file.writable,
        written: file.written,
        created: file.created,
        removed: file.removed,
        mapped: file.mapped,
        executed: file.executed,
        bytes_read: file.bytes_read,
        bytes_written: file.bytes_written,
        listed_sizes: sizes
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len())
            .collect(),
    }
}
