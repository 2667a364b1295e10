//! What a record needs beyond the registers. No payload byte is ever read.

use core::cell::UnsafeCell;
use core::net::{IpAddr, Ipv6Addr};

use enclavelab_events::Sysno::{self, *};
use enclavelab_session::{MAX_TEXT_BYTES, signature};
use linux_raw_sys::general::{
    F_DUPFD, F_DUPFD_CLOEXEC, F_SETFD, F_SETFL, F_SETPIPE_SZ, FUTEX_CMD_MASK, FUTEX_WAIT,
    FUTEX_WAIT_BITSET, O_CREAT, O_TRUNC, O_WRONLY,
};
use linux_raw_sys::ioctl::FIONBIO;

use crate::base::descriptors::{self, MESSAGE_STRIDE, Message, SOL_SOCKET};
use crate::base::os::{self, Raw, user};
use crate::interception::process::Process;
use crate::observer::{Event, Observer, Observers, Request};

const AF_UNIX: u16 = 1;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;

const SCM_RIGHTS: u32 = 1;

/// How many ready descriptors fit in one fact.
const READY_KEPT: usize = 4;

/// Room for a call's paths.
pub struct Paths(UnsafeCell<[[u8; MAX_TEXT_BYTES]; 2]>);

#[inline(always)]
pub fn before(request: &mut Request, sysno: Option<Sysno>, letters: &[u8]) {
    let Request {
        thread,
        args,
        record,
        ..
    } = request;
    // SAFETY: only this function borrows the buffers, once in each call.
    let mut buffers = unsafe { &mut *thread.part::<Paths>().0.get() }
        .iter_mut()
        .enumerate();
    for (index, &letter) in letters.iter().enumerate() {
        if signature::is_kept(letter) {
            record.args[index] = args[index];
        } else if letter == signature::PATH
            && let Some((slot, buffer)) = buffers.next()
        {
            record.text[slot] = user::string(args[index], buffer);
        }
    }
    let Some(sysno) = sysno else { return };
    let milliseconds = |timeout: u64| match timeout as i32 {
        ..0 => 0,
        0 => 1,
        _ => 2,
    };
    match sysno {
        open => record.facts[2] = args[1],
        openat => record.facts[2] = args[2],
        openat2 => record.facts[2] = user::read(args[2]).unwrap_or(0),
        creat => record.facts[2] = (O_CREAT | O_WRONLY | O_TRUNC).into(),
        poll => record.facts[0] = milliseconds(args[2]),
        epoll_wait | epoll_pwait => record.facts[0] = milliseconds(args[3]),
        ppoll => record.facts[0] = timeout(args[2]),
        epoll_pwait2 => record.facts[0] = timeout(args[3]),
        select | pselect6 => {
            record.facts[0] = timeout(args[4]);
            record.facts[2] = selected(args).count() as u64;
        }
        futex
            if matches!(
                args[1] as u32 & FUTEX_CMD_MASK as u32,
                FUTEX_WAIT | FUTEX_WAIT_BITSET
            ) =>
        {
            record.facts[0] = timeout(args[3]);
        }
        fcntl
            if matches!(
                args[1] as u32,
                F_DUPFD | F_DUPFD_CLOEXEC | F_SETFD | F_SETFL | F_SETPIPE_SZ
            ) =>
        {
            record.args[2] = args[2];
        }
        ioctl if args[1] as u32 == FIONBIO => {
            record.facts[0] = user::read::<u32>(args[2]).unwrap_or(0).into();
        }
        sendfile if args[2] != 0 => {
            record.facts[0] = user::read::<u64>(args[2]).unwrap_or(0).wrapping_add(1);
        }
        bind | connect => match (user::read::<[u16; 2]>(args[1]), buffers.next()) {
            (Ok([AF_UNIX, _]), Some((_, buffer))) => {
                let name = &mut buffer[..(args[2] as usize).saturating_sub(2).min(108)];
                // An abstract name starts with a zero byte.
                let skip = u64::from(user::read::<u8>(args[1] + 2) == Ok(0));
                let length = name.len().saturating_sub(skip as usize);
                record.text[0] = user::string(args[1] + 2 + skip, &mut name[..length]);
            }
            (Ok([family, port]), _) => {
                record.facts[0] = u16::from_be(port).into();
                record.facts[1] = is_remote(family, args[1]).into();
            }
            _ => {}
        },
        io_submit => record.facts = submitted(args[1], args[2]),
        exit | exit_group | execve | execveat => {
            record.facts[0] = Process::of(thread).stack_depth()
        }
        _ => {}
    }
}

#[inline(always)]
pub fn after(request: &mut Request, sysno: Option<Sysno>, result: u64) {
    let Request {
        thread,
        args,
        record,
        ..
    } = request;
    let Some(sysno) = sysno else { return };
    let facts = &mut record.facts;
    match sysno {
        open | openat | openat2 | creat => {
            if let Ok(status) = thread.overhead.slow(|| os::status(result)) {
                (facts[0], facts[1]) = (status.st_mode.into(), status.st_size as u64);
            }
        }
        pipe | pipe2 | socketpair => {
            let address = if sysno == socketpair {
                args[3]
            } else {
                args[0]
            };
            let ends: [u32; 2] = user::read(address).unwrap_or_default();
            (facts[0], facts[1]) = (ends[0].into(), ends[1].into());
        }
        poll | ppoll if result > 0 => {
            let entries = (0..args[1]).map_while(|n| user::read::<[u32; 2]>(args[0] + 8 * n).ok());
            let ready = entries
                .filter(|[_, events]| events >> 16 != 0)
                .map(|[fd, _]| fd.into());
            facts[1] = pack(ready.take(result as usize));
        }
        select | pselect6 if result > 0 => facts[1] = pack(selected(args)),
        // A server that binds port 0 learns its port this way.
        getsockname => {
            let [family, port] = user::read::<[u16; 2]>(args[1]).unwrap_or_default();
            facts[0] = if family == AF_UNIX {
                0
            } else {
                u16::from_be(port).into()
            };
        }
        sendmsg | recvmsg => {
            facts[0] = user::read(args[1]).map_or(0, |message: Message| message.iovec_count);
        }
        sendmmsg | recvmmsg => {
            let length = |n| user::read::<u32>(args[1] + (n + 1) * MESSAGE_STRIDE - 8);
            facts[0] = (0..result).map(|n| u64::from(length(n).unwrap_or(0))).sum();
        }
        getdents | getdents64 => {
            let mut offset = 0;
            while offset < result
                && let Ok(length @ 1..) = user::read::<u16>(args[1] + offset + 16)
            {
                offset += u64::from(length);
                facts[0] += 1;
            }
        }
        waitid => facts[0] = user::read::<[u32; 5]>(args[2]).map_or(0, |info| info[4].into()),
        _ => {}
    }
}

/// Describes the descriptors that a `recvmsg` brought.
#[inline(always)]
pub fn received_descriptors(request: &Request) {
    if let Ok(message) = user::read::<Message>(request.args[1])
        && message.control_bytes != 0
    {
        let _ = request
            .thread
            .overhead
            .slow(|| describe_rights(request, &message));
    }
}

#[cold]
fn describe_rights(request: &Request, message: &Message) -> Result<(), Raw> {
    const HEADER_BYTES: u64 = 16;
    let mut header = message.control;
    while header + HEADER_BYTES <= message.control + message.control_bytes {
        let [length, _, level, kind] = user::read::<[u32; 4]>(header)?;
        let end = header + u64::from(length).max(HEADER_BYTES);
        if (level, kind) == (SOL_SOCKET, SCM_RIGHTS) {
            for address in (header + HEADER_BYTES..end).step_by(4) {
                let (fd, mut path) = (user::read::<u32>(address)?, [0; MAX_TEXT_BYTES]);
                let record = descriptors::describe(fd.into(), &mut path)?;
                Observers::notify(request.thread, Event::Note(record));
            }
        }
        header = end.next_multiple_of(8);
    }
    Ok(())
}

/// Whether a socket address may be another machine's.
fn is_remote(family: u16, address: u64) -> bool {
    let ip = match family {
        AF_INET => user::read::<[u8; 4]>(address + 4).map(IpAddr::from),
        AF_INET6 => user::read::<[u8; 16]>(address + 8).map(|ip| Ipv6Addr::from(ip).to_canonical()),
        _ => return false,
    };
    ip.is_ok_and(|ip| !ip.is_loopback() && !ip.is_unspecified())
}

/// The facts of `io_submit`, from its list of pointers to `struct iocb`.
#[cold]
fn submitted(count: u64, list: u64) -> [u64; 3] {
    // `IOCB_CMD_*` of `linux/aio_abi.h`, and `UIO_MAXIOV`.
    const PREAD: u16 = 0;
    const PWRITE: u16 = 1;
    const PREADV: u16 = 7;
    const PWRITEV: u16 = 8;
    const MOST_ENTRIES: u64 = 1024;
    let requests = (0..count.min(MOST_ENTRIES)).map_while(|n| {
        let address = user::read::<u64>(list.wrapping_add(8 * n)).ok()?;
        user::read::<[u64; 5]>(address).ok()
    });
    let (mut all, mut first, mut written) = (0_u64, None, 0_u64);
    for [_, _, command, buffer, length] in requests {
        let bytes = match command as u16 {
            PREAD | PWRITE => length,
            PREADV | PWRITEV => (0..length.min(MOST_ENTRIES))
                .map_while(|n| user::read::<u64>(buffer.wrapping_add(16 * n + 8)).ok())
                .fold(0, u64::saturating_add),
            _ => continue,
        };
        // The kernel moves no more in one request.
        let bytes = bytes.min(i32::MAX as u64);
        first.get_or_insert(command >> 32);
        all += bytes;
        if matches!(command as u16, PWRITE | PWRITEV) {
            written += bytes;
        }
    }
    [all, first.unwrap_or(u64::MAX), written]
}

fn timeout(address: u64) -> u64 {
    match address {
        0 => 0,
        _ if user::read(address) == Ok([0u64; 2]) => 1,
        _ => 2,
    }
}

/// The descriptors in `select`'s read and write sets.
fn selected(args: &[u64; 6]) -> impl Iterator<Item = u64> {
    let [limit, readable, writable, ..] = *args;
    let word = |set: u64, index: u64| match set {
        0 => Some(0),
        _ => user::read::<u64>(set.wrapping_add(8 * index)).ok(),
    };
    let limit = (limit as i32).max(0) as u64;
    (0..limit.div_ceil(64))
        .map_while(move |index| Some((index, word(readable, index)? | word(writable, index)?)))
        .flat_map(|(index, bits)| {
            (0..64)
                .filter(move |bit| bits >> bit & 1 != 0)
                .map(move |bit| 64 * index + bit)
        })
        .filter(move |&fd| fd < limit)
}

fn pack(descriptors: impl Iterator<Item = u64>) -> u64 {
    let small = descriptors.filter(|&fd| fd < u16::MAX.into());
    small
        .take(READY_KEPT)
        .fold(0, |packed, fd| packed << 16 | (fd + 1))
}
