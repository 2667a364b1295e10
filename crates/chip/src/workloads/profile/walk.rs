//! The events of a recording that count, with the OCALLs that the cost model gives each call.

use std::io::{Read, Seek};

use enclavelab_costs::{Runtime, Settings, Transfer, transfer};
use enclavelab_events::{Call, CallFlags, Event, Kind, Pages, Sysno};
use enclavelab_profile::Reader;
use enclavelab_replay::{Error, Ledger, Model};

use crate::program::Boundary;

const CALL_ROOM_NS: u64 = 100;
const BYTES_PER_ROOM_NS: u64 = 64;
/// No event is taken to last more than an hour, which keeps sums in range.
const LONGEST_NS: u64 = 3_600_000_000_000;

pub enum Seen<'a> {
    Work { user_ns: u64 },
    Call(Made<'a>),
    Pages(&'a Pages),
}

pub struct Made<'a> {
    pub call: &'a Call,
    pub kernel_ns: u64,
    /// Those that it moves.
    pub bytes: u64,
    pub ocalls: u32,
}

impl Made<'_> {
    /// How much of a sample it fills. Its OCALLs and bytes count as well as its time, so a sample
    /// is bounded in all three, and does not step over a short call with thousands of OCALLs.
    pub fn room(&self) -> u64 {
        let calls = u64::from(self.ocalls.max(1));
        self.kernel_ns + calls * CALL_ROOM_NS + self.bytes / BYTES_PER_ROOM_NS
    }
}

/// The simulated SEV has no device that takes requests in batches, so each one crosses.
fn device_exits(call: &Call) -> u32 {
    use Sysno::*;
    let is_copy = transfer(call) == Some(Transfer::Between);
    let kind = if is_copy { call.other } else { call.object }.kind;
    match call.sysno() {
        _ if call.errno != 0 => 0,
        // The request, and the interrupt that completes it.
        Some(fsync | fdatasync) if kind == Kind::File => 2,
        _ if !kind.is_network() => 0,
        Some(sendmmsg | recvmmsg) => call.count.max(1),
        Some(connect | accept | accept4 | close) => 1,
        _ => transfer(call).is_some().into(),
    }
}

/// Visits the load's window; without a load, all that follows the loading of the program.
/// The rules are Gramine's for SGX, and [`device_exits`] for SEV.
pub fn walk<R: Read + Seek>(
    reader: &mut Reader<R>,
    boundary: Boundary,
    mut visit: impl FnMut(Seen<'_>),
) -> Result<(), Error> {
    let model = Model::enclave(Settings {
        runtime: Runtime::Gramine,
        ..Settings::FREE
    });
    let mut ledger = Ledger::new(&model, reader.summary());
    let batch = reader.summary().window.is_none();
    let (mut inside, mut loading) = (batch, batch);
    let work = |user_ns: u64| Seen::Work {
        user_ns: user_ns.min(LONGEST_NS),
    };
    reader.rewind()?;
    while let Some(event) = reader.next_event()? {
        match &event {
            &Event::ThreadStart {
                thread, process, ..
            } => _ = ledger.start_thread(thread, process),
            &Event::ThreadEnd { thread } => ledger.end_thread(thread),
            Event::WindowStart => inside = true,
            Event::WindowEnd => inside = false,
            Event::Call {
                thread,
                call,
                timing,
            } => {
                let ocalls = match boundary {
                    Boundary::Sgx => ledger.call(*thread, call, timing)?.ocalls,
                    Boundary::Sev => device_exits(call),
                };
                loading = loading && call.loads_program();
                if loading || !inside {
                    continue;
                }
                visit(work(timing.work.user_ns));
                // An implicit call is made by the runtime, if at all.
                if ocalls > 0 || !call.flags.contains(CallFlags::IMPLICIT) {
                    let bytes = transfer(call).map_or(0, |_| call.bytes);
                    visit(Seen::Call(Made {
                        call,
                        kernel_ns: timing.kernel_ns.min(LONGEST_NS),
                        bytes: bytes.min(LONGEST_NS * BYTES_PER_ROOM_NS),
                        ocalls,
                    }));
                }
            }
            Event::Compute { work: done, .. } if inside => visit(work(done.user_ns)),
            Event::Pages { pages, .. } if inside => visit(Seen::Pages(pages)),
            Event::Compute { .. } | Event::Pages { .. } => {}
        }
    }
    Ok(())
}
