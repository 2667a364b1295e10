//! Finding the calls that rely on the kernel to keep a file in step between processes.
//!
//! A library OS gives each process its own copy of a file's position, size and cached contents.
//! This follows those copies beside the real ones, and notes each use of one that is out of date.

mod process;
mod views;

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use enclavelab_events::{Call, CallFlags, Event, Kind, Object, Sysno, slot};
use linux_raw_sys::general::{
    CLONE_THREAD, MAP_SHARED, O_APPEND, O_TRUNC, PROT_WRITE, SEEK_CUR, SEEK_END,
};
use rustc_hash::FxHashMap;

use crate::{Error, Reader, SharedFile, Through};
use process::{Names, Process};
use views::{Handle, View};

#[derive(Default)]
pub struct Sharing {
    events: u64,
    /// By thread.
    owners: Vec<u32>,
    processes: FxHashMap<u32, Process>,
    /// By the index of the event that made each.
    unborn: FxHashMap<u64, Process>,
    names: Names,
    found: Found,
}

/// By path, way, and whether it is a write: the first two processes to share like that.
#[derive(Default)]
struct Found(BTreeMap<(u32, Through, bool), [u32; 2]>);

impl<R: Read + Seek> Reader<R> {
    /// Works [`Summary::shared_files`](crate::Summary::shared_files) out from the events.
    pub fn find_shared_files(mut self) -> Result<Vec<SharedFile>, Error> {
        let mut sharing = Sharing::default();
        self.rewind()?;
        while let Some(event) = self.next_event()? {
            sharing.follow(&event);
        }
        Ok(sharing.finish())
    }
}

impl Sharing {
    #[inline]
    pub fn follow(&mut self, event: &Event) {
        match *event {
            Event::Call {
                thread, ref call, ..
            } if call.errno == 0
                && (call.object.kind == Kind::File
                    || call.other.kind == Kind::File
                    || forks(call)) =>
            {
                self.call(thread, call);
            }
            Event::ThreadStart {
                thread,
                process,
                after,
            } => {
                *slot(&mut self.owners, thread as usize) = process;
                let born = self.unborn.remove(&self.events.wrapping_sub(after));
                let state = (self.processes.entry(process)).or_insert(born.unwrap_or_default());
                (state.number, state.threads) = (process, state.threads + 1);
            }
            Event::ThreadEnd { thread } => self.end_thread(thread),
            _ => {}
        }
        self.events += 1;
    }

    pub fn finish(self) -> Vec<SharedFile> {
        let shared = |((path, through, writes), processes)| SharedFile {
            path,
            through,
            writes,
            processes,
        };
        self.found.0.into_iter().map(shared).collect()
    }

    fn end_thread(&mut self, thread: u32) {
        let number = self.owners.get(thread as usize).copied().unwrap_or(0);
        if let Some(process) = self.processes.get_mut(&number) {
            process.threads -= 1;
            if process.threads == 0 {
                self.processes.remove(&number);
            }
        }
    }

    fn call(&mut self, thread: u32, call: &Call) {
        use Sysno::*;
        let number = self.owners.get(thread as usize).copied().unwrap_or(0);
        let (Some(process), Some(sysno)) = (self.processes.get_mut(&number), call.sysno()) else {
            return;
        };
        let Object { handle, path, .. } = call.object;
        let (names, size) = (&mut self.names, call.bytes as i64);
        let mut user = User {
            number,
            found: &mut self.found,
        };
        match sysno {
            _ if forks(call) => drop(self.unborn.insert(self.events, process.fork())),
            // Past the limit on paths, files cannot be told apart.
            _ if path == 0 && call.other.path == 0 => {}
            open | openat | openat2 | creat => {
                let created = call.flags.contains(CallFlags::CREATED);
                if created {
                    names.remove(&path);
                }
                let view = process.look_up(names, path);
                process.open(handle, path, view.clone(), call.detail & O_APPEND != 0);
                if created {
                    view.change(number);
                }
                if call.detail & O_TRUNC != 0 {
                    user.truncate(path, &view, 0);
                }
                (view.file.base).set(size.wrapping_sub(view.file.grown.get()));
            }
            close if call.flags.contains(CallFlags::LAST_REFERENCE) => {
                if let Some(handle) = process.handles.remove(&handle) {
                    handle.view.close(number);
                }
            }
            unlink | unlinkat => process.remove(names, path),
            rename | renameat | renameat2 => process.rename(names, path, call.other.path),
            truncate => {
                let view = process.look_up(names, path);
                view.open();
                user.truncate(path, &view, size);
                view.close(number);
            }
            sendfile | splice | copy_file_range => {
                if let Some(source) = process.handles.get(&handle) {
                    // An offset that is not the position was given explicitly.
                    let moves = source.description.position.get() == call.offset as i64;
                    user.transfer(source, false, moves, call.offset as i64, size);
                }
                if let Some(sink) = process.handles.get(&call.other.handle) {
                    user.transfer(sink, true, true, sink.description.position.get(), size);
                }
            }
            _ if handle == 0 => drop(process.look_up(names, path)),
            _ => {
                if let Some(handle) = process.handles.get(&handle) {
                    user.use_handle(handle, sysno, call);
                }
            }
        }
    }
}

fn forks(call: &Call) -> bool {
    const SPAWNS: [Sysno; 4] = [Sysno::clone, Sysno::clone3, Sysno::fork, Sysno::vfork];
    SPAWNS.iter().any(|&spawn| spawn as u16 == call.number) && call.detail & CLONE_THREAD == 0
}

/// The process that makes a call.
struct User<'a> {
    number: u32,
    found: &'a mut Found,
}

impl User<'_> {
    fn note(&mut self, path: u32, through: Through, writes: bool, other: Option<u32>) {
        if let Some(other) = other {
            let entry = self.found.0.entry((path, through, writes));
            entry.or_insert([other, self.number]);
        }
    }

    fn use_handle(&mut self, handle: &Handle, sysno: Sysno, call: &Call) {
        use Sysno::*;
        let (offset, bytes) = (call.offset as i64, call.bytes as i64);
        let at_position = handle.description.position.get() == offset;
        match sysno {
            read | readv => self.transfer(handle, false, true, offset, bytes),
            write | writev => self.transfer(handle, true, true, offset, bytes),
            pread64 | preadv => self.transfer(handle, false, false, offset, bytes),
            pwrite64 | pwritev => self.transfer(handle, true, false, offset, bytes),
            preadv2 | pwritev2 => {
                self.transfer(handle, sysno == pwritev2, at_position, offset, bytes)
            }
            lseek => self.seek(handle, call.detail, offset),
            ftruncate => self.truncate(handle.path, &handle.view, bytes),
            fallocate => handle.view.extend(bytes),
            fsync | fdatasync => handle.view.settle(self.number),
            mmap => self.map(handle, call.detail),
            _ => {}
        }
    }

    fn use_contents(&mut self, path: u32, view: &View, writes: bool) {
        let version = view.file.version.get();
        let writer = view.file.writer.besides(self.number);
        if view.opened.get() != version {
            self.note(path, Through::Cache, writes, writer);
        }
        if view.private.get() != version {
            self.note(path, Through::Contents, writes, writer);
        }
        if writes {
            view.change(self.number);
        }
    }

    fn truncate(&mut self, path: u32, view: &View, size: i64) {
        if size == 0 {
            view.private.set(view.file.version.get());
        }
        self.use_contents(path, view, true);
        view.resize(size);
    }

    fn transfer(&mut self, handle: &Handle, writes: bool, moves: bool, offset: i64, bytes: i64) {
        let Handle {
            view, description, ..
        } = handle;
        if writes && bytes == 0 {
            return;
        }
        let writer = view.file.writer.besides(self.number);
        // How far from the real place the process would think that it is.
        let (mut start, mut lag) = (offset, 0);
        if writes && description.append {
            (start, lag) = (view.file.size(), view.file.size().wrapping_sub(view.size()));
            if lag != 0 {
                self.note(handle.path, Through::Size, true, writer);
            }
        } else if moves {
            lag = (description.position.get()).wrapping_sub(handle.position.get());
            if lag != 0 {
                // With no other mover, it sought from an end that the writer had moved.
                let mover = description.mover.besides(self.number).or(writer);
                self.note(handle.path, Through::Position, writes, mover);
            }
        }
        self.use_contents(handle.path, view, writes);
        let end = start.wrapping_add(bytes);
        if writes {
            view.extend(end);
        }
        if moves {
            self.place(handle, end, lag);
        }
    }

    fn seek(&mut self, handle: &Handle, detail: u32, result: i64) {
        let Some(whence) = detail.checked_sub(1) else {
            // It may have put the position right, so nothing can be held against it.
            return handle.position.set(handle.description.position.get());
        };
        let lag = match whence {
            SEEK_CUR => (handle.description.position.get()).wrapping_sub(handle.position.get()),
            SEEK_END => handle.view.file.size().wrapping_sub(handle.view.size()),
            _ => 0,
        };
        self.place(handle, result, lag);
    }

    fn place(&self, handle: &Handle, position: i64, lag: i64) {
        if handle.description.position.replace(position) != position {
            handle.description.mover.set(self.number);
        }
        handle.position.set(position.wrapping_sub(lag));
    }

    fn map(&mut self, handle: &Handle, detail: u32) {
        let shared = detail >> 8 & MAP_SHARED != 0;
        let (writes, mapper) = (shared && detail & PROT_WRITE != 0, &handle.view.file.mapper);
        if shared {
            let (other, wrote) = mapper.get().unwrap_or((self.number, false));
            if other != self.number && (wrote || writes) {
                self.note(handle.path, Through::Mapping, true, Some(other));
            }
            mapper.set(Some((other, wrote || writes)));
        }
        self.use_contents(handle.path, &handle.view, writes);
    }
}
