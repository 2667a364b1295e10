//! Occlum 0.31: a library OS on Intel's SDK, whose processes share one enclave.
//!
//! The counts are read from `src/libos/src` of occlum/occlum at 690d5dbf, to which the paths in
//! these files refer. None was compared with a running Occlum, and no published case validates
//! them. What the source or a profile does not settle is marked "Assumed".
//!
//! Assumed: its own work for a call takes as long as Gramine's, and `feature.io_uring` is 0.
//!
//! Left out: a larger `cache_size`, `ext2` mounts, the start of Occlum's `init` process, and the 25
//! ms that a signal can take to reach a thread that makes no syscall. The emulator follows each
//! process apart, so it takes every write to another process to wake it, and sizes the enclave for
//! the largest process alone.

mod channels;
mod file_systems;
mod memory;
mod sefs;
mod support;
mod tasks;

use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};

use super::blocks::transfer_in_blocks;
use super::{Capabilities, Enclave, RuntimeModel, Support};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, Files, Settings, abi};

/// `fs/file_ops/sendfile.rs` passes through a buffer of this size.
const TRANSFER_BYTES: u64 = 11 << 10;
/// `IO_BUF_SIZE` in `process/thread/mod.rs`: each thread's buffer in the host's memory.
const SOCKET_BUFFER_BYTES: u64 = 128 << 10;
const POLLFD_BYTES: u64 = 8;
const EPOLL_EVENT_BYTES: u64 = 12;
const F_GETFL: u32 = 3;
/// `CLOCK_PROCESS_CPUTIME_ID` and `CLOCK_THREAD_CPUTIME_ID`.
const CPU_CLOCKS: [u32; 2] = [2, 3];

#[derive(Clone, Debug, Default)]
pub(crate) struct Occlum {
    channels: channels::Channels,
    memory: memory::Memory,
    sefs: sefs::Sefs,
}

impl RuntimeModel for Occlum {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "Occlum",
        own_settings: &["sdk_ocall_ns"],
        process_bytes: memory::HEAP_BYTES + memory::STACK_BYTES,
        library_os: true,
        forks: true,
        shares_enclave: true,
        thread_slots: true,
        tuned_crypto: true,
        ..Capabilities::NONE
    };

    #[inline]
    fn exit_ns(settings: &Settings) -> f64 {
        settings.sdk_ocall_ns
    }

    fn support(number: u16) -> Support {
        support::support(number)
    }

    fn price(
        enclave: &mut Enclave<Self>,
        bill: &mut Bill<'_>,
        class: Class,
        call: &Call,
        files: &Files,
    ) {
        if !call.has(CallFlags::IMPLICIT) {
            enter(bill, class, call);
        }
        let on_host = is_hosts(call.object.kind);
        match class {
            Class::Read | Class::Write => {
                let write = class == Class::Write;
                move_data(&mut enclave.own, bill, call.object, call, files, write);
            }
            Class::Transfer => transfer(&mut enclave.own, bill, call, files),
            Class::Poll => poll(bill, call),
            // `net/io_multiplexing/epoll/epoll_file.rs` passes on the host's descriptors only.
            Class::EpollControl => {
                bill.charge(Cause::LibraryOs, bill.settings.libos_io_ns);
                bill.forward((is_hosts(call.other.kind) || call.ready > 0).into());
            }
            Class::Map | Class::Unmap | Class::Remap | Class::Brk | Class::Protect => {
                memory::price(enclave, bill, class, call, files);
            }
            Class::Futex
            | Class::Sleep
            | Class::WaitForChild
            | Class::Yield
            | Class::Affinity
            | Class::Thread
            | Class::Fork
            | Class::Exec
            | Class::Exit => tasks::price(enclave, bill, class, call, files),
            // `time/mod.rs` reads the host's vDSO data inside, which has no CPU times.
            Class::Clock if call.is(Sysno::clock_gettime) && CPU_CLOCKS.contains(&call.detail) => {
                bill.forward(1);
            }
            Class::Clock => bill.read_clock(1),
            Class::Random => bill.random(call.bytes),
            Class::Pipe if call.errno == 0 => enclave.own.channels.create(call),
            _ if call.on_file() => {
                file_systems::price(&mut enclave.own.sefs, bill, class, call, files);
            }
            // `net/socket/host/mod.rs` and `fs/event_file.rs`: each is the host's own call.
            Class::Socket | Class::Connect | Class::SetOption | Class::GetOption => {
                bill.forward((call.object.kind != Kind::Unix).into());
            }
            Class::EventFd => bill.forward(1),
            Class::Close if call.has(CallFlags::LAST_REFERENCE) => {
                bill.forward((on_host || call.object.kind == Kind::Epoll).into());
            }
            // `net/socket/host/socket_file.rs` keeps no copy of the status flags.
            Class::Control if on_host => {
                let flags = [F_GETFL, abi::F_SETFL].contains(&call.detail);
                bill.forward((flags || call.is(Sysno::ioctl)).into());
            }
            Class::Descriptor => {
                let names = call.is(Sysno::getsockname) || call.is(Sysno::getpeername);
                let epoll = call.is(Sysno::epoll_create) || call.is(Sysno::epoll_create1);
                bill.forward((names && on_host || epoll).into());
            }
            // A signal is queued inside (`signal/do_kill.rs`), and `madvise` does nothing
            // (`vm/mod.rs`).
            _ => {}
        }
    }
}

/// Whether a descriptor stands for one of the host's.
fn is_hosts(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Tcp | Kind::Udp | Kind::EventFd | Kind::Console | Kind::Other
    )
}

/// Getting from the program into the library OS.
fn enter(bill: &mut Bill<'_>, class: Class, call: &Call) {
    let settings = bill.settings;
    bill.price.unsupported = support::refuses(class, call);
    bill.charge(Cause::LibraryOs, settings.libos_call_ns);
    if call.has(CallFlags::RAW) {
        // `exception/syscall.rs`: the instruction faults, and the host's handler enters to say so.
        let trap_ns = settings.aex_ns + settings.host_signal_ns + settings.ecall_ns;
        bill.charge(Cause::Traps, trap_ns);
    }
}

fn move_data(
    own: &mut Occlum,
    bill: &mut Bill<'_>,
    object: Object,
    call: &Call,
    files: &Files,
    write: bool,
) {
    bill.charge(Cause::LibraryOs, bill.settings.libos_io_ns);
    match object.kind {
        Kind::File => file_systems::move_data(&mut own.sefs, bill, object.path, call, files, write),
        Kind::Pipe | Kind::Unix if write => own.channels.write(bill, object.handle, call),
        Kind::Pipe | Kind::Unix => own.channels.read(bill, object.handle, call),
        // `net/socket/host/send.rs` and `recv.rs` allocate and free a larger buffer by OCALLs.
        // Assumed: the program's buffer is no larger than what the call moved.
        Kind::Tcp | Kind::Udp => {
            bill.forward(call.messages());
            bill.extra_ocalls(2 * u64::from(call.bytes / call.messages() > SOCKET_BUFFER_BYTES));
            bill.copy(call.bytes);
        }
        Kind::EventFd | Kind::Console | Kind::Other => {
            bill.forward(1);
            bill.copy(call.bytes);
        }
        Kind::Device | Kind::Proc => bill.copy(call.bytes),
        Kind::None | Kind::Directory | Kind::Epoll => {}
    }
}

fn transfer(own: &mut Occlum, bill: &mut Bill<'_>, call: &Call, files: &Files) {
    transfer_in_blocks(bill, call, TRANSFER_BYTES, |bill, object, block, writes| {
        move_data(own, bill, object, block, files, writes)
    });
}

/// `epoll/epoll_file.rs` and `poll_new/event_monitor.rs`, in `net/io_multiplexing`, first ask the
/// host without waiting, and sleep by a second OCALL. After a sleep, epoll asks once more.
///
/// Assumed: the set has a descriptor of the host's, and a call that found just one ready had slept.
fn poll(bill: &mut Bill<'_>, call: &Call) {
    let settings = bill.settings;
    let slept = call.ready <= 1 && !call.has(CallFlags::NONBLOCKING);
    let (ocalls, looked_at, entry_bytes) = if call.object.kind == Kind::Epoll {
        let again = u64::from(slept && call.ready > 0);
        (1 + u64::from(slept) + again, call.ready, EPOLL_EVENT_BYTES)
    } else {
        (1 + u64::from(slept), call.count, 2 * POLLFD_BYTES)
    };
    bill.forward(ocalls);
    bill.copy(u64::from(looked_at) * entry_bytes);
    bill.charge(
        Cause::LibraryOs,
        settings.libos_io_ns + f64::from(looked_at) * settings.libos_poll_fd_ns,
    );
}
