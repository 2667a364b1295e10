//! Pipes, eventfds and connections whose two ends are both in the job.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use enclavelab_events::{Call, Kind, Sysno, Wait};
use enclavelab_session::Record;

use super::{Cause, Seen, Wakes, push_bounded, waits_on};

/// What a pipe holds by default. A socket holds more, so this is on the strict side for one.
const PIPE_BYTES: u64 = 64 * 1024;
const SOCKET_BYTES: u64 = 256 * 1024;
/// A bound on what is remembered about a channel that nothing reads.
const MOST_UNREAD_WRITES: usize = 1 << 16;

/// One direction of a pipe, eventfd or connection whose two ends are both in the job.
#[derive(Default)]
struct Channel {
    capacity: u64,
    written: u64,
    read: u64,
    /// Each with the total at its end.
    writes: VecDeque<(u64, Cause)>,
    reads: VecDeque<(u64, Cause)>,
    /// The latest write or close, which is what a poll or an end of file waits for.
    latest: Option<Cause>,
}

type Shared = Rc<RefCell<Channel>>;

#[derive(Clone, Default)]
pub(super) struct Ends {
    incoming: Option<Shared>,
    outgoing: Option<Shared>,
    /// For a listener, the connections that the job has made to it.
    waiting: VecDeque<(Box<Ends>, Cause)>,
}

impl Ends {
    fn pair(capacity: u64) -> [Self; 2] {
        let [there, back] = [(); 2].map(|()| {
            Some(Rc::new(RefCell::new(Channel {
                capacity,
                ..Channel::default()
            })))
        });
        [
            Self {
                incoming: back.clone(),
                outgoing: there.clone(),
                ..Self::default()
            },
            Self {
                incoming: there,
                outgoing: back,
                ..Self::default()
            },
        ]
    }

    fn latest(&self) -> Option<Cause> {
        let connection = self.waiting.back().map(|(_, cause)| *cause);
        connection.or_else(|| self.incoming.as_ref()?.borrow().latest)
    }
}

impl Wakes {
    pub fn leads_to_job(&self, handle: u32) -> bool {
        (self.ends.get(&handle)).is_some_and(|ends| ends.outgoing.is_some())
    }

    /// The calls that make, name and end channels.
    pub(super) fn connect_ends(&mut self, seen: &Seen, sysno: Sysno) {
        use Sysno::*;
        let Seen {
            call,
            record,
            cause,
            ..
        } = *seen;
        let handle = call.object.handle;
        match sysno {
            _ if call.errno != 0 => {}
            pipe | pipe2 | socketpair => {
                let [first, second] = Ends::pair(if sysno == socketpair {
                    SOCKET_BYTES
                } else {
                    PIPE_BYTES
                });
                self.ends
                    .extend([(handle, first), (call.other.handle, second)]);
            }
            eventfd | eventfd2 => {
                let [Ends { outgoing, .. }, _] = Ends::pair(u64::MAX);
                self.ends.insert(
                    handle,
                    Ends {
                        incoming: outgoing.clone(),
                        outgoing,
                        ..Ends::default()
                    },
                );
            }
            bind | getsockname if record.facts[0] != 0 || !record.text[0].is_empty() => {
                if let Some(listener) = self.listeners.get(&address(record))
                    && self.ends.contains_key(listener)
                    && sysno == getsockname
                {
                    return;
                }
                self.listeners.insert(address(record), handle);
                self.ends.entry(handle).or_default();
            }
            close | shutdown => {
                if let Some(outgoing) = self
                    .ends
                    .get(&handle)
                    .and_then(|ends| ends.outgoing.as_ref())
                {
                    outgoing.borrow_mut().latest = Some(cause);
                }
                if !seen.descriptions.is_open(handle) {
                    self.sets.remove(&handle);
                    if self.ends.remove(&handle).is_some() {
                        self.listeners.retain(|_, listener| *listener != handle);
                    }
                }
            }
            epoll_ctl if call.ready != 0 => drop(self.sets.insert(handle, cause)),
            kill | tgkill => drop(self.signals.insert(record.args[0] as u32, cause)),
            _ => {}
        }
    }

    pub(super) fn connect(&mut self, seen: &Seen) -> Wait {
        let started = matches!(i32::from(seen.call.errno), 0 | libc::EINPROGRESS)
            && seen.call.object.kind != Kind::Udp;
        let listener = self
            .listeners
            .get(&address(seen.record))
            .and_then(|handle| self.ends.get_mut(handle));
        let Some(listener) = listener.filter(|_| started) else {
            return Wait::External;
        };
        let [near, far] = Ends::pair(SOCKET_BYTES);
        push_bounded(
            &mut listener.waiting,
            (Box::new(far), seen.cause),
            MOST_UNREAD_WRITES,
        );
        self.ends.insert(seen.call.object.handle, near);
        Wait::Peer
    }

    pub(super) fn accept(&mut self, seen: &Seen) -> Option<Cause> {
        let listener = self
            .ends
            .get_mut(&seen.call.other.handle)
            .filter(|_| seen.call.errno == 0)?;
        let (ends, cause) = listener.waiting.pop_front()?;
        self.ends.insert(seen.call.object.handle, *ends);
        Some(cause)
    }

    pub(super) fn write(
        &mut self,
        seen: &Seen,
        object: enclavelab_events::Object,
    ) -> (Option<Cause>, Wait) {
        let Some(channel) = self
            .ends
            .get(&object.handle)
            .and_then(|ends| ends.outgoing.as_ref())
        else {
            return (None, waits_on(object.kind));
        };
        let channel = &mut *channel.borrow_mut();
        let needed = channel.written.saturating_sub(channel.capacity);
        while channel
            .reads
            .front()
            .is_some_and(|&(total, _)| total < needed)
        {
            channel.reads.pop_front();
        }
        let room = channel
            .reads
            .front()
            .filter(|_| needed != 0)
            .map(|&(_, cause)| cause);
        if seen.call.bytes != 0 {
            channel.written += seen.call.bytes;
            channel.latest = Some(seen.cause);
            push_bounded(
                &mut channel.writes,
                (channel.written, seen.cause),
                MOST_UNREAD_WRITES,
            );
        }
        (room, Wait::Peer)
    }

    pub(super) fn read(&mut self, seen: &Seen) -> Option<Cause> {
        let Call {
            object,
            bytes,
            errno,
            detail,
            ..
        } = *seen.call;
        let channel = &mut *self
            .ends
            .get(&object.handle)
            .filter(|_| errno == 0)?
            .incoming
            .as_ref()?
            .borrow_mut();
        if bytes == 0 || object.kind == Kind::EventFd {
            channel.writes.clear();
            return channel.latest;
        }
        let total = channel.read + bytes;
        let supplier = channel
            .writes
            .iter()
            .find(|&&(end, _)| end >= total)
            .map(|&(_, cause)| cause);
        if detail & libc::MSG_PEEK as u32 == 0 {
            channel.read = total;
            while channel.writes.front().is_some_and(|&(end, _)| end <= total) {
                channel.writes.pop_front();
            }
            push_bounded(&mut channel.reads, (total, seen.cause), MOST_UNREAD_WRITES);
        }
        supplier.or(channel.latest)
    }

    /// The first thing to happen during the wait, on any of the job's own descriptors in it.
    pub(super) fn polled(&self, seen: &Seen) -> Option<Cause> {
        let Seen { call, record, .. } = *seen;
        let during = |cause: &Cause| cause.time >= record.start;
        if call.object.kind != Kind::Epoll {
            let ready = (0..4).filter_map(|index| {
                u64::from((record.facts[1] >> (16 * index)) as u16).checked_sub(1)
            });
            let causes = ready.filter_map(|fd| self.ends.get(&seen.table.handle(fd))?.latest());
            return causes.min_by_key(|cause| cause.event);
        }
        let members = &seen.descriptions.get(call.object.handle).members;
        let changed = self.sets.get(&call.object.handle).copied();
        let first = |causes: &mut dyn Iterator<Item = Cause>| {
            causes
                .chain(changed)
                .filter(during)
                .min_by_key(|cause| cause.event)
        };
        if members.len() < self.ends.len() {
            first(
                &mut members
                    .iter()
                    .filter_map(|handle| self.ends.get(handle)?.latest()),
            )
        } else {
            first(
                &mut self
                    .ends
                    .iter()
                    .filter(|(handle, _)| members.contains(handle))
                    .filter_map(|(_, ends)| ends.latest()),
            )
        }
    }
}

fn address(record: &Record) -> (u64, Vec<u8>) {
    (record.facts[0], record.text[0].to_vec())
}
