//! A ported program, which marks its own ECALLs, OCALLs and enclave heap. Only the inside pays.
//!
//! An ECALL pays `ecall_ns`, and an OCALL `sdk_ocall_ns`. The work between two crossings pays for a
//! refill of the TLB, interrupts and store bypass. A switchless call makes a trip through the real
//! queue to a responder, topped up to `handover_ns`, or pays the ordinary price if none takes it
//! within `retries_before_fallback`. The heap pays for first use, paging and memory encryption.
//! Start-up is the building of an enclave of that heap and 64 MiB more, unless `enclave_bytes` is
//! set. The count `syscalls` is of those made outside, and `exits` is of every crossing that was
//! not switchless and each waking of a responder.
//!
//! It differs from the SDK in these ways:
//!
//! - A switchless call's function runs on the calling thread, after the trip. One pool of
//!   responders stands for both the trusted and the untrusted workers, so a run needs fewer
//!   processors than a real one, and a responder may fall asleep during a long call.
//! - A kernel's code and stack are not paged.
//! - Memory encryption is always estimated from page samples.
//! - Any number of threads can be inside at once.
//!
//! Where a caller and a responder share a processor, each polls out its retries while the other
//! waits, and a call takes over a millisecond.

use enclavelab_costs::{Calling, Cause};
use enclavelab_events::Sysno;
use enclavelab_session::{Record, marks};
use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::{MAP_ANONYMOUS, MAP_PRIVATE, PROT_READ, PROT_WRITE};

use super::{calling, pricing, settings};
use crate::base::os::{self, Raw};
use crate::base::thread::Thread;
use crate::observer::Request;
use crate::observers::pages::SAMPLER;

pub fn mark(request: &Request) -> Raw {
    let (thread, worker) = (request.thread, request.thread.emulated());
    let [kind, first, second, ..] = request.args;
    match kind {
        marks::ASK => return (settings().calling == Calling::Switchless).into(),
        marks::GROW => return grow(thread, first, second, request.record.start),
        marks::ECALL => enter(thread, first != 0),
        marks::ECALL_RETURN => {
            pricing::price_work(thread);
            let work_ns = worker.ledger.take_inside_ns();
            if worker.entered.get() {
                worker.count(|counts| counts.exits += 1);
                worker.charge(Cause::Transitions, settings().after_effects_ns(work_ns));
            }
        }
        marks::OCALL => {
            pricing::price_work(thread);
            worker.count(|counts| counts.ocalls += 1);
            worker.calls.owe_one();
        }
        marks::OCALL_RETURN => {}
        _ => return os::error(EINVAL),
    }
    let is_outside = matches!(kind, marks::ECALL_RETURN | marks::OCALL);
    worker.ledger.set_outside(is_outside);
    0
}

fn enter(thread: &Thread, may_be_switchless: bool) {
    let worker = thread.emulated();
    worker.count(|counts| counts.ecalls += 1);
    let handed_over = may_be_switchless && calling::hand_over(thread);
    worker.entered.set(!handed_over);
    if !handed_over {
        worker.charge(Cause::Transitions, settings().ecall_ns);
    }
}

/// The new part is sampled, and priced as a mapping inside an enclave.
fn grow(thread: &Thread, address: u64, bytes: u64, now: u64) -> Raw {
    let protection = PROT_READ | PROT_WRITE;
    let result = os::sys!(mprotect, address, bytes, protection);
    if result != 0 {
        return result;
    }
    SAMPLER
        .lock()
        .watch_enclave(address..os::page_up(address + bytes), protection);
    let flags = MAP_PRIVATE | MAP_ANONYMOUS;
    let record = Record {
        number: Sysno::mmap.id() as u32,
        args: [0, bytes, protection.into(), flags.into(), u64::MAX, 0],
        result: address as Raw,
        start: now,
        end: now,
        ..Record::default()
    };
    pricing::price_unmade(thread, &record);
    0
}
