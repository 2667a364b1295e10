//! Gramine 1.9: a library OS that serves what it can inside and asks the host for the rest.
//!
//! A call that it lacks is priced as the older calls that a program falls back to.
//!
//! The counts are checked against host calls under `gramine-direct`. What only SGX does, such as
//! TLS on pipes and EDMM, is read from the source alone. The search of a long list of trusted files
//! is not priced.
//!
//! Threads queue for the locks on pointer checks, paths and the memory map. That on the descriptor
//! table is left out, since its 60 ns is a hundredth of an OCALL. The lock on paths is held for 230
//! ns here, but `benchmarks/gramine_tasks.py` shows that it takes about 500 to pass between two
//! cores. A thread that finds it taken sleeps without spinning, which under SGX is two OCALLs that
//! are not priced. So many threads that look up paths all the time will be slower than predicted.

mod file_io;
mod mappings;
mod paths;
mod pipes;
pub(super) mod support;
mod tasks;

use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};

use super::blocks::transfer_in_blocks;
use super::{Capabilities, Enclave, RuntimeModel, Support};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Calling, Cause, FileKind, Files, Settings, abi};

/// `sendfile` passes through a buffer of this size.
const TRANSFER_BYTES: u64 = 64 << 10;
const POLLFD_BYTES: u64 = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gramine {
    dentries: paths::Dentries,
    tmpfs: file_io::Tmpfs,
    pipes: pipes::Pipes,
    shared: mappings::SharedMappings,
}

impl RuntimeModel for Gramine {
    const CAPABILITIES: Capabilities = Capabilities {
        title: "Gramine",
        callings: &[Calling::Exit, Calling::Exitless],
        own_settings: &["check_pointers", "pointer_check_ns", "ocall_ns"],
        // Its IPC thread sits in `ppoll`.
        helper_threads: 1,
        library_os: true,
        forks: true,
        thread_slots: true,
        encrypted_pipes: true,
        hashes_trusted_files: true,
        recovers_files: true,
        power_of_two_size: true,
        zeroes_mappings: true,
        ..Capabilities::NONE
    };

    #[inline]
    fn exit_ns(settings: &Settings) -> f64 {
        settings.ocall_ns
    }

    fn support(number: u16) -> Support {
        support::support(number)
    }

    #[inline]
    fn price(
        enclave: &mut Enclave<Self>,
        bill: &mut Bill<'_>,
        class: Class,
        call: &Call,
        files: &Files,
    ) {
        price(enclave, bill, class, call, files);
    }
}

#[inline]
fn price(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    let settings = bill.settings;
    if !call.has(CallFlags::IMPLICIT) {
        enter(bill, class, call);
    }
    let failed = call.errno != 0;
    if !failed {
        enclave.own.shared.follow(class, call);
    }
    match class {
        // It finds the file and copies from memory, as the kernel did, so it takes as long. A
        // constant in its place would make the difference depend on the recording machine.
        Class::Read
            if call.object.kind == Kind::File
                && files.kind(call.object.path) == FileKind::Tmpfs =>
        {
            bill.price.native_on_host = true;
        }
        Class::Read | Class::Write => {
            bill.charge(Cause::LibraryOs, settings.libos_io_ns);
            move_data(
                enclave,
                bill,
                call.object,
                call,
                files,
                class == Class::Write,
            );
        }
        Class::Poll => {
            // Even epoll is one host ppoll over the whole set, and the thread's wake-up pipe.
            let watched = f64::from(call.count);
            bill.forward(1);
            bill.charge(
                Cause::LibraryOs,
                settings.libos_io_ns + watched * settings.libos_poll_fd_ns,
            );
            bill.copy(2 * POLLFD_BYTES * u64::from(call.count));
            if call.object.kind == Kind::Epoll {
                bill.price.host_ns += watched * settings.host_poll_fd_ns;
            }
        }
        Class::Transfer => transfer(enclave, bill, call, files),
        Class::Open
        | Class::Stat
        | Class::SetAttribute
        | Class::List
        | Class::Rename
        | Class::Unlink
        | Class::MakeDirectory
        | Class::RemoveDirectory
        | Class::Exec => {
            paths::price(enclave, bill, class, call, files);
        }
        Class::Close | Class::Sync | Class::Truncate if call.object.kind == Kind::File => {
            file_io::manage(enclave, bill, class, call, files);
        }
        Class::Close => {
            let on_host = !matches!(
                call.object.kind,
                Kind::None | Kind::Epoll | Kind::Proc | Kind::Device
            );
            let inside = call.on_file()
                && matches!(
                    files.kind(call.object.path),
                    FileKind::Tmpfs | FileKind::Encrypted
                );
            if call.has(CallFlags::LAST_REFERENCE) {
                enclave.own.pipes.close(call.object.handle);
                bill.forward((on_host && !inside).into());
            }
        }
        Class::Control => control(enclave, bill, call),
        Class::Connect if call.object.kind == Kind::Unix && !failed => pipes::connect(bill),
        Class::Socket if call.object.kind == Kind::Unix => {
            bill.forward(call.is(Sysno::bind).into());
        }
        Class::Socket | Class::Connect | Class::Affinity | Class::Timer => bill.forward(1),
        // It reads all the socket's options from the host, and writes back any that differ.
        Class::SetOption => bill.forward(1 + u64::from(call.has(CallFlags::CHANGED))),
        Class::GetOption => bill.forward((call.detail != abi::SOCKET_ERROR).into()),
        Class::Pipe if !failed => enclave.own.pipes.create(bill, call),
        Class::EventFd => bill.forward(2),
        Class::EpollControl => {
            bill.charge(Cause::LibraryOs, settings.libos_io_ns);
            pipes::wake_pollers(bill, call.ready);
        }
        Class::Clock => bill.read_clock(1),
        Class::Random => bill.random(call.bytes),
        Class::Map | Class::Unmap | Class::Remap | Class::Brk | Class::Protect | Class::Advise => {
            bill.charge_locked(Cause::LibraryOs, settings.libos_map_ns);
            enclave.heap.price(bill, class, call);
            if class == Class::Map && call.object.kind == Kind::File && !failed {
                file_io::map(enclave, bill, call, files);
            }
        }
        Class::Futex
        | Class::Sleep
        | Class::WaitForChild
        | Class::Yield
        | Class::Signal
        | Class::Thread
        | Class::Fork
        | Class::Exit => tasks::price(bill, class, call),
        Class::Descriptor | Class::Local | Class::Sync | Class::Truncate | Class::Pipe => {}
    }
}

/// Getting from the program into the library OS.
#[inline]
fn enter(bill: &mut Bill<'_>, class: Class, call: &Call) {
    let settings = bill.settings;
    bill.price.unsupported = support::answers_enosys(class, call);
    bill.charge(Cause::LibraryOs, settings.libos_call_ns);
    if call.has(CallFlags::RAW) {
        // The instruction faults. The host's handler enters the enclave to redirect the thread,
        // leaves again, and resumes it.
        bill.charge(
            Cause::Traps,
            settings.aex_ns + settings.host_signal_ns + settings.ocall_ns,
        );
    }
    if settings.check_pointers {
        let pointers = match class {
            Class::Read | Class::Write => 1 + call.count,
            Class::Stat | Class::Rename => 2,
            Class::Open
            | Class::Poll
            | Class::EpollControl
            | Class::Futex
            | Class::List
            | Class::Unlink
            | Class::Connect
            | Class::SetOption
            | Class::GetOption
            | Class::Clock
            | Class::Sleep
            | Class::Random => 1,
            _ => 0,
        };
        bill.charge_locked(
            Cause::LibraryOs,
            f64::from(pointers) * settings.pointer_check_ns,
        );
    }
}

#[inline]
fn move_data(
    enclave: &mut Enclave<Gramine>,
    bill: &mut Bill<'_>,
    object: Object,
    call: &Call,
    files: &Files,
    write: bool,
) {
    match object.kind {
        Kind::Tcp | Kind::Udp => {
            bill.forward(call.messages());
            bill.copy(call.bytes);
        }
        Kind::File => file_io::move_data(enclave, bill, object.path, call, files, write),
        Kind::Pipe | Kind::Unix if write => enclave.own.pipes.write(bill, object, call),
        Kind::Pipe | Kind::Unix => enclave.own.pipes.read(bill, object, call),
        Kind::Console | Kind::Other => {
            bill.forward(call.buffers());
            bill.copy(call.bytes);
        }
        Kind::EventFd if write => {
            bill.forward(1);
            pipes::wake_pollers(bill, call.ready);
        }
        // The counter is inside. A read that may block first waits on the host's eventfd.
        Kind::EventFd if call.errno == 0 => {
            bill.forward(2 - u64::from(call.has(CallFlags::NONBLOCKING)));
        }
        Kind::Device | Kind::Proc => bill.copy(call.bytes),
        Kind::EventFd | Kind::None | Kind::Directory | Kind::Epoll => {}
    }
}

fn transfer(enclave: &mut Enclave<Gramine>, bill: &mut Bill<'_>, call: &Call, files: &Files) {
    bill.charge(Cause::LibraryOs, bill.settings.libos_io_ns);
    transfer_in_blocks(bill, call, TRANSFER_BYTES, |bill, object, block, writes| {
        move_data(enclave, bill, object, block, files, writes)
    });
}

/// `fcntl` and `ioctl`.
fn control(enclave: &Enclave<Gramine>, bill: &mut Bill<'_>, call: &Call) {
    let stream = matches!(
        call.object.kind,
        Kind::Tcp | Kind::Udp | Kind::Unix | Kind::Pipe
    );
    let sets_blocking = if call.is(Sysno::fcntl) {
        abi::F_SETFL
    } else {
        abi::FIONBIO
    };
    if call.detail == sets_blocking {
        bill.forward(2 * u64::from(stream && call.has(CallFlags::CHANGED)));
    } else if call.is(Sysno::ioctl) {
        bill.forward((stream && call.detail == abi::FIONREAD).into());
    } else if abi::F_LOCKS.contains(&call.detail) {
        bill.charge_locked(Cause::LibraryOs, bill.settings.libos_map_ns);
        if enclave.is_child {
            pipes::ask_other_process(bill); // The first process keeps everyone's locks.
        }
    }
}
