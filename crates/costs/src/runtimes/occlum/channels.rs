//! Pipes and UNIX sockets, which are ring buffers inside the enclave (`fs/channel.rs`).
//!
//! Data never leaves. A reader that finds none sleeps on its thread's eventfd by one OCALL, and the
//! writer wakes it by another (`events/waiter/level.rs`).
//!
//! Assumed: a write to an empty buffer finds its reader asleep, and no writer finds one full. Where
//! the other end is not seen, each write wakes and each blocking read has slept.

use alloc::collections::BTreeMap;

use enclavelab_events::{Call, CallFlags};

use crate::bill::Bill;
use crate::class::Facts;

/// A close does not say whether another process still has the end, so the oldest are forgotten.
const MOST_ENDS: usize = 8192;

#[derive(Clone, Copy, Debug, Default)]
struct End {
    peer: u32,
    /// What waits to be read at this end.
    unread: u64,
    /// Its reader has been woken, and has not read yet.
    woken: bool,
    /// Its reads are seen here, so `unread` is right.
    followed: bool,
}

/// By handle.
#[derive(Clone, Debug, Default)]
pub(super) struct Channels(BTreeMap<u32, End>);

impl Channels {
    pub fn create(&mut self, call: &Call) {
        let (one, other) = (call.object.handle, call.other.handle);
        for (handle, peer) in [(one, other), (other, one)] {
            let end = End {
                peer,
                ..End::default()
            };
            self.0.insert(handle, end);
        }
        while self.0.len() > MOST_ENDS {
            self.0.pop_first();
        }
    }

    pub fn write(&mut self, bill: &mut Bill<'_>, handle: u32, call: &Call) {
        if call.bytes == 0 {
            return;
        }
        bill.copy(call.bytes);
        let peer = self.0.get(&handle).map(|end| end.peer);
        let Some(end) = peer.and_then(|peer| self.0.get_mut(&peer)) else {
            return bill.forward(1);
        };
        if end.unread == 0 || !end.followed {
            end.woken = true;
            bill.forward(1);
        }
        end.unread = end.unread.saturating_add(call.bytes);
    }

    pub fn read(&mut self, bill: &mut Bill<'_>, handle: u32, call: &Call) {
        bill.copy(call.bytes);
        let slept = self.0.get_mut(&handle).is_none_or(|end| {
            let slept = core::mem::take(&mut end.woken) || end.unread == 0;
            (end.unread, end.followed) = (end.unread.saturating_sub(call.bytes), true);
            slept
        });
        if slept && !call.has(CallFlags::NONBLOCKING) {
            bill.forward_by_exit();
        }
    }
}
