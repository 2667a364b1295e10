//! `sigaction`: the target's handlers are kept here, and the kernel is given the interposer's.

use enclavelab_interposer_logic::plain;
use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::{
    SA_NOCLDSTOP, SA_NOCLDWAIT, SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_RESTORER,
    SA_SIGINFO, SIGKILL, SIGSEGV, SIGSTOP,
};

use super::{MASK_BYTES, RESERVED, RESERVED_SIGNALS, bit, handler};
use crate::base::os::{Raw, checked, error, sys, user};
use crate::base::untrapped::{self, RESTART};
use crate::observer::Request;

pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;
const SIGNALS: usize = 64;

/// The kernel's `sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

// SAFETY: it holds only integers.
plain!(Action);

impl Action {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }

    pub fn is_handled(&self) -> bool {
        self.handler > IGNORE
    }

    /// What the kernel is given in this action's place. `SIGSEGV` stays open, because building a
    /// frame may touch a sampled page.
    fn wrapped(&self) -> Self {
        let own = SA_SIGINFO | SA_ONSTACK | SA_RESTORER | SA_RESTART | SA_NODEFER;
        Self {
            handler: handler::handle as *const () as u64,
            flags: self.flags & u64::from(SA_NOCLDSTOP | SA_NOCLDWAIT) | u64::from(own),
            restorer: &raw const untrapped::restorer as u64,
            mask: !bit(SIGSEGV),
        }
    }
}

/// The target's actions, for the signals whose real action differs.
#[derive(Clone, Copy)]
pub struct Actions([Action; SIGNALS]);

impl Actions {
    /// `ignored` is a mask of reserved signals.
    pub fn after_exec(ignored: u64) -> Self {
        Self(core::array::from_fn(|index| Action {
            handler: ignored >> index & 1,
            ..Action::default()
        }))
    }

    pub fn ignored_reserved(&self) -> u64 {
        let ignored = RESERVED_SIGNALS
            .into_iter()
            .filter(|&signal| self.get(signal).handler == IGNORE);
        ignored.map(bit).sum()
    }

    pub fn get(&self, signal: u32) -> Action {
        self.0[signal as usize - 1]
    }

    /// The action for a signal that is being delivered.
    pub fn take(&mut self, signal: u32) -> Action {
        let action = self.get(signal);
        if action.is_handled() && action.has(SA_RESETHAND) {
            let _ = self.replace(
                signal,
                Some(Action {
                    handler: DEFAULT,
                    ..action
                }),
            );
        }
        action
    }

    fn replace(&mut self, signal: u32, new: Option<Action>) -> Result<Action, Raw> {
        let mut old = self.get(signal);
        if bit(signal) & RESERVED == 0 {
            let real = new.map(|new| if new.is_handled() { new.wrapped() } else { new });
            let real_old = set_real(signal, real.as_ref())?;
            if real_old.handler != old.wrapped().handler {
                old = real_old;
            }
        }
        if let Some(new) = new {
            let mask = new.mask & !(bit(SIGKILL) | bit(SIGSTOP));
            self.0[signal as usize - 1] = Action { mask, ..new };
        }
        Ok(old)
    }
}

pub fn set_real(signal: u32, new: Option<&Action>) -> Result<Action, Raw> {
    let mut old = Action::default();
    let new = new.map_or(core::ptr::null(), core::ptr::from_ref);
    checked(sys!(rt_sigaction, signal, new, &raw mut old, MASK_BYTES)).map(|_| old)
}

/// Takes over the reserved signals, and gives a mask of those that were ignored.
pub fn install_reserved() -> u64 {
    let was_ignored = |&signal: &u32| {
        set_real(signal, Some(&Action::default().wrapped())).is_ok_and(|old| old.handler == IGNORE)
    };
    RESERVED_SIGNALS
        .into_iter()
        .filter(was_ignored)
        .map(bit)
        .sum()
}

pub fn action(request: &mut Request) -> Raw {
    request.timed(|request| replace(request).err().unwrap_or(0))
}

fn replace(request: &Request) -> Result<(), Raw> {
    let [signal, new, old_address, mask_bytes, ..] = request.args;
    let signal = signal as u32;
    if mask_bytes != MASK_BYTES || !(1..=SIGNALS as u32).contains(&signal) {
        return Err(error(EINVAL));
    }
    if request
        .thread
        .context
        .deferred
        .load(core::sync::atomic::Ordering::Relaxed)
    {
        return Err(RESTART);
    }
    let new = (new != 0).then(|| user::read(new)).transpose()?;
    let old = request.thread.actions().lock().replace(signal, new)?;
    if new.is_some_and(|new| new.handler == IGNORE) {
        request
            .thread
            .signals()
            .take_held(bit(signal))
            .for_each(drop);
    }
    if old_address != 0 {
        user::write(old_address, &old)?;
    }
    Ok(())
}
