//! Threads and processes: starting, waiting, waking and ending.
//!
//! `tests/model/gramine_tasks.rs` derives the counts from host calls under `gramine-direct`.

use enclavelab_events::{Call, CallFlags};

use super::pipes::{self, RECORD_BYTES};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, abi};

/// From creation to exit, mostly for the thread's own wake-up pipe.
const THREAD_OCALLS: u64 = 43;
/// Attesting the child, seven pipes, and the hundred messages that carry the parent's state.
const FORK_OCALLS: u64 = 610;

pub(super) fn price(bill: &mut Bill<'_>, class: Class, call: &Call) {
    let settings = bill.settings;
    match class {
        Class::Futex => match call.woken() {
            Some(threads) => bill.forward(threads.into()),
            None if call.errno == abi::EAGAIN => {}
            None => {
                bill.forward_by_exit();
                if call.detail == abi::FUTEX_WAIT_BITSET && call.has(CallFlags::TIMEOUT) {
                    bill.read_clock(1); // The timeout is absolute.
                }
            }
        },
        Class::Yield if settings.mock_yield => {}
        Class::WaitForChild if call.errno != 0 || call.has(CallFlags::NONBLOCKING) => {}
        Class::Signal if call.detail == 1 => pipes::ask_other_process(bill),
        Class::Signal => bill.forward(1),
        Class::Thread | Class::Fork if call.errno != 0 => {}
        Class::Thread => {
            bill.forward_by_exit();
            bill.extra_ocalls(THREAD_OCALLS - 2); // Its exit is the other one.
            pipes::handshake(bill, 1.0);
        }
        Class::Fork => {
            // The parent encrypts all its memory, and the child decrypts it into fresh pages.
            let records = call.bytes.div_ceil(RECORD_BYTES);
            let record_ns = 2.0 * settings.gcm_setup_ns
                + RECORD_BYTES as f64 * 2.0 * (settings.gcm_byte_ns + settings.copy_byte_ns);
            let page_ns = if settings.edmm {
                settings.edmm_add_ns
            } else {
                settings.fresh_page_ns()
            };
            let pages = call.bytes / enclavelab_events::PAGE_BYTES;
            bill.forward_by_exit();
            bill.extra_ocalls(FORK_OCALLS - 1 + 3 * records);
            bill.charge(
                Cause::Fork,
                settings.startup_ns() + records as f64 * record_ns + pages as f64 * page_ns,
            );
        }
        _ => bill.forward_by_exit(),
    }
}
