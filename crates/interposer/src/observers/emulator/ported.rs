//! A ported program, which marks its own ECALLs, OCALLs and enclave heap. Only the inside pays.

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
