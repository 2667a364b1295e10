//! Reading the target's memory without that counting as an access.

use core::sync::atomic::Ordering;

use enclavelab_events::PAGE_BYTES;
use enclavelab_interposer_logic::choice;

use super::{LEVEL, SAMPLER, STOPPED};
use crate::base::os::user;

/// Says whether all of `to` was filled. The sampler's lock must not be held.
pub fn peek(to: &mut [u8], from: u64) -> bool {
    peek_if(to, from, |_| true)
}

/// As [`peek`], for an address that may be in any mapping. Past the end of a mapped file, a plain
/// read would end the target with `SIGBUS`.
pub fn peek_anywhere(to: &mut [u8], from: u64) -> bool {
    peek_if(to, from, user::is_readable)
}

fn peek_if(mut to: &mut [u8], mut from: u64, may_read: impl Fn(u64) -> bool) -> bool {
    while !to.is_empty() {
        let in_page = (PAGE_BYTES - from % PAGE_BYTES) as usize;
        let (part, rest) = to.split_at_mut(in_page.min(to.len()));
        let (address, bytes) = (part.as_mut_ptr() as u64, part.len());
        let copy = || may_read(from) && user::copy(address, from, bytes).is_ok();
        let (page, level) = (from / PAGE_BYTES, LEVEL.load(Ordering::Relaxed));
        let sampled = match level != STOPPED && choice::is_sampled(page, level) {
            true => SAMPLER.lock().while_open(page, copy),
            false => None,
        };
        if !sampled.unwrap_or_else(copy) {
            return false;
        }
        (to, from) = (rest, from.wrapping_add(bytes as u64));
    }
    true
}
