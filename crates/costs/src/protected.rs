//! The encrypted files that an enclave has open, and what their nodes cost.

use alloc::vec::Vec;

use enclavelab_events::{Call, CallFlags};

use crate::bill::Bill;
use crate::class::Facts;
use crate::nodes::{NODE_BYTES, NodeCache, Traffic};
use crate::{Cause, abi};

/// A recovery file is opened and sized with its file, and deleted and closed with it.
const RECOVERY_OPEN_OCALLS: u64 = 3;
const RECOVERY_CLOSE_OCALLS: u64 = 2;

#[derive(Clone, Debug)]
struct OpenFile {
    path: u32,
    handles: u32,
    cache: NodeCache,
}

/// All the handles of a file share one cache, which goes when the last is closed.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProtectedFiles {
    /// Sorted by path.
    open: Vec<OpenFile>,
}

impl ProtectedFiles {
    pub fn is_open(&self, path: u32) -> bool {
        self.find(path).is_ok()
    }

    pub fn open(&mut self, bill: &mut Bill<'_>, call: &Call) {
        let path = call.object.path;
        let mut traffic = Traffic::default();
        let at = self.find(path).unwrap_or_else(|at| {
            bill.extra_ocalls(RECOVERY_OPEN_OCALLS * u64::from(recovers(bill)));
            let cache = if call.has(CallFlags::CREATED) {
                traffic.written += 1;
                NodeCache::of_size(0)
            } else {
                NodeCache::open(call.bytes, &mut traffic)
            };
            self.open.insert(
                at,
                OpenFile {
                    path,
                    handles: 0,
                    cache,
                },
            );
            at
        });
        let file = &mut self.open[at];
        file.handles += 1;
        charge(bill, traffic);
        if call.detail & abi::O_TRUNC != 0 && !call.has(CallFlags::CREATED) {
            file.cache = NodeCache::emptied();
            bill.extra_ocalls(1);
        }
    }

    /// Whether that was the file's last handle.
    pub fn close(&mut self, bill: &mut Bill<'_>, path: u32) -> bool {
        let Ok(at) = self.find(path) else {
            return true;
        };
        self.open[at].handles -= 1;
        let last = self.open[at].handles == 0;
        if last {
            self.flush(bill, path);
            self.open.remove(at);
            bill.extra_ocalls(RECOVERY_CLOSE_OCALLS * u64::from(recovers(bill)));
        }
        last
    }

    pub fn access(&mut self, bill: &mut Bill<'_>, path: u32, offset: u64, bytes: u64, write: bool) {
        let mut traffic = Traffic::default();
        self.cache(path, offset)
            .access(offset, bytes, write, &mut traffic);
        bill.copy(bytes);
        charge(bill, traffic);
    }

    pub fn resize(&mut self, bill: &mut Bill<'_>, path: u32, size: u64) {
        let Ok(at) = self.find(path) else { return };
        let (cache, mut traffic) = (&mut self.open[at].cache, Traffic::default());
        // Shrinking also truncates the host's file.
        bill.forward((size < cache.size()).into());
        cache.resize(size, &mut traffic);
        charge(bill, traffic);
    }

    pub fn flush(&mut self, bill: &mut Bill<'_>, path: u32) {
        let Ok(at) = self.find(path) else { return };
        let mut traffic = Traffic::default();
        self.open[at].cache.flush(&mut traffic);
        charge(bill, traffic);
    }

    /// The same files, each with an empty cache.
    pub fn fork(&self) -> Self {
        let mut child = self.clone();
        for file in &mut child.open {
            file.cache = NodeCache::of_size(file.cache.size());
        }
        child
    }

    fn find(&self, path: u32) -> Result<usize, usize> {
        self.open.binary_search_by_key(&path, |file| file.path)
    }

    /// A file whose opening went unseen is taken to be at least `size` long.
    fn cache(&mut self, path: u32, size: u64) -> &mut NodeCache {
        let at = self.find(path).unwrap_or_else(|at| {
            let cache = NodeCache::of_size(size);
            self.open.insert(
                at,
                OpenFile {
                    path,
                    handles: 1,
                    cache,
                },
            );
            at
        });
        &mut self.open[at].cache
    }
}

fn recovers(bill: &Bill<'_>) -> bool {
    bill.settings.recovery && bill.settings.runtime.capabilities().recovers_files
}

/// For files that are opened only to reach their header, and closed again.
pub(crate) fn charge_brief_recovery(bill: &mut Bill<'_>, files: u64) {
    if recovers(bill) {
        bill.extra_ocalls((RECOVERY_OPEN_OCALLS + RECOVERY_CLOSE_OCALLS) * files);
    }
}

pub(crate) fn charge(bill: &mut Bill<'_>, traffic: Traffic) {
    if traffic == Traffic::default() {
        return;
    }
    let settings = bill.settings;
    let nodes = traffic.read + traffic.written;
    let byte_ns = if settings.runtime.capabilities().tuned_crypto {
        settings.tuned_gcm_byte_ns
    } else {
        settings.gcm_byte_ns
    };
    let node_ns = settings.gcm_setup_ns + NODE_BYTES as f64 * byte_ns;
    bill.charge(Cause::FileCrypto, nodes as f64 * node_ns);
    bill.extra_ocalls(nodes);
    bill.extra_io(nodes.saturating_mul(NODE_BYTES));
    if recovers(bill) {
        // The recovery file is emptied, takes the old nodes, and the header is marked. All of
        // those are encrypted already.
        bill.extra_ocalls(2 * traffic.guarded + traffic.saved);
        bill.extra_io((traffic.guarded + traffic.saved).saturating_mul(NODE_BYTES));
    }
}
