//! A price while it is being added up, with the charges that every runtime makes alike.

use crate::{Cause, Price, Settings};

pub(crate) struct Bill<'a> {
    pub settings: &'a Settings,
    pub price: &'a mut Price,
}

impl Bill<'_> {
    #[inline]
    pub fn charge(&mut self, cause: Cause, ns: f64) {
        self.price.inside[cause] += ns;
    }

    #[inline]
    pub fn charge_locked(&mut self, cause: Cause, ns: f64) {
        self.charge(cause, ns);
        self.price.locked_ns += ns;
    }

    /// Work of the kernel's SGX driver, which partly runs under one lock.
    pub fn charge_driver(&mut self, cause: Cause, ns: f64) {
        self.charge(cause, ns);
        self.price.locked_ns += ns * self.settings.paging_serial_share;
    }

    #[inline]
    pub fn count_ocalls(&mut self, count: u64) {
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        self.price.ocalls = self.price.ocalls.saturating_add(count);
    }

    /// `count` OCALLs, one of which is the native syscall. With none it is served inside.
    #[inline]
    pub fn forward(&mut self, count: u64) {
        if count > 0 {
            self.price.native_on_host = true;
            self.count_ocalls(1);
            self.extra_ocalls(count - 1);
        }
    }

    /// The native syscall, as an OCALL that exits in every calling mode.
    #[inline]
    pub fn forward_by_exit(&mut self) {
        self.forward(1);
        self.price.forced_exits += 1;
    }

    /// OCALLs for host syscalls that the native program did not make.
    #[inline]
    pub fn extra_ocalls(&mut self, count: u64) {
        self.count_ocalls(count);
        self.price.host_ns += count as f64 * self.settings.host_call_ns;
    }

    #[inline]
    pub fn copy(&mut self, bytes: u64) {
        self.charge(Cause::Copies, bytes as f64 * self.settings.copy_byte_ns);
    }

    /// File data that crosses the boundary although the native call did not move it.
    #[inline]
    pub fn extra_io(&mut self, bytes: u64) {
        self.copy(bytes);
        self.price.host_ns += bytes as f64 * self.settings.host_byte_ns;
    }

    /// Reading or writing a file that is held in the enclave.
    pub fn copy_inside(&mut self, bytes: u64) {
        self.charge(
            Cause::Copies,
            bytes as f64 * self.settings.cold_copy_byte_ns,
        );
    }

    pub fn read_clock(&mut self, reads: u32) {
        if self.settings.clock_exits() {
            self.count_ocalls(reads.into());
        } else {
            self.charge(
                Cause::ClockReads,
                f64::from(reads) * self.settings.clock_read_ns,
            );
        }
    }

    pub fn random(&mut self, bytes: u64) {
        self.charge(
            Cause::LibraryOs,
            bytes as f64 * self.settings.random_byte_ns,
        );
    }
}
