//! Calls on files. Trusted and encrypted ones are in SEFS, allowed ones on a `hostfs` mount, and
//! those of a tmpfs on a `ramfs` mount, which never exits.

use enclavelab_events::{Call, CallFlags, Kind, Sysno};

use super::sefs::{self, Sefs};
use crate::bill::Bill;
use crate::class::{Class, Facts};
use crate::{Cause, FileKind, Files, abi};

/// `find` in `fs/hostfs.rs` keeps nothing: it asks for the metadata and opens the file, whose
/// metadata the caller then reads. Assumed: the file lies at the top of its mount.
const HOST_LOOKUP_OCALLS: u64 = 3;

pub(super) fn move_data(
    sefs: &mut Sefs,
    bill: &mut Bill<'_>,
    path: u32,
    call: &Call,
    files: &Files,
    write: bool,
) {
    match files.kind(path) {
        // `fs/inode_file.rs` takes an iovec one entry at a time.
        FileKind::Allowed => {
            bill.forward(call.buffers());
            bill.copy(call.bytes);
        }
        FileKind::Trusted | FileKind::Encrypted => {
            sefs.access(bill, path, call.offset, call.bytes, write);
        }
        FileKind::Tmpfs => bill.copy_inside(call.bytes),
    }
}

/// Any call on a file or a directory that moves no data.
pub(super) fn price(
    sefs: &mut Sefs,
    bill: &mut Bill<'_>,
    class: Class,
    call: &Call,
    files: &Files,
) {
    if class == Class::Close && !call.has(CallFlags::LAST_REFERENCE) {
        return;
    }
    let by_path = class == Class::Open || call.object.handle == 0;
    if by_path {
        bill.charge(Cause::LibraryOs, bill.settings.libos_path_ns);
    }
    match files.kind(call.object.path) {
        FileKind::Allowed => on_host(bill, class, call, by_path),
        FileKind::Trusted | FileKind::Encrypted => protected(sefs, bill, class, call, files),
        FileKind::Tmpfs => {}
    }
}

fn on_host(bill: &mut Bill<'_>, class: Class, call: &Call, by_path: bool) {
    bill.forward(match class {
        _ if call.errno == abi::ENOENT => 1,
        Class::Open => HOST_LOOKUP_OCALLS,
        // The file is closed again, and all but `stat` make their own call.
        Class::Stat => HOST_LOOKUP_OCALLS + 1,
        _ if by_path => HOST_LOOKUP_OCALLS + 2,
        // It opens the directory, reads an entry at a time, and closes it.
        Class::List => 2 + u64::from(call.count),
        Class::Close | Class::Sync | Class::Truncate | Class::SetAttribute => 1,
        Class::Descriptor => {
            let stats = [Sysno::fstat, Sysno::newfstatat, Sysno::statx];
            stats.into_iter().any(|sysno| call.is(sysno)).into()
        }
        _ => 0,
    });
}

fn protected(sefs: &mut Sefs, bill: &mut Bill<'_>, class: Class, call: &Call, files: &Files) {
    let (path, file) = (call.object.path, files.get(call.object.path));
    if call.errno != 0 {
        return;
    }
    if matches!(class, Class::Open | Class::Stat | Class::Exec) {
        if call.object.kind == Kind::Directory {
            return sefs.enter(bill, file.entry, files);
        }
        sefs.enter(bill, files.parent(file.entry), files);
    }
    match class {
        Class::Open if call.has(CallFlags::CREATED) => sefs.create(bill, path),
        Class::Open => {
            sefs.look_up(bill, path, call.bytes);
            if call.detail & abi::O_TRUNC != 0 {
                sefs.resize(bill, path, 0);
            }
        }
        Class::Stat | Class::Exec => sefs.look_up(bill, path, file.size),
        Class::MakeDirectory => sefs.create(bill, path),
        Class::Unlink | Class::RemoveDirectory => sefs.remove(bill, path),
        Class::Rename => sefs.rename(bill, path, call.other.path),
        Class::Truncate => sefs.resize(bill, path, call.bytes),
        Class::SetAttribute => sefs::commit(bill, 1),
        Class::Sync => sefs.flush(bill, path, !call.is(Sysno::fdatasync)),
        // Dropping the inode syncs it. Assumed: no other process has the file open.
        Class::Close => sefs.flush(bill, path, true),
        _ => {}
    }
}
