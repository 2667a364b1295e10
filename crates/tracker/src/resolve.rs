//! From a record to a call: what every syscall has, and where each family is handled.

use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};
use enclavelab_session::{Record, signature};
use linux_raw_sys::errno::EBADF;
use linux_raw_sys::general::{
    AT_FDCWD, CLONE_THREAD, FUTEX_CMD_MASK, FUTEX_WAIT, FUTEX_WAIT_BITSET, WNOHANG,
};

use crate::descriptors::Description;
use crate::{Origin, Space, Table, Tracker};

/// One record on its way to being a call.
pub(crate) struct Step<'a> {
    pub table: &'a mut Table,
    pub space: &'a mut Space,
    pub record: &'a Record<'a>,
    pub call: Call,
    /// The result, or 0 after an error.
    pub value: u64,
}

impl Step<'_> {
    pub fn succeeded(&self) -> bool {
        self.call.errno == 0
    }

    /// For a poll or a futex wait.
    pub fn note_timeout(&mut self) {
        self.call
            .flags
            .set(CallFlags::NONBLOCKING, self.record.facts[0] == 1);
        self.call
            .flags
            .set(CallFlags::TIMEOUT, self.record.facts[0] == 2);
    }
}

impl Tracker {
    /// Follows a syscall of the process with the given id, table and address space.
    pub fn resolve(
        &mut self,
        pid: u32,
        table: &mut Table,
        space: &mut Space,
        record: &Record,
    ) -> Call {
        let failed = (-4095..0).contains(&record.result);
        let mut call = Call {
            number: record.number as u16,
            ..Call::default()
        };
        call.errno = if failed { -record.result as u16 } else { 0 };
        // The loader's calls have no site, and the vDSO is in no region.
        call.flags = match space.code_at(record.site).map(|code| code.origin) {
            Some(Origin::Program) => CallFlags::RAW,
            Some(Origin::Linker) => CallFlags::LINKER,
            Some(Origin::CLibrary) | None => CallFlags::empty(),
        };
        let value = if failed { 0 } else { record.result as u64 };
        let mut step = Step {
            table,
            space,
            record,
            call,
            value,
        };
        if let Some(sysno) = call.sysno() {
            self.name_objects(&mut step, sysno);
            let _ = self.follow_io(&mut step, sysno)
                || self.follow_files(&mut step, sysno)
                || self.follow_memory(&mut step, sysno)
                || self.follow_tasks(&mut step, sysno, pid);
            self.follow_devices(&mut step, sysno);
        }
        step.call
    }

    /// The first descriptor or path is the object, and the second the other.
    fn name_objects(&mut self, step: &mut Step, sysno: Sysno) {
        let (mut base, mut paths, mut named) = (None, step.record.text.iter(), 0);
        for (&letter, &argument) in signature::of(Some(sysno)).iter().zip(&step.record.args) {
            let object = match letter {
                signature::FD => self.descriptor(step, argument),
                signature::DIRECTORY => {
                    base = (argument as i32 != AT_FDCWD).then_some(argument);
                    continue;
                }
                signature::PATH => match (paths.next().copied().unwrap_or_default(), base.take()) {
                    ([], Some(fd)) => self.descriptor(step, fd),
                    (text, base) => {
                        let directory =
                            base.map(|fd| self.descriptions.get(step.table.handle(fd)).path);
                        let path = self.paths.number(directory.unwrap_or(step.table.cwd), text);
                        if step.succeeded() && named == 0 && !crate::files::opens(sysno) {
                            self.paths.found(path, None);
                        }
                        Object {
                            kind: self.paths.file(path).kind,
                            handle: 0,
                            path,
                        }
                    }
                },
                _ => continue,
            };
            *(if named == 0 {
                &mut step.call.object
            } else {
                &mut step.call.other
            }) = object;
            named += 1;
        }
    }

    /// A descriptor that works, but that no call was seen to make, came from outside the job.
    pub(crate) fn descriptor(&mut self, step: &mut Step, fd: u64) -> Object {
        match step.table.handle(fd) {
            0 if u32::from(step.call.errno) == EBADF || (fd as i32) < 0 => Object::default(),
            0 => self.open(
                step.table,
                u64::from(fd as u32),
                Description::new(Kind::Console, false),
                false,
            ),
            handle => self.descriptions.object(handle),
        }
    }

    fn follow_tasks(&mut self, step: &mut Step, sysno: Sysno, pid: u32) -> bool {
        use Sysno::*;
        let Record { args, facts, .. } = *step.record;
        match sysno {
            futex => {
                step.call.detail = args[1] as u32 & FUTEX_CMD_MASK as u32;
                match step.call.detail {
                    FUTEX_WAIT | FUTEX_WAIT_BITSET => step.note_timeout(),
                    _ => step.call.ready = step.value as u32,
                }
            }
            clone | clone3 | fork | vfork => {
                step.call.detail = facts[1] as u32;
                if step.call.detail & CLONE_THREAD == 0 {
                    step.call.bytes = step.space.mapped_bytes();
                }
            }
            execve | execveat if step.succeeded() => {
                self.close_on_exec(step.table);
                *step.space = Space::default();
            }
            wait4 | waitid => {
                let options = if sysno == wait4 { args[2] } else { args[3] } as u32;
                step.call
                    .flags
                    .set(CallFlags::NONBLOCKING, options & WNOHANG != 0);
            }
            kill | tgkill => step.call.detail = (args[0] as u32 != pid).into(),
            clock_gettime | clock_getres => step.call.detail = args[0] as u32,
            getrandom => step.call.bytes = step.value,
            _ => return false,
        }
        true
    }
}
