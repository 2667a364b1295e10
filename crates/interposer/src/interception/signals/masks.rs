//! Signal masks, with the reserved signals kept out of the real ones.

use core::sync::atomic::Ordering;

use enclavelab_events::Sysno;
use linux_raw_sys::general::{SIG_BLOCK, SIG_UNBLOCK};

use super::{MASK_BYTES, RESERVED, raise};
use crate::base::os::{self, Raw, sys, user};
use crate::base::thread::Thread;
use crate::observer::Request;

/// Blocks every signal and gives the old mask, unless one is waiting to be delivered. Until the
/// mask is set again, the target's memory must not be touched.
pub fn block_all(thread: &Thread) -> Option<u64> {
    let old = os::set_mask(!0);
    if thread.context.deferred.load(Ordering::Relaxed) {
        os::set_mask(old);
        return None;
    }
    Some(old)
}

/// Notes which reserved signals the target blocks, and sends any that no longer have to wait.
pub fn set_blocked(thread: &Thread, mask: u64) {
    thread.signals().blocked.set(mask & RESERVED);
    thread
        .signals()
        .take_held(!mask)
        .for_each(|info| raise(&info));
}

pub fn change_mask(request: &mut Request) -> Raw {
    let thread = request.thread;
    let [how, new_address, old_address, ..] = request.args;
    let new = match (new_address != 0)
        .then(|| user::read::<u64>(new_address))
        .transpose()
    {
        Ok(new) => new,
        Err(error) => return error,
    };
    let (real, mut real_old) = (new.unwrap_or(0) & !RESERVED, 0u64);
    request.args[1] = new.map_or(0, |_| &raw const real as u64);
    request.args[2] = &raw mut real_old as u64;
    let result = request.call();
    if result != 0 {
        return result;
    }
    let old = thread.signals().target_mask(real_old);
    match (how as u32, new) {
        (SIG_BLOCK, Some(new)) => set_blocked(thread, old | new),
        (SIG_UNBLOCK, Some(new)) => set_blocked(thread, old & !new),
        (_, Some(new)) => set_blocked(thread, new),
        (_, None) => {}
    }
    match old_address {
        0 => 0,
        _ => user::write(old_address, &old).err().unwrap_or(0),
    }
}

/// `sigsuspend`, and the polls that take a mask.
pub fn wait_with_mask(request: &mut Request) -> Raw {
    let index = match request.sysno {
        Some(Sysno::rt_sigsuspend) => 0,
        Some(Sysno::ppoll) => 3,
        Some(Sysno::pselect6) => 5,
        _ => 4,
    };
    // `pselect6` has no room for the mask's size, so it takes a pointer to both.
    let indirect = request.sysno == Some(Sysno::pselect6) && request.args[index] != 0;
    let mut pair = match indirect {
        true => user::read(request.args[index]).unwrap_or([0; 2]),
        false => [request.args[index], 0],
    };
    let Some(mask) = (pair[0] != 0)
        .then(|| user::read::<u64>(pair[0]).ok())
        .flatten()
    else {
        return request.call();
    };
    let real = mask & !RESERVED;
    pair[0] = &raw const real as u64;
    request.args[index] = if indirect {
        &raw const pair as u64
    } else {
        pair[0]
    };
    request.thread.waiting_with.set(Some(mask));
    let result = with_held_pending(request, !mask);
    request.thread.waiting_with.set(None);
    result
}

/// `sigtimedwait`.
pub fn wait_for_signal(request: &mut Request) -> Raw {
    with_held_pending(request, user::read(request.args[0]).unwrap_or(0))
}

/// Makes a call for which the held signals among `wanted` are really pending. One that the call
/// does not take comes back to the handler, which holds it again.
fn with_held_pending(request: &mut Request, wanted: u64) -> Raw {
    let signals = request.thread.signals();
    let held = signals.held_mask() & wanted;
    if held == 0 {
        return request.call();
    }
    sys!(rt_sigprocmask, SIG_BLOCK, &raw const held, 0, MASK_BYTES);
    signals.take_held(held).for_each(|info| raise(&info));
    let result = request.call();
    sys!(rt_sigprocmask, SIG_UNBLOCK, &raw const held, 0, MASK_BYTES);
    result
}

pub fn pending(request: &mut Request) -> Raw {
    let result = request.call();
    let held = request.thread.signals().held_mask();
    if result == 0
        && held != 0
        && let Ok(real) = user::read::<u64>(request.args[0])
    {
        return user::write(request.args[0], &(real | held))
            .err()
            .unwrap_or(0);
    }
    result
}
