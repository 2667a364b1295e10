//! Gramine's edge-triggered epoll, from `sys/libos_epoll.c`.
//!
//! Linux reports each new arrival. Gramine reports a pipe or socket as ready once, and not again
//! until a call on it has come up short or given `EAGAIN`. So the kernel's events are sifted.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use enclavelab_events::Sysno::*;
use enclavelab_rules::{Case, Effect};
use linux_raw_sys::errno::EAGAIN;
use linux_raw_sys::general::{
    EPOLL_CTL_DEL, EPOLL_CTL_MOD, EPOLLET, EPOLLEXCLUSIVE, EPOLLIN, EPOLLONESHOT, EPOLLOUT,
    S_IFIFO, S_IFMT, S_IFSOCK,
};

use super::KNOWN;
use crate::base::descriptors::Message;
use crate::base::os::{self, Raw, error, sys, user};

const BOTH: u32 = EPOLLIN | EPOLLOUT;
const MOST_IOVECS: u64 = 1024;

/// An `epoll_event`: the events, and the two halves of its data.
type Entry = [u32; 3];
/// A set's descriptor and an entry's data, which is all that an event tells.
type Tag = [u32; 3];

pub struct Edges {
    watches: BTreeMap<Tag, Watch>,
    /// By inode, since any duplicate of a descriptor can arm it.
    channels: BTreeMap<u64, Channel>,
}

struct Watch {
    fd: u64,
    inode: u64,
    events: u32,
    is_sifted: bool,
}

#[derive(Default)]
struct Channel {
    /// Directions that have been reported, and will not be again yet.
    spent: u32,
    /// The watches that an event was kept from.
    owed: Vec<Tag>,
}

impl Edges {
    pub const NONE: Self = Self {
        watches: BTreeMap::new(),
        channels: BTreeMap::new(),
    };
}

fn channel(fd: u64) -> Option<u64> {
    let status = os::status(fd).ok()?;
    matches!(status.st_mode & S_IFMT, S_IFIFO | S_IFSOCK).then_some(status.st_ino)
}

/// Told of each call that the kernel has made.
pub fn follow(case: &Case, result: Raw) {
    let direction = match case.sysno {
        epoll_ctl if result == 0 => return watch(case),
        read | readv | recvfrom | recvmsg | recvmmsg | accept | accept4 => EPOLLIN,
        write | writev | sendto | sendmsg | sendmmsg | sendfile => EPOLLOUT,
        _ => return,
    };
    if KNOWN.lock().edges.channels.is_empty() {
        return;
    }
    let came_up_short = result == error(EAGAIN) || (0..wanted(case)).contains(&result);
    let Some(inode) = came_up_short.then(|| channel(case.args[0])).flatten() else {
        return;
    };
    let Edges { watches, channels } = &mut KNOWN.lock().edges;
    let Some(channel) = channels.get_mut(&inode) else {
        return;
    };
    channel.spent &= !direction;
    // Changing a watch has the kernel look again.
    for tag @ [set, low, high] in channel.owed.drain(..) {
        if let Some(watch) = watches.get(&tag).filter(|watch| watch.inode == inode) {
            let entry: Entry = [watch.events, low, high];
            sys!(epoll_ctl, set, EPOLL_CTL_MOD, watch.fd, &raw const entry);
        }
    }
    if channel.spent == 0 {
        channels.remove(&inode);
    }
}

/// The bytes that the call asks to move.
fn wanted(case: &Case) -> Raw {
    let total = |iovecs: u64, count: u64| {
        let at = |index| user::read::<u64>(iovecs.wrapping_add(16 * index + 8)).unwrap_or(0);
        (0..count.min(MOST_IOVECS))
            .map(at)
            .fold(0, u64::saturating_add)
    };
    let bytes = match case.sysno {
        accept | accept4 => 0,
        readv | writev => total(case.args[1], case.args[2]),
        recvmsg | sendmsg => user::read(case.args[1]).map_or(0, |message: Message| {
            total(message.iovecs, message.iovec_count)
        }),
        recvmmsg | sendmmsg => u64::MAX,
        sendfile => case.args[3],
        _ => case.args[2],
    };
    bytes.try_into().unwrap_or(Raw::MAX)
}

fn watch(case: &Case) {
    let [set, operation, fd, address, ..] = case.args;
    let inode = channel(fd).unwrap_or(0);
    let Ok([events, low, high]) = user::read::<Entry>(address) else {
        return;
    };
    let Edges { watches, channels } = &mut KNOWN.lock().edges;
    if operation as u32 != EPOLL_CTL_DEL {
        let tag = [set as u32, low, high];
        // The events of two descriptors with the same data cannot be told apart.
        let is_taken = (watches.get(&tag))
            .is_some_and(|old| old.fd != fd && channel(old.fd).unwrap_or(0) == old.inode);
        let is_edge = events & (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE) == EPOLLET;
        let is_sifted = is_edge && inode != 0 && !is_taken;
        watches.insert(
            tag,
            Watch {
                fd,
                inode,
                events,
                is_sifted,
            },
        );
        channels.remove(&inode);
    }
}

/// Takes out of a wait's `count` events what Gramine would not report, and gives how many are left.
pub fn sift(case: &Case, count: usize) -> usize {
    let address = |index: usize| case.args[1] + (index * size_of::<Entry>()) as u64;
    let mut entries = Vec::from_iter((0..count).flat_map(|n| user::read::<Entry>(address(n))));
    let mut known = KNOWN.lock();
    let Edges { watches, channels } = &mut known.edges;
    entries.retain_mut(|[events, low, high]| {
        let tag = [case.args[0] as u32, *low, *high];
        // An error or a hang-up is always reported.
        let Some(watch) = watches
            .get(&tag)
            .filter(|it| it.is_sifted && *events & !BOTH == 0)
        else {
            return true;
        };
        let channel = channels.entry(watch.inode).or_default();
        if *events & channel.spent != 0 && case.applies("epoll-edge", Effect::Imitated, b"") {
            *events &= !channel.spent;
            if !channel.owed.contains(&tag) {
                channel.owed.push(tag);
            }
        }
        channel.spent |= *events;
        *events != 0
    });
    drop(known);
    for (index, entry) in entries.iter().enumerate() {
        _ = user::write(address(index), entry);
    }
    entries.len()
}
