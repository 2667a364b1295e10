//! Opening, closing, duplicating, renaming and removing.

use enclavelab_events::{CallFlags, Kind, Object, Sysno};
use enclavelab_session::Record;
use linux_raw_sys::errno::ENOENT;
use linux_raw_sys::general::{
    __O_TMPFILE, F_DUPFD, F_DUPFD_CLOEXEC, F_SETFD, F_SETFL, FD_CLOEXEC, O_ACCMODE, O_APPEND,
    O_CLOEXEC, O_CREAT, O_DIRECT, O_DSYNC, O_EXCL, O_NONBLOCK, O_RDONLY, O_TRUNC, S_IFDIR, S_IFIFO,
    S_IFMT, S_IFREG, S_IFSOCK,
};
use linux_raw_sys::ioctl::{FIOCLEX, FIONBIO, FIONCLEX};

use crate::descriptors::Description;
use crate::io::socket_kind;
use crate::resolve::Step;
use crate::{Status, Table, Tracker};

const CLOSE_RANGE_CLOEXEC: u64 = 4;

pub(crate) fn opens(sysno: Sysno) -> bool {
    matches!(
        sysno,
        Sysno::open | Sysno::openat | Sysno::openat2 | Sysno::creat
    )
}

impl Tracker {
    /// Follows a descriptor that arrived over a socket.
    pub fn receive(&mut self, table: &mut Table, record: &Record) {
        let [mode, size, socket_type] = record.facts;
        let mut description = match (mode as u32 & S_IFMT, record.text[0]) {
            (S_IFSOCK, _) => {
                Description::new(socket_kind(socket_type >> 8, socket_type & 0xff), false)
            }
            (S_IFIFO, _) => Description::new(Kind::Pipe, false),
            (_, b"anon_inode:[eventfd]") => Description::new(Kind::EventFd, false),
            (_, b"anon_inode:[eventpoll]") => Description::new(Kind::Epoll, false),
            (_, path @ [b'/', ..]) => {
                let path = self.paths.number(0, path);
                self.describe(path, mode as u32, size)
            }
            _ => Description::new(Kind::Other, false),
        };
        description.nonblocking = record.args[1] as u32 & O_NONBLOCK != 0;
        self.open(table, record.args[0], description, false);
    }

    fn describe(&mut self, path: u32, mode: u32, size: u64) -> Description {
        let file = self.paths.found(
            path,
            Some(Status {
                directory: mode & S_IFMT == S_IFDIR,
                size,
            }),
        );
        file.opened = true;
        let kind = match (file.kind, mode & S_IFMT) {
            (Kind::Proc, _) => Kind::Proc,
            (_, S_IFREG) => Kind::File,
            (_, S_IFDIR) => Kind::Directory,
            (_, S_IFIFO) => Kind::Pipe,
            _ => Kind::Device,
        };
        let mut description = Description::new(kind, false);
        description.path = path;
        description
    }

    pub(crate) fn follow_files(&mut self, step: &mut Step, sysno: Sysno) -> bool {
        use Sysno::*;
        let Record { args, facts, .. } = *step.record;
        let Object { handle, path, .. } = step.call.object;
        let (fd, done) = (args[0] as u32, step.succeeded());
        if u32::from(step.call.errno) == ENOENT && handle == 0 {
            self.paths.file(path).exists = false;
        }
        match sysno {
            _ if opens(sysno) => self.follow_open(step),
            close => {
                step.call.route = self.descriptions.get(handle).route;
                let last = self.close(step.table, fd);
                step.call.flags.set(CallFlags::LAST_REFERENCE, last);
            }
            fcntl | ioctl => self.follow_control(step, sysno),
            getdents | getdents64 => {
                (step.call.bytes, step.call.count) = (step.value, facts[0] as u32);
                self.paths.file(path).listed = true;
            }
            lseek if done => {
                self.descriptions.get_mut(handle).position = step.value;
                (step.call.offset, step.call.detail) = (step.value, args[2] as u32 + 1);
            }
            dup2 if fd == args[1] as u32 => {}
            dup | dup2 | dup3 if done => self.install(
                step.table,
                step.value,
                handle,
                args[2] as u32 & O_CLOEXEC != 0,
            ),
            close_range if done && args[2] & CLOSE_RANGE_CLOEXEC != 0 => {
                step.table.set_close_on_exec(fd..=args[1] as u32, true);
            }
            close_range if done => self.close_range(step.table, fd..=args[1] as u32),
            chdir | fchdir if done => step.table.cwd = path,
            truncate | ftruncate | fallocate if done => {
                let file = self.paths.file(path);
                file.written = true;
                file.resize(if sysno == fallocate {
                    file.size.max(args[2].saturating_add(args[3]))
                } else {
                    args[1]
                });
                step.call.bytes = file.size;
            }
            mkdir | mkdirat if done => {
                let file = self.paths.found(
                    path,
                    Some(Status {
                        directory: true,
                        size: 0,
                    }),
                );
                (file.written, file.created) = (true, true);
                step.call.object.kind = file.kind;
            }
            unlink | unlinkat | rmdir | rename | renameat | renameat2 => {
                step.call.detail = if sysno == unlinkat { args[2] as u32 } else { 0 };
                if done {
                    self.follow_removal(step);
                }
            }
            _ => return false,
        }
        true
    }

    fn follow_open(&mut self, step: &mut Step) {
        let [mode, size, flags] = step.record.facts;
        let (flags, mut path) = (flags as u32, step.call.object.path);
        step.call.detail = flags;
        if !step.succeeded() {
            return;
        }
        if flags & __O_TMPFILE != 0 {
            path = self.paths.number(path, b"(unnamed)");
        }
        // An empty file that nothing has seen before is taken to be new.
        let surely_new = flags & __O_TMPFILE != 0 || flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL;
        let maybe_new = flags & O_CREAT != 0 && size == 0 && !self.paths.file(path).exists;
        let mut description = self.describe(path, mode as u32, size);
        (description.append, description.nonblocking) =
            (flags & O_APPEND != 0, flags & O_NONBLOCK != 0);
        (description.direct, description.synced) = (flags & O_DIRECT != 0, flags & O_DSYNC != 0);
        if description.kind == Kind::File {
            let (file, created) = (self.paths.file(path), surely_new || maybe_new);
            file.writable |= flags & O_ACCMODE != O_RDONLY;
            file.written |= created || flags & O_TRUNC != 0;
            file.created |= created;
            step.call.flags.set(CallFlags::CREATED, created);
            step.call.bytes = size;
        }
        step.call.object = self.open(step.table, step.value, description, flags & O_CLOEXEC != 0);
    }

    fn follow_removal(&mut self, step: &mut Step) {
        let file = self.paths.file(step.call.object.path);
        (file.written, file.removed, file.exists) = (true, true, false);
        let status = Status {
            directory: file.kind == Kind::Directory,
            size: file.size,
        };
        if step.call.other.path != 0 {
            let renamed = self.paths.found(step.call.other.path, Some(status));
            (renamed.written, renamed.created) = (true, true);
        }
    }

    fn follow_control(&mut self, step: &mut Step, sysno: Sysno) {
        let [fd, command, argument] = [0, 1, 2].map(|index| step.record.args[index] as u32);
        let handle = step.call.object.handle;
        step.call.detail = command;
        if !step.succeeded() {
            return;
        }
        let description = self.descriptions.get_mut(handle);
        let was_nonblocking = description.nonblocking;
        match (sysno, command) {
            (Sysno::fcntl, F_DUPFD | F_DUPFD_CLOEXEC) => {
                return self.install(step.table, step.value, handle, command == F_DUPFD_CLOEXEC);
            }
            (Sysno::fcntl, F_SETFD) => step
                .table
                .set_close_on_exec(fd..=fd, argument & FD_CLOEXEC != 0),
            (Sysno::ioctl, FIOCLEX | FIONCLEX) => {
                step.table.set_close_on_exec(fd..=fd, command == FIOCLEX)
            }
            (Sysno::fcntl, F_SETFL) => {
                (description.nonblocking, description.append) =
                    (argument & O_NONBLOCK != 0, argument & O_APPEND != 0);
                description.direct = argument & O_DIRECT != 0;
            }
            (Sysno::ioctl, FIONBIO) => description.nonblocking = step.record.facts[0] != 0,
            _ => {}
        }
        step.call.flags.set(
            CallFlags::CHANGED,
            description.nonblocking != was_nonblocking,
        );
    }
}
