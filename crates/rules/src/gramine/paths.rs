//! Calls on paths: `sys/libos_{open,file,stat,pipe}.c`, `fs/libos_namei.c`, and the file systems.

use enclavelab_events::Kind;
use enclavelab_events::Sysno::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;

use crate::case::{Case, Ruled};
use crate::host::Key;
use crate::mounts::{Mount, is_among, parts, upwards};

/// The tables in `fs/{proc,sys,dev}/fs.c`.
const PSEUDO: &str = "
    /proc/meminfo|cpuinfo|stat /proc/sys/kernel/pid_max
    /proc/self|#/maps|cmdline|status|statm|stat|exe /proc/self|#/root|cwd|fd/*
    /proc/self|#/task/#/maps|cmdline|status|statm|stat|exe /proc/self|#/task/#/root|cwd|fd/*
    /dev/null|zero|random|urandom|tty|stdin|stdout|stderr /dev/fd|attestation/*
    /sys/devices/system/cpu/kernel_max|online|offline|possible|present
    /sys/devices/system/cpu/cpu#/online
    /sys/devices/system/cpu/cpu#/topology/core_id|physical_package_id|core_siblings|thread_siblings
    /sys/devices/system/cpu/cpu#/cache/index#/shared_cpu_map|shared_cpu_list|level|type|size
    /sys/devices/system/cpu/cpu#/cache/index#/coherency_line_size|number_of_sets
    /sys/devices/system/cpu/cpu#/cache/index#/physical_line_partition
    /sys/devices/system/node/online|possible /sys/devices/system/node/node#/cpumap|distance|meminfo
    /sys/devices/system/node/node#/hugepages/hugepages-2048kB|hugepages-1048576kB/nr_hugepages";
/// All that it shows of another process.
const OTHER_PROCESS: &str = "/proc/#/root|cwd|exe/*";

/// Bits of the owner's permissions, which are the only ones that it looks at, even for root.
const READ: u32 = S_IRUSR;
const WRITE: u32 = S_IWUSR;
const SEARCH: u32 = S_IXUSR;

pub(crate) fn can_see(case: &Case, path: &[u8]) -> bool {
    let number = |part: &[u8]| str::from_utf8(part).ok()?.parse::<u32>().ok();
    let process = path
        .strip_prefix(b"/proc/")
        .and_then(|rest| number(parts(rest).next()?));
    match case.plan.mount(path) {
        Mount::Tmpfs => case.plan.leads_to_entry(path) || is_in_memory(case, path),
        _ if process.is_some_and(|id| !case.host.has_thread(id)) => is_among(OTHER_PROCESS, path),
        _ => case.is_mounted(path, PSEUDO),
    }
}

/// A tmpfs starts empty, and a child gets a copy of what its parent's held at the fork.
fn is_in_memory(case: &Case, path: &[u8]) -> bool {
    let recall = |key| {
        let value = case.host.recall(key);
        ((value >> 32) as u32, value as u32)
    };
    let (maker, made) = recall(Key::Maker(path));
    let (mut process, mut forked) = (case.host.process(), u32::MAX);
    while process != maker && process != 0 {
        let (parent, earlier) = recall(Key::Parent(process));
        // A process id that is used again could lead round in a circle.
        (process, forked) = (if earlier < forked { parent } else { 0 }, earlier);
    }
    process != 0 && made < forked
}

pub(super) fn answer(case: &mut Case) -> Ruled {
    let Some((path, next)) = case.path(0) else {
        return Ok(());
    };
    let (path, argument) = (&path[..], case.int(next));
    match case.sysno {
        open | openat => open_file(case, path, argument, Some(next + 1)),
        creat => open_file(case, path, O_CREAT | O_WRONLY, Some(next)),
        truncate => open_file(case, path, O_WRONLY, None),
        execve | execveat => open_file(case, path, O_RDONLY, None),
        mkdir | mkdirat => match find(case, path, true)? {
            None => create(case, path, S_IFDIR),
            Some(mode) if mode & S_IFMT != S_IFDIR => case.refuse("host-error", ENOTDIR, path),
            Some(_) => Ok(()),
        },
        mknod | mknodat => make_node(case, path, argument & S_IFMT),
        rename | renameat | renameat2 => move_file(case, path),
        access | faccessat | faccessat2 => match find(case, path, false)? {
            Some(mode) => permit(case, path, mode, (argument & 7) << 6),
            None => Ok(()),
        },
        rmdir => remove_folder(case, path),
        unlinkat if argument & AT_REMOVEDIR != 0 => remove_folder(case, path),
        unlink | unlinkat | chmod | fchmodat => reach(case, path, find(case, path, false)?),
        getxattr | lgetxattr if find(case, path, false)?.is_some() => {
            case.refuse("extended-attribute", ENODATA, "")
        }
        listxattr | llistxattr if find(case, path, false)?.is_some() => {
            case.stub("extended-attribute", 0)
        }
        lstat | newfstatat | statx | readlink | readlinkat => look_at_link(case, path),
        _ => find(case, path, false).map(drop),
    }
}

/// The mode of the file, if both the runtime and this machine have it.
fn find(case: &Case, path: &[u8], creates: bool) -> Result<Option<u32>, i64> {
    let mode = case.host.mode(path, true);
    if !can_see(case, path) {
        return match mode {
            Some(_) if !creates => case.lack_file(path).map(|()| mode),
            _ => Ok(None),
        };
    }
    let is_fifo = mode.is_some_and(|mode| mode & S_IFMT == S_IFIFO);
    if is_fifo && case.plan.mount(path) != Mount::Pseudo && case.host.recall(Key::Fifo(path)) == 0 {
        case.refuse("fifo", EACCES, path)?;
    }
    Ok(mode)
}

fn permit(case: &Case, path: &[u8], mode: u32, wanted: u32) -> Ruled {
    // A folder that exists only to lead to a mount cannot be written.
    let is_made_up = case.plan.mount(path) == Mount::Absent;
    match wanted & !mode {
        _ if is_made_up && wanted & WRITE != 0 => case.refuse("file-absent", EACCES, path),
        0 => Ok(()),
        _ => case.refuse("file-permission", EACCES, path),
    }
}

/// Whatever opens a file on the host needs it to be listed.
fn reach(case: &Case, path: &[u8], mode: Option<u32>) -> Ruled {
    match mode {
        Some(mode) if mode & S_IFMT != S_IFDIR && case.plan.mount(path) == Mount::Unlisted => {
            case.refuse("file-unlisted", EACCES, path)
        }
        _ => Ok(()),
    }
}

/// `permissions` is the index of the argument that has those of a new file.
fn open_file(case: &mut Case, path: &[u8], flags: u32, permissions: Option<usize>) -> Ruled {
    let creates = flags & (O_CREAT | O_PATH) == O_CREAT;
    let kind = case.plan.mount(path);
    let Some(mode) = find(case, path, creates)? else {
        if creates {
            create(case, path, S_IFREG)?;
        }
        if let Some(index) = permissions.filter(|_| creates && kind == Mount::Encrypted)
            && !case.int(index) & (READ | WRITE) != 0
            && case.differs("file-permission", path)
        {
            case.args[index] |= u64::from(READ | WRITE);
        }
        return Ok(());
    };
    if flags & O_PATH != 0 || (creates && flags & O_EXCL != 0) {
        return Ok(());
    }
    if flags & __O_TMPFILE != 0 {
        return case.refuse("open-tmpfile", EISDIR, path);
    }
    let wanted = match flags & O_ACCMODE {
        O_RDONLY => READ,
        O_WRONLY => WRITE,
        _ => READ | WRITE,
    };
    if kind == Mount::Pseudo {
        return open_descriptor(case, path);
    }
    if mode & S_IFMT == S_IFDIR && wanted != READ {
        return Ok(());
    }
    permit(case, path, mode, wanted)?;
    if kind == Mount::Trusted && wanted != READ {
        case.refuse("write-trusted-file", EACCES, path)?;
    }
    reach(case, path, Some(mode))
}

/// The link to a pipe or a socket leads nowhere.
fn open_descriptor(case: &Case, path: &[u8]) -> Ruled {
    let fd = match parts(path).next_back() {
        Some(b"stdin") => Some(0),
        Some(b"stdout") => Some(1),
        Some(b"stderr") => Some(2),
        Some(last) if is_among("/dev/fd/# /proc/self/fd/#", path) => {
            str::from_utf8(last).ok().and_then(|fd| fd.parse().ok())
        }
        _ => None,
    };
    match fd.map(|fd| case.host.kind(fd)) {
        Some(Kind::Pipe) => case.lack_file(path),
        _ => Ok(()),
    }
}

/// For a path at which the runtime sees nothing yet. `format` is what to make there.
fn create(case: &Case, path: &[u8], format: u32) -> Ruled {
    let folder = upwards(path).nth(1).unwrap_or(path);
    let Some(mode) = case
        .host
        .mode(folder, true)
        .filter(|mode| mode & S_IFMT == S_IFDIR)
    else {
        return Ok(());
    };
    if !can_see(case, folder) {
        return case.lack_file(path);
    }
    match case.plan.mount(path) {
        Mount::Absent => return case.refuse("file-absent", EACCES, path),
        Mount::Pseudo => return case.lack_file(path),
        Mount::Trusted if format == S_IFREG => case.refuse("write-trusted-file", EACCES, path)?,
        Mount::Unlisted if format == S_IFREG => case.refuse("file-unlisted", EACCES, path)?,
        Mount::Tmpfs => made_in_memory(case, path),
        _ => {}
    }
    match !mode & (WRITE | SEARCH) {
        0 => Ok(()),
        _ => case.refuse("file-permission", EACCES, folder),
    }
}

fn made_in_memory(case: &Case, path: &[u8]) {
    let made = u64::from(case.host.process()) << 32 | u64::from(case.host.now());
    case.host.remember(Key::Maker(path), made);
}

fn make_node(case: &mut Case, path: &[u8], format: u32) -> Ruled {
    match format {
        0 | S_IFREG => open_file(case, path, O_CREAT | O_EXCL, None),
        // It is a pipe that only this process and its later children see. Each end opens once.
        S_IFIFO if find(case, path, true)?.is_none() => {
            case.host.remember(Key::Fifo(path), 1);
            case.note("fifo", path);
            create(case, path, S_IFIFO)
        }
        S_IFIFO => Ok(()),
        _ => case.refuse("device-node", EINVAL, path),
    }
}

/// With `enable_recovery`, an open encrypted file has a hidden one beside it until it is closed.
fn remove_folder(case: &Case, path: &[u8]) -> Ruled {
    let is_encrypted =
        find(case, path, false)?.is_some() && case.plan.mount(path) == Mount::Encrypted;
    match is_encrypted && case.host.holds_removed_file(path) {
        true => case.refuse("recovery-file", EACCES, path),
        false => Ok(()),
    }
}

fn move_file(case: &Case, from: &[u8]) -> Ruled {
    let (Some(mode), Some((to, _))) = (find(case, from, false)?, case.path(1)) else {
        return Ok(());
    };
    let replaced = find(case, &to, true)?;
    let folder = upwards(&to).nth(1).unwrap_or(&to);
    if from == to || find(case, folder, false)?.is_none() {
        return Ok(());
    }
    if [mode, replaced.unwrap_or(S_IFREG)]
        .iter()
        .any(|mode| mode & S_IFMT != S_IFREG)
    {
        case.refuse("rename-directory", ENOSYS, from)?;
    }
    if !case.plan.on_one_mount([from, &to]) {
        case.refuse("rename-across-mounts", EXDEV, from)?;
    }
    if case.plan.mount(&to) == Mount::Tmpfs {
        made_in_memory(case, &to);
    }
    reach(case, from, Some(mode))
}

/// The host follows its own links, so that the program sees only what they lead to.
fn look_at_link(case: &mut Case, path: &[u8]) -> Ruled {
    let found = find(case, path, false)?;
    let flags = match case.sysno {
        newfstatat => Some(3),
        statx => Some(2),
        _ => None,
    };
    if case.plan.mount(path) == Mount::Pseudo
        || flags.is_some_and(|index| case.int(index) & AT_SYMLINK_NOFOLLOW == 0)
        || (case.host.mode(path, false)).is_none_or(|mode| mode & S_IFMT != S_IFLNK)
    {
        return Ok(());
    }
    if matches!(case.sysno, readlink | readlinkat) {
        return case.refuse("symbolic-link", found.map_or(ENOENT, |_| EINVAL), path);
    }
    if case.differs("symbolic-link", path) {
        match flags {
            Some(index) => case.args[index] &= !u64::from(AT_SYMLINK_NOFOLLOW),
            None => case.sysno = enclavelab_events::Sysno::stat,
        }
    }
    Ok(())
}
