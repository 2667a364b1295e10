//! Threads and processes: starting, waiting, waking and ending.

use enclavelab_events::{Call, CallFlags, Sysno};

use super::{Occlum, file_systems, memory};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::runtimes::Enclave;
use crate::{Cause, Files, abi};

pub(super) fn price(
    enclave: &mut Enclave<Occlum>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    match class {
        // `process/do_futex.rs` compares inside, and wakes any number of threads by one OCALL.
        Class::Futex => match call.woken() {
            Some(threads) => bill.forward((threads > 0).into()),
            None if call.errno == abi::EAGAIN => {}
            None => bill.forward_by_exit(),
        },
        // Occlum has no key for this, but it shows what a program gains by not yielding.
        Class::Yield if bill.settings.mock_yield => {}
        Class::WaitForChild if call.errno != 0 || call.has(CallFlags::NONBLOCKING) => {}
        Class::Thread | Class::Fork | Class::Exec if call.errno != 0 => {}
        // The thread's eventfd (`process/thread/builder.rs`), and a host thread that enters the
        // enclave (`process/task/exec.rs`). A fork, which would fail, is priced as a spawn.
        Class::Thread | Class::Fork => {
            bill.forward_by_exit();
            bill.extra_ocalls(1);
            bill.charge(Cause::Transitions, bill.settings.ecall_ns);
            if class == Class::Fork {
                memory::start_child(enclave);
            }
        }
        // The mappings that follow load the program.
        Class::Exec => {
            if enclave.is_child {
                enclave.heap.exec();
            }
            if call.on_file() {
                file_systems::price(&mut enclave.own.sefs, bill, class, call, files);
            }
        }
        // It wakes whoever waits (`process/do_exit.rs`) and closes its eventfd. Then
        // `do_exec_thread` in `entry.rs` flushes every encrypted file, whoever wrote it.
        Class::Exit => {
            bill.forward_by_exit();
            bill.extra_ocalls(1);
            enclave.own.sefs.flush_all(bill);
            if call.is(Sysno::exit_group) {
                memory::end_process(enclave, bill);
            }
        }
        // `time/mod.rs`, `process/wait.rs`, `sched/do_sched_yield.rs` and `sched/sched_agent.rs`.
        _ => bill.forward_by_exit(),
    }
}
