//! Reads, writes, sockets, pipes and polls.

use enclavelab_events::{CallFlags, Kind, Object, Sysno};
use enclavelab_session::Record;
use linux_raw_sys::general::{EPOLL_CTL_ADD, EPOLL_CTL_DEL, O_CLOEXEC, O_NONBLOCK};

use crate::Tracker;
use crate::descriptors::Description;
use crate::resolve::Step;

const AF_UNIX: u64 = 1;
const AF_INET: u64 = 2;
const AF_INET6: u64 = 10;
const SOCK_STREAM: u64 = 1;
const SOCK_TYPE_MASK: u64 = 0xf;
const MSG_DONTWAIT: u64 = 0x40;

pub(crate) fn socket_kind(domain: u64, socket_type: u64) -> Kind {
    match (domain, socket_type & SOCK_TYPE_MASK) {
        (AF_UNIX, _) => Kind::Unix,
        (AF_INET | AF_INET6, SOCK_STREAM) => Kind::Tcp,
        (AF_INET | AF_INET6, _) => Kind::Udp,
        _ => Kind::Other,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

impl Tracker {
    pub(crate) fn follow_io(&mut self, step: &mut Step, sysno: Sysno) -> bool {
        use Direction::*;
        use Sysno::*;
        let Record { args, facts, .. } = *step.record;
        let (object, other, value) = (step.call.object, step.call.other, step.value);
        step.call.flags.set(
            CallFlags::NONBLOCKING,
            self.descriptions.get(object.handle).nonblocking,
        );
        // An offset of -1 tells `preadv2` to use the file's position.
        let explicit = (args[3] != u64::MAX).then_some(args[3]);
        match sysno {
            read | readv => self.transfer(step, In, None),
            write | writev => self.transfer(step, Out, None),
            pread64 | preadv | preadv2 => self.transfer(step, In, explicit),
            pwrite64 | pwritev | pwritev2 => self.transfer(step, Out, explicit),
            sendto | recvfrom => message(step, args[3], value, 0),
            sendmsg | recvmsg => message(step, args[2], value, facts[0]),
            sendmmsg | recvmmsg => message(step, args[3], facts[0], value),
            sendfile | splice | copy_file_range => {
                if sysno == sendfile {
                    (step.call.object, step.call.other) = (other, object);
                }
                self.transfer(step, In, facts[0].checked_sub(1));
                self.advance(step.call.other, Out, None, value);
                let nonblocking = self.descriptions.get(step.call.other.handle).nonblocking;
                step.call.flags.set(CallFlags::NONBLOCKING, nonblocking);
            }
            poll | ppoll => polled(step, args[1]),
            select | pselect6 => polled(step, facts[2]),
            epoll_wait | epoll_pwait | epoll_pwait2 => {
                polled(
                    step,
                    self.descriptions.get(object.handle).members.len() as u64,
                );
            }
            epoll_ctl => {
                step.call.detail = args[1] as u32;
                step.call.count = self.descriptions.get(object.handle).members.len() as u32;
                match step.call.detail {
                    EPOLL_CTL_ADD if step.succeeded() => {
                        self.descriptions.watch(object.handle, other.handle)
                    }
                    EPOLL_CTL_DEL if step.succeeded() => {
                        self.descriptions.unwatch(object.handle, other.handle)
                    }
                    _ => {}
                }
            }
            getsockopt | setsockopt => {
                step.call.detail = (args[1] as u32) << 16 | u32::from(args[2] as u16);
                step.call.flags.set(CallFlags::CHANGED, sysno == setsockopt);
            }
            accept | accept4 => {
                step.call.other = object;
                step.call.object = Object {
                    kind: object.kind,
                    ..Object::default()
                };
                self.create(step, object.kind, args[3]);
            }
            socket | socketpair => {
                let kind = args[0] << 24 | (args[1] & SOCK_TYPE_MASK) << 16 | args[2] & 0xffff;
                step.call.detail = kind as u32;
                match sysno {
                    socket => self.create(step, socket_kind(args[0], args[1]), args[1]),
                    _ => self.create_pair(step, Kind::Unix, args[1]),
                }
            }
            pipe | pipe2 => self.create_pair(step, Kind::Pipe, args[1]),
            eventfd | eventfd2 => self.create(step, Kind::EventFd, args[1]),
            epoll_create | epoll_create1 => self.create(step, Kind::Epoll, args[0]),
            timerfd_create | signalfd | signalfd4 | inotify_init | inotify_init1 | memfd_create
            | pidfd_open | userfaultfd | io_uring_setup | perf_event_open | fanotify_init
            | mq_open => {
                self.create(step, Kind::Other, 0);
            }
            _ => return false,
        }
        if matches!(
            sysno,
            readv | writev | preadv | pwritev | preadv2 | pwritev2
        ) {
            step.call.count = args[2] as u32;
        }
        true
    }

    fn transfer(&mut self, step: &mut Step, direction: Direction, offset: Option<u64>) {
        step.call.bytes = step.value;
        step.call.offset = self.advance(step.call.object, direction, offset, step.value);
    }

    /// Moves a regular file's position and size, and gives the offset that the bytes start at.
    fn advance(
        &mut self,
        object: Object,
        direction: Direction,
        offset: Option<u64>,
        bytes: u64,
    ) -> u64 {
        if object.kind != Kind::File {
            return 0;
        }
        let (description, file) = (
            self.descriptions.get_mut(object.handle),
            self.paths.file(object.path),
        );
        let appends = direction == Direction::Out && description.append;
        let start = if appends {
            file.size
        } else {
            offset.unwrap_or(description.position)
        };
        let end = start.saturating_add(bytes);
        if offset.is_none() {
            description.position = end;
        }
        if direction == Direction::In {
            file.bytes_read += bytes;
        } else if bytes != 0 {
            file.written = true;
            file.bytes_written += bytes;
            file.resize(file.size.max(end));
        }
        start
    }

    /// The flags of every such call use `open`'s bits.
    fn descriptor_with(&mut self, step: &mut Step, fd: u64, kind: Kind, flags: u64) -> Object {
        let description = Description::new(kind, flags as u32 & O_NONBLOCK != 0);
        self.open(step.table, fd, description, flags as u32 & O_CLOEXEC != 0)
    }

    fn create(&mut self, step: &mut Step, kind: Kind, flags: u64) {
        if step.succeeded() {
            step.call.object = self.descriptor_with(step, step.value, kind, flags);
        }
    }

    fn create_pair(&mut self, step: &mut Step, kind: Kind, flags: u64) {
        if step.succeeded() {
            step.call.object = self.descriptor_with(step, step.record.facts[0], kind, flags);
            step.call.other = self.descriptor_with(step, step.record.facts[1], kind, flags);
        }
    }
}

fn message(step: &mut Step, flags: u64, bytes: u64, count: u64) {
    (step.call.detail, step.call.bytes, step.call.count) = (flags as u32, bytes, count as u32);
    if flags & MSG_DONTWAIT != 0 {
        step.call.flags |= CallFlags::NONBLOCKING;
    }
}

fn polled(step: &mut Step, watched: u64) {
    (step.call.count, step.call.ready) = (watched as u32, step.value as u32);
    step.note_timeout();
}
