//! Prices of calls that a thread makes again and again, such as a server's reads and writes.
//!
//! Resolving and pricing a call takes a lock and some hundreds of cycles. Where the cost model says
//! that the price depends on nothing but the call, the same call on the same descriptor is charged
//! from here, until any descriptor of the process is closed or changed.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering};

use enclavelab_costs::{Cause, Price};
use enclavelab_session::Record;

use super::Worker;

const ENTRIES: usize = 256;
/// A price with more causes than these is not kept.
const CAUSES: [Cause; 3] = [Cause::LibraryOs, Cause::Copies, Cause::Traps];

/// It starts at 1, so that an entry of zeros is stale.
static GENERATION: AtomicU32 = AtomicU32::new(1);

pub fn forget_all() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

#[derive(Clone, Copy, PartialEq)]
struct Key {
    generation: u32,
    fd: u32,
    result: i32,
    /// It says whether the call is raw.
    site: u32,
    number: u32,
    flags: u32,
}

#[derive(Clone, Copy)]

struct Entry {
    key: Key,
    ns: [f32; CAUSES.len()],
}

/// All zeros is valid.
pub struct Repeats([Cell<Entry>; ENTRIES]);

impl Repeats {
    #[inline(always)]
    fn place(&self, record: &Record) -> (&Cell<Entry>, Key) {
        let key = Key {
            generation: GENERATION.load(Ordering::Relaxed),
            fd: record.args[0] as u32,
            result: record.result as i32,
            site: record.site as u32,
            number: record.number,
            flags: (record.args[2] | record.args[3]) as u32,
        };
        (
            &self.0[(2 * key.fd as usize + (key.number & 1) as usize) % ENTRIES],
            key,
        )
    }

    /// Keeps the price of a call that is one OCALL and nothing else on the host.
    pub fn keep(&self, record: &Record, price: &Price) {
        let is_kept = |(cause, ns)| ns == 0.0 || CAUSES.contains(&cause);
        let one_ocall = (price.ocalls, price.forced_exits, price.host_ns) == (1, 0, 0.0);
        if one_ocall && price.native_on_host && price.inside.iter().all(is_kept) {
            let (entry, key) = self.place(record);
            entry.set(Entry {
                key,
                ns: CAUSES.map(|cause| price.inside[cause] as f32),
            });
        }
    }
}

/// Charges the call if its price is here.
#[inline(always)]
pub fn charge(worker: &Worker, record: &Record) -> bool {
    let (entry, key) = worker.repeats.place(record);
    let Entry { key: known, ns } = entry.get();
    if known != key {
        return false;
    }
    worker.count(|counts| {
        counts.syscalls += 1;
        counts.ocalls += 1;
        CAUSES
            .into_iter()
            .zip(ns)
            .for_each(|(cause, ns)| counts.added[cause] += f64::from(ns));
    });
    worker.ledger.owe(ns.into_iter().sum::<f32>().into());
    worker.calls.owe_one();
    true
}
