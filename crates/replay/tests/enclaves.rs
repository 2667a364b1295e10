//! Processes with an enclave each, against the same prices in one enclave that they share.

mod support;

use enclavelab_costs::{Calling, Cause, Runtime, Settings};
use enclavelab_events::{Call, Sysno};
use enclavelab_replay::batch::{Replay, replay};
use enclavelab_replay::{Error, Model};
use support::*;

const APART: Runtime = Runtime::Gramine;
const SHARED: Runtime = Runtime::Toy;

fn run(recording: &Recording, runtime: Runtime, settings: Settings) -> Result<Replay, Error> {
    let model = Model::enclave(Settings {
        runtime,
        ..settings
    });
    replay(recording.reader(), &model, &mut |_| true)
}

fn memory(sysno: Sysno) -> Call {
    Call {
        bytes: 1 << 20,
        detail: 3,
        ..Call::new(sysno)
    }
}

/// Far more children than the replay remembers, one after another, outliving the first process.
#[test]
fn memory_that_one_process_used_is_not_fresh_for_the_next() {
    let mut recording = Recording::with_threads(1);
    recording.end(0);
    for process in 1..=40 {
        let thread = recording.start(process, None);
        recording.call(thread, memory(Sysno::mmap), timing(US, 0));
        recording.call(thread, memory(Sysno::munmap), timing(US, 0));
        recording.end(thread);
    }
    let settings = Settings {
        first_use_ns: 1.0,
        ..Settings::FREE
    };
    let fresh_pages =
        |runtime| run(&recording, runtime, settings).unwrap().bill.added[Cause::Allocation];
    assert_eq!(fresh_pages(APART), 40.0 * 256.0);
    assert_eq!(fresh_pages(SHARED), 256.0);
}

#[test]
fn processes_in_one_enclave_wait_for_its_lock() {
    let mut recording = Recording::default();
    let threads = [recording.start(0, None), recording.start(1, None)];
    for _ in 0..100 {
        for thread in threads {
            recording.call(thread, memory(Sysno::mprotect), timing(0, 0));
        }
    }
    let settings = Settings {
        libos_map_ns: US as f64,
        ..settings(Calling::Exit, 2)
    };
    let elapsed = |runtime| run(&recording, runtime, settings).unwrap().elapsed_ns as f64;
    assert_near(elapsed(APART), (100 * US) as f64, 0.02);
    assert_near(elapsed(SHARED), (200 * US) as f64, 0.02);
}
