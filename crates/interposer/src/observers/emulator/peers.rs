//! Which TCP connections have both ends in the job, whose processes each see only their own calls.
//!
//! A port's entry is changed before the call is made, so the other end never learns of it too late.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use enclavelab_events::{Call, Kind, Route, Sysno};
use enclavelab_session::Record;
use linux_raw_sys::errno::EINPROGRESS;

use super::shared;
use crate::base::os::sys;

const LISTENING: u8 = 1;

fn entry(port: u64) -> &'static AtomicU8 {
    &shared().ports[usize::from(port as u16)]
}

fn own_entry(fd: u64) -> &'static AtomicU8 {
    let (mut address, mut bytes) = ([0_u16; 2], 4_u32);
    sys!(getsockname, fd, &raw mut address, &raw mut bytes);
    entry(u16::from_be(address[1]).into())
}

/// Takes a connection of the job's from those that wait at a port, if there is one.
fn take(entry: &AtomicU8) -> bool {
    let fewer = |value: u8| (value > LISTENING).then(|| value - 1);
    entry.fetch_update(Relaxed, Relaxed, fewer).is_ok()
}

/// Before `listen` or `connect` on a TCP socket.
pub fn announce(record: &Record) {
    let [port, is_remote, _] = record.facts;
    if record.number == Sysno::listen as u32 {
        own_entry(record.args[0]).fetch_max(LISTENING, Relaxed);
    } else if is_remote == 0 {
        let more = |value: u8| (value >= LISTENING).then(|| value.saturating_add(1));
        let _ = entry(port).fetch_update(Relaxed, Relaxed, more);
    }
}

/// Whether the call has made a connection within the job.
pub fn connects_job(call: &Call, record: &Record) -> bool {
    if (call.object.kind, call.route) != (Kind::Tcp, Route::Usual) {
        return false;
    }
    match (call.sysno(), u32::from(call.errno)) {
        (Some(Sysno::connect), 0 | EINPROGRESS) => entry(record.facts[0]).load(Relaxed) != 0,
        (Some(Sysno::connect), _) => {
            take(entry(record.facts[0]));
            false
        }
        (Some(Sysno::accept | Sysno::accept4), 0) => take(own_entry(record.args[0])),
        _ => false,
    }
}
