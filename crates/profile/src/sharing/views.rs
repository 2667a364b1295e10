//! A file as it really is, and as a process would see it if nothing told it what the others do.

use std::cell::Cell;
use std::rc::Rc;

/// The last two different processes to do something, the latest first.
#[derive(Default)]
pub struct Latest(Cell<[Option<u32>; 2]>);

impl Latest {
    pub fn is(&self, process: u32) -> bool {
        self.0.get()[0] == Some(process)
    }

    pub fn set(&self, process: u32) {
        if !self.is(process) {
            self.0.set([Some(process), self.0.get()[0]]);
        }
    }

    pub fn besides(&self, process: u32) -> Option<u32> {
        self.0.get()[usize::from(self.is(process))]
    }
}

#[derive(Default)]
pub struct File {
    /// The size is `base + grown`. The base is only learnt at an `open`, and the rest is what the
    /// job's own calls have added, so a change from outside is nobody's in the job.
    pub base: Cell<i64>,
    pub grown: Cell<i64>,
    /// Counts the changes to its contents.
    pub version: Cell<u64>,
    /// The last version that its writer has closed, synced or forked with.
    pub settled: Cell<u64>,
    pub writer: Latest,
    /// A process that has it open and mapped shared, and whether one has mapped it to write.
    pub mapper: Cell<Option<(u32, bool)>>,
    /// The process that removed its name, or gave that to another file.
    pub remover: Cell<Option<u32>>,
}

impl File {
    pub fn size(&self) -> i64 {
        self.base.get().wrapping_add(self.grown.get())
    }
}

/// One process's idea of a file.
#[derive(Clone)]
pub struct View {
    pub file: Rc<File>,
    /// The file's growth when the process first looked it up, or after its own last change.
    pub grown: Cell<i64>,
    pub handles: Cell<u32>,
    /// The version that it had when it opened the file, or after its own last change.
    pub opened: Cell<u64>,
    /// The version that it would have if only `fork` passed contents on.
    pub private: Cell<u64>,
}

impl View {
    pub fn of(file: Rc<File>) -> Self {
        Self {
            grown: file.grown.clone(),
            handles: Cell::new(0),
            opened: Cell::new(0),
            private: Cell::new(0),
            file,
        }
    }

    pub fn size(&self) -> i64 {
        self.file.base.get().wrapping_add(self.grown.get())
    }

    pub fn open(&self) {
        if self.handles.replace(self.handles.get() + 1) == 0 {
            self.opened.set(self.file.settled.get());
        }
    }

    pub fn close(&self, process: u32) {
        self.handles.set(self.handles.get() - 1);
        if self.handles.get() == 0 {
            self.settle(process);
            if matches!(self.file.mapper.get(), Some((mapper, _)) if mapper == process) {
                self.file.mapper.set(None);
            }
        }
    }

    pub fn settle(&self, process: u32) {
        if self.file.writer.is(process) {
            self.file.settled.set(self.file.version.get());
        }
    }

    pub fn change(&self, process: u32) {
        let version = self.file.version.get();
        for known in [&self.opened, &self.private] {
            if known.get() == version {
                known.set(version + 1);
            }
        }
        self.file.version.set(version + 1);
        self.file.writer.set(process);
    }

    pub fn resize(&self, size: i64) {
        self.grown.set(size.wrapping_sub(self.file.base.get()));
        self.file.grown.set(self.grown.get());
    }

    /// After a write that ended at `end`.
    pub fn extend(&self, end: i64) {
        let grown = end.wrapping_sub(self.file.base.get());
        self.grown.set(self.grown.get().max(grown));
        self.file.grown.set(self.file.grown.get().max(grown));
    }
}

/// An open file description, which `fork` shares.
#[derive(Default)]
pub struct Description {
    pub append: bool,
    pub position: Cell<i64>,
    pub mover: Latest,
}

/// One process's hold on a description.
#[derive(Clone)]
pub struct Handle {
    pub path: u32,
    pub view: Rc<View>,
    pub description: Rc<Description>,
    /// Where the process's own calls have left the position.
    pub position: Cell<i64>,
}
