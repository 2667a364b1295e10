//! The summary's sums.

use std::collections::BTreeMap;

use enclavelab_events::{Call, Route, Sysno, Timing, Wait, Work, slot};
use enclavelab_profile::{EcallUse, RawSource, SyscallUse, Totals};

use crate::disk::DiskWaits;

#[derive(Default)]
pub struct Tally {
    totals: Totals,
    /// Indexed by number.
    syscalls: Vec<SyscallUse>,
    raw_sources: BTreeMap<u32, u64>,
    disk: DiskWaits,
}

impl Tally {
    #[inline]
    pub fn work(&mut self, work: &Work, recorder_ns: u64) {
        self.totals.user_ns += work.user_ns;
        self.totals.preempted_ns += work.preempted_ns;
        self.totals.clock_reads += u64::from(work.clock_reads);
        self.totals.recorder_ns += recorder_ns;
    }

    /// `raw_source` is the file that made the call, if it bypassed the C library.
    #[inline]
    pub fn call(&mut self, call: &Call, timing: &Timing, raw_source: Option<u32>) {
        self.totals.kernel_ns += timing.kernel_ns;
        self.totals.syscalls += 1;
        if timing.wait == Wait::Disk {
            self.disk.add(call.number, timing.blocked_ns);
        }
        if call.disk_bytes != 0 && missed_the_cache(call) {
            self.missed(call.disk_bytes.into());
        }
        if let Some(path) = raw_source {
            self.totals.raw_syscalls += 1;
            *self.raw_sources.entry(path).or_default() += 1;
        }
        let syscall = slot(&mut self.syscalls, call.number.into());
        syscall.calls += 1;
        syscall.errors += u64::from(call.errno != 0);
        syscall.bytes = syscall.bytes.saturating_add(call.bytes);
        syscall.most_bytes = syscall.most_bytes.max(call.bytes);
        syscall.kernel_ns += timing.kernel_ns;
    }

    /// Time that a call lost to other threads, which [`Self::work`] has not been told of.
    #[inline]
    pub fn preempted(&mut self, ns: u64) {
        self.totals.preempted_ns += ns;
    }

    pub fn missed(&mut self, bytes: u64) {
        self.totals.missed_bytes = self.totals.missed_bytes.saturating_add(bytes);
    }

    pub fn ecall(&mut self, symbol: usize) -> &mut EcallUse {
        slot(&mut self.totals.ecalls, symbol)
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
            disk_ns: self.disk.total_ns(),
            disk_excess_ns: self.disk.excess_ns(),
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

/// Whether the call's bytes for the disk were read into the page cache.
fn missed_the_cache(call: &Call) -> bool {
    use Sysno::*;
    let syncs = matches!(call.sysno(), Some(fsync | fdatasync | sync_file_range));
    call.route != Route::Direct && !call.writes() && !syncs
}
