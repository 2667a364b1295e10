//! Calls on any descriptor: `sys/libos_{fcntl,ioctl,open,epoll,poll}.c` and `fs/eventfd`.

use alloc::format;
use alloc::vec::Vec;

use enclavelab_events::Kind;
use enclavelab_events::Sysno::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{
    FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX, FIONREAD, TCGETS, TIOCGPGRP, TIOCGWINSZ,
};

use crate::case::{Case, Ruled};
use crate::host::Inherited;

/// A longer list is not searched for epoll descriptors, since each look is a syscall.
const MOST_POLLED: u32 = 64;

pub(super) fn answer(case: &mut Case) -> Ruled {
    let fd = case.args[0];
    match case.sysno {
        // The copy keeps the original's FD_CLOEXEC, which Linux clears.
        fcntl if case.int(1) == F_DUPFD && case.host.closes_on_exec(fd) => {
            if case.differs("duplicate-closes", "") {
                case.args[1] = F_DUPFD_CLOEXEC.into();
            }
            Ok(())
        }
        fcntl => control(case),
        ioctl => device_control(case),
        fallocate if case.int(1) != 0 => {
            case.refuse("fallocate-mode", ENOSYS, format!("{:#x}", case.int(1)))
        }
        lseek if matches!(case.int(2), SEEK_DATA | SEEK_HOLE) => {
            case.refuse("seek-hole", EINVAL, "")
        }
        lseek if case.host.kind(fd) == Kind::Console => case.refuse("console", EACCES, ""),
        read | pread64 => after_fork(case).map(|()| keep_to_known_size(case)),
        readv | write | writev | lseek | epoll_wait | epoll_pwait => after_fork(case),
        epoll_ctl => match case.host.kind(case.args[2]) {
            Kind::Console => case.refuse("console", EPERM, ""),
            Kind::Epoll | Kind::Device if fd != case.args[2] => {
                case.refuse("epoll-target", EPERM, "")
            }
            _ => after_fork(case),
        },
        poll | ppoll if case.int(1) <= MOST_POLLED => poll_on_epoll(case),
        _ => Ok(()),
    }
}

fn control(case: &Case) -> Ruled {
    let (command, kind) = (case.int(1), || case.host.kind(case.args[0]));
    let is_channel = || matches!(kind(), Kind::Pipe | Kind::Unix | Kind::Tcp | Kind::Udp);
    match command {
        F_SETFL if case.int(2) & (O_APPEND | O_DIRECT | O_NOATIME) != 0 && is_channel() => {
            case.refuse("fcntl-command", EINVAL, "F_SETFL")
        }
        F_DUPFD | F_DUPFD_CLOEXEC | F_GETFD | F_SETFD | F_GETFL | F_SETFL => Ok(()),
        F_GETLK | F_SETLK | F_SETLKW => Ok(()),
        _ if kind() == Kind::None => Ok(()),
        F_SETOWN => case.stub("signal-driven-io", 0),
        F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => case.refuse("ofd-lock", EINVAL, ""),
        _ => case.refuse("fcntl-command", EINVAL, format!("command {command}")),
    }
}

fn device_control(case: &Case) -> Ruled {
    let (fd, request) = (case.args[0], case.int(1));
    match request {
        FIONBIO | FIONCLEX | FIOCLEX | FIOASYNC | FIONREAD => Ok(()),
        TIOCGPGRP if case.host.kind(fd) == Kind::Console => Ok(()),
        TCGETS | TIOCGWINSZ | TIOCGPGRP if !case.host.is_terminal(fd) => Ok(()),
        _ if case.host.kind(fd) == Kind::None => Ok(()),
        _ => case.refuse("ioctl-request", ENOTTY, format!("{request:#x}")),
    }
}

/// A child has a copy of each of its parent's handles, where Linux shares them.
fn after_fork(case: &Case) -> Ruled {
    let fd = case.args[0];
    match case.host.inherited(fd) {
        Some(Inherited::EventFd) if case.sysno != lseek => case.refuse("eventfd-fork", EIO, "")?,
        Some(Inherited::Epoll) => _ = case.differs("epoll-fork", ""),
        Some(Inherited::File) if case.sysno != pread64 => {
            case.differs(
                "file-offset-fork",
                case.host.path(fd, b"").unwrap_or_default(),
            );
        }
        _ => {}
    }
    Ok(())
}

/// A process does not see what another adds to an encrypted or in-memory file that both have open.
fn keep_to_known_size(case: &mut Case) {
    let (fd, offset) = (
        case.args[0],
        (case.sysno == pread64).then_some(case.args[3]),
    );
    if let Some(left) = case.host.left_at_fork(fd, offset)
        && left < case.args[2]
        && case.differs(
            "file-contents-fork",
            case.host.path(fd, b"").unwrap_or_default(),
        )
    {
        case.args[2] = left;
    }
}

/// An epoll descriptor has no host handle, so `poll` calls it invalid.
fn poll_on_epoll(case: &Case) -> Ruled {
    let entries = || (0..u64::from(case.int(1))).map(|index| case.args[0].wrapping_add(8 * index));
    let is_epoll =
        |entry| case.number::<4>(entry).map(|fd| case.host.kind(fd)) == Some(Kind::Epoll);
    let invalid = Vec::from_iter(entries().filter(|&entry| is_epoll(entry)));
    if invalid.is_empty() || !case.differs("epoll-target", "") {
        return Ok(());
    }
    for entry in entries() {
        let events = if invalid.contains(&entry) {
            POLLNVAL as u16
        } else {
            0
        };
        case.host
            .write(entry.wrapping_add(6), &events.to_le_bytes());
    }
    Err(invalid.len() as i64)
}
