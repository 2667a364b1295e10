//! One call before the rules, and the ways in which a rule can differ from the kernel.

use alloc::format;
use alloc::vec::Vec;

use enclavelab_events::Sysno;
use enclavelab_session::signature;
use linux_raw_sys::errno::{ENOENT, ENOSYS};
use linux_raw_sys::general::AT_FDCWD;

use crate::host::{Effect, Host, Refusal};
use crate::mounts::{Mount, is_among};
use crate::plan::{Plan, Rules};
use crate::{gramine, occlum};

/// `Err` holds the runtime's answer, a value or an error number negated, and ends the ruling.
pub(crate) type Ruled = Result<(), i64>;

pub struct Case<'a> {
    pub plan: &'a Plan<'a>,
    pub host: &'a dyn Host,
    /// The rules may change this and the arguments, for the kernel to make another call.
    pub sysno: Sysno,
    pub args: [u64; 6],
    /// The paths in the call, as the program spelt them.
    pub names: [&'a [u8]; 2],
}

impl Case<'_> {
    /// The runtime's answer, or `None` if the kernel should make the call.
    pub fn answer(&mut self) -> Option<i64> {
        self.by_name().and_then(|()| self.by_arguments()).err()
    }

    /// For a syscall that is mocked or missing as a whole.
    pub(crate) fn by_name(&self) -> Ruled {
        let is_missing = match self.plan.rules {
            Rules::Gramine => gramine::lacks(self.sysno),
            Rules::Occlum => occlum::lacks(self.sysno),
        };
        match self.plan.mocked.iter().find(|mock| mock.0 == self.sysno) {
            Some(&(_, answer)) => Err(answer),
            None if is_missing => {
                self.refuse(&format!("syscall-{}", self.sysno.name()), ENOSYS, "")
            }
            None => Ok(()),
        }
    }

    pub(crate) fn by_arguments(&mut self) -> Ruled {
        match self.plan.rules {
            Rules::Gramine => gramine::answer(self),
            Rules::Occlum => occlum::answer(self),
        }
    }

    /// What the runtime would have given in place of the kernel's `result`.
    pub fn review(&self, result: i64) -> i64 {
        match self.plan.rules {
            Rules::Gramine => gramine::review(self, result).err().unwrap_or(result),
            Rules::Occlum => result,
        }
    }

    /// Whether a listing of its folder should show `path`.
    pub fn lists(&self, path: &[u8]) -> bool {
        let seen = match self.plan.rules {
            Rules::Gramine => gramine::can_see(self, path),
            Rules::Occlum => occlum::can_see(self, path),
        };
        seen || !self.differs("folder-listing", b"")
    }

    /// Reports a difference unless it is waived, and says whether it applies.
    pub fn applies(&self, id: &str, effect: Effect, example: &[u8]) -> bool {
        let applies = !self.plan.waives(id, example);
        if applies {
            self.host.report(Refusal {
                id,
                sysno: self.sysno,
                effect,
                example,
            });
        }
        applies
    }

    pub(crate) fn refuse(&self, id: &str, errno: u32, example: impl AsRef<[u8]>) -> Ruled {
        match self.applies(id, Effect::Error(errno), example.as_ref()) {
            true => Err(-i64::from(errno)),
            false => Ok(()),
        }
    }

    /// Whether to go on and do as the runtime does, which gives no error.
    pub(crate) fn differs(&self, id: &str, example: impl AsRef<[u8]>) -> bool {
        self.applies(id, Effect::Imitated, example.as_ref())
    }

    /// The runtime does nothing, and gives `answer`.
    pub(crate) fn stub(&self, id: &str, answer: i64) -> Ruled {
        if self.differs(id, b"") {
            Err(answer)
        } else {
            Ok(())
        }
    }

    pub(crate) fn note(&self, id: &str, example: impl AsRef<[u8]>) {
        self.applies(id, Effect::Noted, example.as_ref());
    }

    pub(crate) fn int(&self, index: usize) -> u32 {
        self.args[index] as u32
    }

    /// The little-endian number of `N` bytes at `address`.
    pub(crate) fn number<const N: usize>(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.host.read(address, &mut bytes[..N])).then(|| u64::from_le_bytes(bytes))
    }

    /// The call's first or second path, made absolute, and the index of the argument after it.
    pub(crate) fn path(&self, which: usize) -> Option<(Vec<u8>, usize)> {
        let letters = signature::of(Some(self.sysno));
        let mut indices = (0..letters.len()).filter(|&index| letters[index] == signature::PATH);
        let index = indices
            .nth(which)
            .filter(|_| !self.names[which].is_empty())?;
        let directory = match letters[..index].last() {
            Some(&signature::DIRECTORY) => self.args[index - 1],
            _ => AT_FDCWD as u64,
        };
        Some((self.host.path(directory, self.names[which])?, index + 1))
    }

    /// Whether the configuration has `path`, or else the runtime's own files, `pseudo`, do.
    pub(crate) fn is_mounted(&self, path: &[u8], pseudo: &str) -> bool {
        match self.plan.mount(path) {
            Mount::Pseudo => is_among(pseudo, path) || self.plan.leads_to_entry(path),
            Mount::Absent => self.plan.leads_to_entry(path),
            _ => true,
        }
    }

    /// For a path that this machine has and the runtime has not.
    pub(crate) fn lack_file(&self, path: &[u8]) -> Ruled {
        let id = match self.plan.mount(path) {
            Mount::Pseudo if path.starts_with(b"/proc") => "proc-file",
            Mount::Pseudo if path.starts_with(b"/sys") => "sys-file",
            Mount::Pseudo if is_among("/dev/shm/*", path) => "dev-shm",
            Mount::Pseudo if is_among("/dev/ptmx|pts/*", path) => "pseudo-terminal",
            Mount::Pseudo => "dev-file",
            Mount::Tmpfs => "tmpfs-private",
            _ => "file-absent",
        };
        self.refuse(id, ENOENT, path)
    }
}
