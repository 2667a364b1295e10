//! Sockets: `sys/libos_socket.c`, `net/ip.c` and `net/unix.c`.

use alloc::format;

use enclavelab_events::Sysno::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::net::*;

use crate::case::{Case, Ruled};
use crate::host::Socket;
use crate::unix;

const TYPE_MASK: u32 = 0xf;
const TCP: u32 = IPPROTO_TCP as u32;
const UDP: u32 = IPPROTO_UDP as u32;

pub(super) fn answer(case: &mut Case) -> Ruled {
    match case.sysno {
        socket | socketpair => return create(case),
        bind | connect | listen | setsockopt | getsockopt => {}
        sendto | sendmsg | sendmmsg | recvfrom | recvmsg | recvmmsg => {}
        _ => return Ok(()),
    }
    let Some(it) = case.host.socket(case.args[0]) else {
        return Ok(());
    };
    let disconnects = || case.number::<2>(case.args[1]) == Some(AF_UNSPEC.into());
    match case.sysno {
        // With no name, Linux would choose one.
        bind if it.family == AF_UNIX && case.int(2) == 2 => {
            case.refuse("unix-socket-autobind", EINVAL, "")?
        }
        bind if it.family == AF_UNIX => unix::bind(case, false),
        connect if it.family == AF_UNIX && it.is_bound && !it.is_connected => {
            case.refuse("unix-socket-bound", EINVAL, "")?;
            unix::connect(case)?
        }
        connect if it.family == AF_UNIX => unix::connect(case)?,
        connect if it.is_connected && !it.is_stream && !disconnects() => {
            case.refuse("socket-reconnect", EISCONN, "")?
        }
        listen if it.family != AF_UNIX && it.is_stream && !it.is_bound => {
            case.refuse("socket-listen-unbound", EINVAL, "")?
        }
        setsockopt | getsockopt => option(case, it)?,
        sendto | sendmsg | sendmmsg => send(case, it)?,
        recvfrom | recvmsg | recvmmsg => receive(case, it)?,
        _ => {}
    }
    Ok(())
}

fn create(case: &Case) -> Ruled {
    let (family, kind, protocol) = (case.int(0), case.int(1) & TYPE_MASK, case.int(2));
    let example = || format!("family {family}, type {kind}, protocol {protocol}");
    let (id, errno) = match (family, kind, protocol) {
        (AF_UNIX, SOCK_STREAM, 0) => return Ok(()),
        (AF_INET | AF_INET6, SOCK_STREAM, 0 | TCP) => return Ok(()),
        (AF_INET | AF_INET6, SOCK_DGRAM, 0 | UDP) => return Ok(()),
        (AF_UNIX, SOCK_DGRAM | SOCK_SEQPACKET, _) => ("socket-unix-datagram", EPROTONOSUPPORT),
        (AF_UNIX | AF_INET | AF_INET6, ..) => ("socket-protocol", EPROTONOSUPPORT),
        (AF_NETLINK, ..) => ("socket-netlink", EAFNOSUPPORT),
        _ => ("socket-family", EAFNOSUPPORT),
    };
    case.refuse(id, errno, example())
}

fn option(case: &Case, it: Socket) -> Ruled {
    let (level, name, sets) = (case.int(1), case.int(2), case.sysno == setsockopt);
    let errno = match (level, name) {
        (
            SOL_SOCKET,
            SO_REUSEADDR | SO_ACCEPTCONN | SO_DOMAIN | SO_TYPE | SO_PROTOCOL | SO_ERROR,
        ) => 0,
        (SOL_SOCKET, SO_RCVTIMEO_OLD | SO_SNDTIMEO_OLD | SO_REUSEPORT | SO_BROADCAST)
            if !sets || it.family != AF_UNIX =>
        {
            0
        }
        _ if it.family == AF_UNIX => ENOPROTOOPT,
        (SOL_SOCKET, SO_KEEPALIVE | SO_LINGER | SO_RCVBUF | SO_SNDBUF) => 0,
        (SOL_IP, _) if it.family != AF_INET => EOPNOTSUPP,
        (SOL_IPV6, _) if it.family != AF_INET6 => EOPNOTSUPP,
        (SOL_TCP, _) if !it.is_stream => EOPNOTSUPP,
        (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) if sets => 0,
        (SOL_IPV6, IPV6_V6ONLY) => 0,
        (SOL_TCP, TCP_CORK | TCP_NODELAY | TCP_USER_TIMEOUT) => 0,
        (SOL_TCP, TCP_KEEPIDLE | TCP_KEEPINTVL | TCP_KEEPCNT) => 0,
        (SOL_SOCKET | SOL_IP | SOL_IPV6 | SOL_TCP, _) => ENOPROTOOPT,
        _ if sets => ENOPROTOOPT,
        _ => EOPNOTSUPP,
    };
    match errno {
        0 => Ok(()),
        _ => case.refuse(
            "socket-option",
            errno,
            format!("level {level}, option {name}"),
        ),
    }
}

/// Refuses any flag but those that are `known`.
fn flags(case: &Case, known: u32) -> Ruled {
    let index = if matches!(case.sysno, sendmsg | recvmsg) {
        2
    } else {
        3
    };
    match case.int(index) & !known {
        0 => Ok(()),
        other => case.refuse("message-flag", EOPNOTSUPP, format!("{other:#x}")),
    }
}

fn send(case: &Case, it: Socket) -> Ruled {
    let more = if it.is_stream { MSG_MORE } else { 0 };
    flags(case, MSG_NOSIGNAL | MSG_DONTWAIT | more)?;
    if case.sysno == sendto {
        return Ok(());
    }
    // The fields `msg_control` and `msg_controllen`, and then each `cmsghdr`.
    let field = |offset| case.number::<8>(case.args[1].wrapping_add(offset));
    let (mut header, mut left) = (field(32).unwrap_or(0), field(40).unwrap_or(0));
    while left >= 16
        && let Some(length @ 16..) = case.number::<8>(header).filter(|&length| length <= left)
        && let Some(both) = case.number::<8>(header + 8)
    {
        let (level, kind, step) = (both as u32, (both >> 32) as u32, length.next_multiple_of(8));
        let example = format!("level {level}, type {kind}");
        match (level, kind) {
            _ if step > left => case.refuse("control-message", EINVAL, "no padding")?,
            (SOL_SOCKET, SCM_RIGHTS | SCM_CREDENTIALS) if it.family != AF_UNIX => {}
            (SOL_SOCKET, SCM_RIGHTS) => case.refuse("scm-rights", ENOSYS, "")?,
            (SOL_SOCKET, SCM_CREDENTIALS) => case.refuse("control-message", ENOSYS, example)?,
            _ => case.refuse("control-message", EINVAL, example)?,
        }
        (header, left) = (header + step, left.saturating_sub(step));
    }
    Ok(())
}

fn receive(case: &Case, it: Socket) -> Ruled {
    if case.sysno == recvmmsg && case.args[4] != 0 {
        case.refuse("message-flag", EINVAL, "a timeout")?;
    }
    let peek = if it.is_stream { MSG_PEEK } else { 0 };
    flags(case, MSG_DONTWAIT | MSG_TRUNC | peek)
}
