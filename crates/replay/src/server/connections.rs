//! Finds the requests among a server's calls, without seeing their bytes.

use enclavelab_events::{Call, CallFlags, Kind, Sysno};
use rustc_hash::FxHashMap;

use super::activity::Socket;
use crate::pricing::is_one_of;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Upstream,
    /// No request on it has been counted yet.
    Unused,
    Reading,
    Replied,
}

#[derive(Default)]
pub struct Connections {
    /// By handle.
    states: FxHashMap<u32, State>,
    in_use: u32,
    /// The most connections open at once that had carried a request.
    pub peak: u32,
}

impl Connections {
    /// Forgets the use so far, though not who made each connection.
    pub fn start_window(&mut self) {
        self.states.retain(|_, state| *state == State::Upstream);
        (self.in_use, self.peak) = (0, 0);
    }

    #[inline]
    pub fn follow(&mut self, call: &Call, from_peer: bool) -> Socket {
        match call.object.kind {
            Kind::Tcp | Kind::Udp | Kind::Unix => self.follow_socket(call, from_peer),
            // `sendfile` names its source first.
            _ if call.other.kind == Kind::Tcp && call.bytes > 0 => {
                self.reply(call.other.handle);
                Socket::Reply
            }
            _ => Socket::None,
        }
    }

    fn follow_socket(&mut self, call: &Call, from_peer: bool) -> Socket {
        use Sysno::*;
        let handle = call.object.handle;
        if is_one_of(call, [accept, accept4]) && call.errno == 0 {
            self.replace(handle, None);
            return Socket::Accept;
        }
        if is_one_of(call, [connect, socketpair]) {
            self.replace(handle, Some(State::Upstream));
            if is_one_of(call, [socketpair]) {
                self.replace(call.other.handle, Some(State::Upstream));
            }
            return Socket::Upstream;
        }
        if is_one_of(call, [socket]) || call.flags.contains(CallFlags::LAST_REFERENCE) {
            // Another process may still have it open, and that matters only for an upstream one.
            if is_one_of(call, [socket]) || self.states.get(&handle) != Some(&State::Upstream) {
                self.replace(handle, None);
            }
            return Socket::None;
        }
        let state = self.states.get(&handle).copied().unwrap_or(State::Unused);
        if state == State::Upstream {
            return Socket::Upstream;
        }
        if call.bytes == 0 || call.errno != 0 || from_peer {
            return Socket::None;
        }
        if is_one_of(call, [read, readv, recvfrom, recvmsg, recvmmsg]) {
            self.replace(handle, Some(State::Reading));
            if state != State::Reading || call.object.kind == Kind::Udp {
                return Socket::Request;
            }
        } else if is_one_of(call, [write, writev, sendto, sendmsg, sendmmsg]) {
            self.reply(handle);
            return Socket::Reply;
        }
        Socket::None
    }

    /// Something was sent on the connection, so the next read is a new request.
    fn reply(&mut self, handle: u32) {
        if let Some(state @ State::Reading) = self.states.get_mut(&handle) {
            *state = State::Replied;
        }
    }

    fn replace(&mut self, handle: u32, state: Option<State>) {
        let used = |state| u32::from(matches!(state, Some(State::Reading | State::Replied)));
        let old = match state {
            Some(state) => self.states.insert(handle, state),
            None => self.states.remove(&handle),
        };
        self.in_use = self.in_use + used(state) - used(old);
        self.peak = self.peak.max(self.in_use);
    }
}
