//! Descriptor tables, and the open file descriptions that they share.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use enclavelab_events::{Call, CallFlags, Kind, Object, Route, Sysno, slot};

use crate::Tracker;

#[derive(Clone, Default)]
pub struct Description {
    pub kind: Kind,
    pub path: u32,
    pub position: u64,
    pub append: bool,
    pub nonblocking: bool,
    /// It has `O_DIRECT`, and `O_DSYNC` or `O_SYNC`.
    pub direct: bool,
    pub synced: bool,
    /// For a socket.
    pub route: Route,
    /// For an epoll set, the handles that it watches.
    pub members: BTreeSet<u32>,
    /// The epoll sets that watch it.
    pub sets: Vec<u32>,
    /// How many tables refer to it.
    tables: u32,
}

/// Indexed by handle. Handle 0 stands for no description.
pub struct Descriptions {
    all: Vec<Description>,
    free: Vec<u32>,
}

impl Default for Descriptions {
    fn default() -> Self {
        Self {
            all: vec![Description::default()],
            free: Vec::new(),
        }
    }
}

impl Descriptions {
    pub fn get(&self, handle: u32) -> &Description {
        &self.all[handle as usize]
    }

    pub(crate) fn get_mut(&mut self, handle: u32) -> &mut Description {
        &mut self.all[handle as usize]
    }

    pub fn object(&self, handle: u32) -> Object {
        let Description { kind, path, .. } = *self.get(handle);
        Object { kind, handle, path }
    }

    pub fn is_open(&self, handle: u32) -> bool {
        self.get(handle).tables != 0
    }

    /// The epoll sets whose waiting threads `call` disturbs.
    #[inline]
    pub fn disturbed_sets<'a>(&'a self, call: &'a Call) -> &'a [u32] {
        match (call.sysno(), call.object.kind) {
            (Some(Sysno::epoll_ctl), _) => core::slice::from_ref(&call.object.handle),
            (Some(Sysno::write), Kind::EventFd) => &self.get(call.object.handle).sets,
            _ => &[],
        }
    }

    pub(crate) fn watch(&mut self, set: u32, member: u32) {
        if self.get_mut(set).members.insert(member) {
            self.get_mut(member).sets.push(set);
        }
    }

    pub(crate) fn unwatch(&mut self, set: u32, member: u32) {
        self.get_mut(set).members.remove(&member);
        self.get_mut(member).sets.retain(|&other| other != set);
    }

    fn create(&mut self, description: Description) -> u32 {
        let handle = self.free.pop().unwrap_or_else(|| {
            self.all.push(Description::default());
            self.all.len() as u32 - 1
        });
        *self.get_mut(handle) = description;
        handle
    }

    fn release(&mut self, handle: u32) {
        let description = self.get_mut(handle);
        description.tables -= 1;
        if description.tables == 0 {
            let Description { members, sets, .. } = core::mem::take(description);
            sets.into_iter().for_each(|set| self.unwatch(set, handle));
            members
                .into_iter()
                .for_each(|member| self.unwatch(handle, member));
            self.free.push(handle);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    handle: u32,
    close_on_exec: bool,
}

/// One process's descriptors and working directory.
#[derive(Default)]
pub struct Table {
    slots: Vec<Slot>,
    /// By handle: how many of the slots hold it.
    references: Vec<u32>,
    pub cwd: u32,
}

/// Above Linux's default for `fs.nr_open`, no number is a descriptor.
const MAX_DESCRIPTOR: u64 = 1 << 24;

impl Table {
    /// 0 if `fd` is not known to be open.
    pub fn handle(&self, fd: u64) -> u32 {
        self.slots
            .get(fd as u32 as usize)
            .map_or(0, |slot| slot.handle)
    }

    pub fn highest_descriptor(&self) -> u32 {
        self.slots.len().saturating_sub(1) as u32
    }

    pub(crate) fn set_close_on_exec(&mut self, fds: RangeInclusive<u32>, close_on_exec: bool) {
        let slots = self
            .slots
            .iter_mut()
            .take(*fds.end() as usize + 1)
            .skip(*fds.start() as usize);
        slots.for_each(|slot| slot.close_on_exec = close_on_exec);
    }
}

impl Tracker {
    /// The table of a child process.
    pub fn fork(&mut self, parent: &Table) -> Table {
        for (handle, _) in parent
            .references
            .iter()
            .enumerate()
            .filter(|(_, count)| **count != 0)
        {
            self.descriptions.get_mut(handle as u32).tables += 1;
        }
        Table {
            slots: parent.slots.clone(),
            references: parent.references.clone(),
            cwd: parent.cwd,
        }
    }

    /// Closes what a process leaves open when it ends.
    pub fn close_all(&mut self, table: &mut Table) {
        self.close_range(table, 0..=u32::MAX);
    }

    pub(crate) fn open(
        &mut self,
        table: &mut Table,
        fd: u64,
        description: Description,
        close_on_exec: bool,
    ) -> Object {
        self.close_implicitly(table, fd as u32);
        let handle = self.descriptions.create(description);
        self.install(table, fd, handle, close_on_exec);
        self.descriptions.object(handle)
    }

    pub(crate) fn install(&mut self, table: &mut Table, fd: u64, handle: u32, close_on_exec: bool) {
        if fd > MAX_DESCRIPTOR || handle == 0 {
            return;
        }
        let references = slot(&mut table.references, handle as usize);
        *references += 1;
        if *references == 1 {
            self.descriptions.get_mut(handle).tables += 1;
        }
        self.close_implicitly(table, fd as u32);
        *slot(&mut table.slots, fd as usize) = Slot {
            handle,
            close_on_exec,
        };
    }

    /// Says whether that was the process's last descriptor for the handle.
    pub(crate) fn close(&mut self, table: &mut Table, fd: u32) -> bool {
        let Some(Slot {
            handle: handle @ 1..,
            ..
        }) = table.slots.get_mut(fd as usize).map(core::mem::take)
        else {
            return false;
        };
        table.references[handle as usize] -= 1;
        let last = table.references[handle as usize] == 0;
        if last {
            self.descriptions.release(handle);
        }
        last
    }

    pub(crate) fn close_range(&mut self, table: &mut Table, fds: RangeInclusive<u32>) {
        for fd in *fds.start()..=table.highest_descriptor().min(*fds.end()) {
            self.close_implicitly(table, fd);
        }
    }

    pub(crate) fn close_on_exec(&mut self, table: &mut Table) {
        for fd in 0..table.slots.len() {
            if table.slots[fd].close_on_exec {
                self.close_implicitly(table, fd as u32);
            }
        }
    }

    fn close_implicitly(&mut self, table: &mut Table, fd: u32) {
        let object = self.descriptions.object(table.handle(fd.into()));
        let route = self.descriptions.get(object.handle).route;
        if self.close(table, fd) {
            let flags = CallFlags::IMPLICIT | CallFlags::LAST_REFERENCE;
            self.implicit.push(Call {
                object,
                flags,
                route,
                ..Call::new(Sysno::close)
            });
        }
    }
}

impl Description {
    pub(crate) fn new(kind: Kind, nonblocking: bool) -> Self {
        Self {
            kind,
            nonblocking,
            ..Self::default()
        }
    }
}
